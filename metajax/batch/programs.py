"""Traced programs kept between runs, as JAX's own cache keeps compiled ones.

JAX finds compiled code by the program, so it still has to trace and lower first, which takes a
large kernel longer than loading it does.
"""

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

import metajax
from metajax import staging

folder: Path | None = None
"""Only the command line sets this: a program of the user's may change without our knowing."""


def kept(function: Callable[..., Any], description: str, arguments: Any) -> Callable[..., Any]:
    """`function`, for arguments like these, as it was traced by an earlier run if there was one.

    `description` must name all that decides the function, apart from metajax's own source.
    """
    if folder is None:
        return function
    leaves, structure = jax.tree.flatten(arguments)
    identity = description, str(structure), [str(jax.typeof(x)) for x in leaves], _environment()
    path = folder / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}-program"
    program, results = _load(path) or _trace(function, leaves, structure, path)
    return lambda *arguments: results.unflatten(program.call(*jax.tree.leaves(arguments)))


def _environment() -> tuple[object, ...]:
    sources = sorted(Path(metajax.__file__).parent.rglob("*.py"))
    code = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    return code, jax.__version__, jax.default_backend(), sorted(jax.config.values.items())


def _load(path: Path) -> tuple[jax.export.Exported, Any] | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, body = content[:32], content[32:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    program, results = pickle.loads(body)
    return jax.export.deserialize(program), results


def _trace(
    function: Callable[..., Any], leaves: list[Any], structure: Any, path: Path
) -> tuple[jax.export.Exported, Any]:
    results = []

    def flat(*leaves: Any) -> list[jax.Array]:
        outputs, result = jax.tree.flatten(function(*structure.unflatten(leaves)))
        results.append(result)
        return outputs

    program = jax.export.export(jax.jit(flat))(*leaves).serialize()
    body = pickle.dumps((program, results[0]))
    with contextlib.suppress(OSError):  # a cache that cannot be written is only slower
        path.parent.mkdir(parents=True, exist_ok=True)
        with staging.aside(path.parent) as whole:
            whole.write_bytes(hashlib.sha256(body).digest() + body)
            whole.replace(path)
    return jax.export.deserialize(program), results[0]
