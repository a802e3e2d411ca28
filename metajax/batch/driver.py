"""The loop over chunks."""

import collections
import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from metajax.batch.devices import on_each_device
from metajax.batch.reduction import accumulate, reduce_chunk
from metajax.checks import check_count

MOST_IDS = 2_000_000_000
_ROUNDS_IN_FLIGHT = 4


def total(
    function: Callable[..., Any],
    key: PRNGKeyArray,
    count: int,
    *shared: Any,
    chunk: int = 256,
    vectorized: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Any:
    """The sum of `function(fold_in(key, id), *shared)` over ids 0 to `count - 1`, as NumPy arrays.

    An id's key, and so its result, does not depend on the chunks or the devices.

    Args:
        function: pure; returns a pytree of arrays, some of them perhaps in a `Best`. A second call
            with the same function and shapes does not compile again.
        key: any JAX key.
        count: how many ids.
        shared: pytrees of arrays that every id gets.
        chunk: how many ids a device takes at a time.
        vectorized: `function` takes a chunk of keys and returns a chunk of results.
        progress: called with the number of ids done so far.
    """
    count = check_count("count", count, most=MOST_IDS)
    devices = tuple(jax.local_devices())
    chunk = min(check_count("chunk", chunk, most=2**24), -(-count // len(devices)))
    run_round, stride = _sharded(function, vectorized, chunk, devices), chunk * len(devices)
    arguments, offsets = (
        (np.uint32(count), key, shared),
        np.arange(0, stride, chunk, dtype=np.uint32),
    )

    summed: Any = None
    starts = range(0, count, stride)
    rounds = (run_round(arguments, offsets + start) for start in starts)
    running = collections.deque(itertools.islice(rounds, _ROUNDS_IN_FLIGHT))
    for start in starts:
        summed = accumulate(summed, running.popleft())
        running.extend(itertools.islice(rounds, 1))
        if progress is not None:
            progress(min(start + stride, count))
    return summed


@functools.lru_cache(maxsize=32)
def _sharded(
    function: Callable[..., Any], vectorized: bool, chunk: int, devices: tuple[Any, ...]
) -> Callable[[Any, Any], Any]:
    def run_chunk(arguments: Any, start: Array) -> Any:
        count, key, shared = arguments
        ids = start + jnp.arange(chunk, dtype=jnp.uint32)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, ids)
        over_keys = function if vectorized else jax.vmap(function, (0, *[None] * len(shared)))
        results = over_keys(keys, *shared)
        return jax.tree.map(lambda x: x[None], reduce_chunk(results, ids < count))

    return on_each_device(run_chunk, devices)
