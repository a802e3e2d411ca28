"""A pytree of arrays as the bytes of an `.npz` file, with each array named by its path."""

import io
import zipfile
from typing import Any

import jax
import numpy as np


def to_bytes(tree: Any) -> bytes:
    arrays: Any = {jax.tree_util.keystr(path): x for path, x in jax.tree.leaves_with_path(tree)}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **{f"result{name}": x for name, x in arrays.items()})
    return buffer.getvalue()


def from_bytes(content: bytes, like: Any) -> Any:
    """Raises `ValueError` if any byte that matters is damaged."""
    try:
        return _read(content, like)
    except Exception as error:  # zipfile and NumPy raise a dozen kinds, by where the damage is
        raise ValueError("the archive is damaged") from error


def _read(content: bytes, like: Any) -> Any:
    # NumPy reads as much as an array's header says, which may stop short of the checksum.
    if name := zipfile.ZipFile(io.BytesIO(content)).testzip():
        raise zipfile.BadZipFile(name)
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return jax.tree.map_with_path(
            lambda path, _: arrays[f"result{jax.tree_util.keystr(path)}"][()], like
        )
