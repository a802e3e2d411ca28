"""Float64 for the table-level calls, without touching the user's settings."""

import contextlib
from collections.abc import Iterator

import jax


@contextlib.contextmanager
def best_precision() -> Iterator[None]:
    """Float64 on every device but a TPU, which has no fast one. Also a decorator."""
    with jax.enable_x64(jax.default_backend() != "tpu"):
        yield


def default_float() -> str:
    return jax.dtypes.canonicalize_dtype(float).name


@best_precision()
def best_float() -> str:
    return default_float()
