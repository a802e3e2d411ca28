"""A pure function over ids: a chunk for each device in each round, reduced where it is made."""

import collections
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from metajax.batch import programs
from metajax.batch.checkpoint import Checkpoint
from metajax.batch.chunks import chunk_size
from metajax.batch.devices import on_each_device
from metajax.batch.legs import drive
from metajax.batch.reduction import from_devices, reduce_chunk
from metajax.checks import check_count
from metajax.numerics.random import is_typed_key

MOST_IDS = 2_000_000_000
_ROUNDS_IN_FLIGHT = 4


def total(
    function: Callable[..., Any],
    key: PRNGKeyArray,
    count: int,
    *shared: Any,
    chunk: int | None = None,
    vectorized: bool = False,
    checkpoint: Checkpoint | None = None,
    progress: Callable[[int], None] | None = None,
) -> Any:
    """The sum of `function(fold_in(key, id), *shared)` over ids 0 to `count - 1`, as NumPy arrays.

    An id's key, and so its result, does not depend on chunks, devices, processes or restarts.

    Args:
        function: pure; returns a pytree of arrays, some perhaps in a `Best` or in `Rows`. A second
            call with the same function and shapes does not compile again.
        key: any JAX key.
        count: how many ids.
        shared: pytrees of arrays that every id gets.
        chunk: how many ids a device takes at a time; by default, what suits a small function.
        vectorized: `function` takes a chunk of keys and returns a chunk of results.
        checkpoint: where to keep finished work. The key, count and `shared` join its settings.
        progress: called with the number of ids done so far.
    """
    count, devices = check_count("count", count, most=MOST_IDS), tuple(jax.local_devices())
    chunk = check_count("chunk", chunk_size(32, 1024) if chunk is None else chunk, most=2**24)
    chunk = min(chunk, 1 << (-(-count // jax.device_count()) - 1).bit_length())
    run_round, stride = _sharded(function, vectorized, chunk, devices), chunk * len(devices)
    arguments = np.uint32(count), key, shared
    offsets = np.arange(0, stride, chunk, dtype=np.uint32)

    def work(starts: range) -> Iterator[Any]:
        rounds = (run_round(arguments, offsets + start) for start in starts)
        running = collections.deque(itertools.islice(rounds, _ROUNDS_IN_FLIGHT))
        for start in starts:
            yield from_devices(running.popleft(), count - start)
            running.extend(itertools.islice(rounds, 1))

    like = run_round.eval_shape(arguments, offsets)
    if checkpoint is not None:
        implied = {
            "ids": count,
            "key": jax.random.key_data(key).tolist(),
            "shared": _digest(shared),
            "results": [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(like)],
        }
        checkpoint = checkpoint._replace(settings={**checkpoint.settings, **implied})
    return drive(work, like, count, stride, checkpoint=checkpoint, progress=progress)


def _digest(arrays: Any) -> str:
    """Of the values alone, so that it outlives a change in the classes that hold them."""
    plain = (jax.random.key_data(x) if is_typed_key(x) else x for x in jax.tree.leaves(arrays))
    values = (np.asarray(x, np.float64).tobytes() for x in plain)
    return hashlib.sha256(b"".join(values)).hexdigest()[:16]


@functools.lru_cache(maxsize=32)
def _sharded(function: Callable[..., Any], vectorized: bool, chunk: int, devices: Any) -> Any:
    def one_chunk(arguments: Any, start: Array) -> Any:
        count, key, shared = arguments
        ids = start + jnp.arange(chunk, dtype=jnp.uint32)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, ids)
        over_keys = function if vectorized else jax.vmap(function, (0, *[None] * len(shared)))
        return jax.tree.map(lambda x: x[None], reduce_chunk(over_keys(keys, *shared), ids < count))

    def run_chunk(*given: Any) -> Any:
        if not dataclasses.is_dataclass(function):  # only a dataclass says all that it depends on
            return one_chunk(*given)
        return programs.kept(one_chunk, repr((function, vectorized, chunk)), given)(*given)

    return on_each_device(run_chunk, devices)
