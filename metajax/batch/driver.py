"""The loop over chunks."""

import collections
import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PRNGKeyArray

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
    run_round, replicated = _sharded(function, vectorized, chunk, devices)
    arguments = jax.device_put((np.int32(count), key, shared), replicated)
    stride = chunk * len(devices)

    summed: Any = None
    starts = range(0, count, stride)
    rounds = (run_round(np.int32(start), *arguments) for start in starts)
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
) -> tuple[Callable[..., Any], NamedSharding]:
    """One chunk on each device. Devices exchange nothing, so none waits for another."""

    def run_chunk(start: Array, count: Array, key: PRNGKeyArray, shared: Any) -> Any:
        ids = start + lax.axis_index("device") * chunk + jnp.arange(chunk, dtype=jnp.int32)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, ids)
        over_keys = function if vectorized else jax.vmap(function, (0, *[None] * len(shared)))
        results = over_keys(keys, *shared)
        return jax.tree.map(lambda x: x[None], reduce_chunk(results, ids < count))

    mesh, whole = Mesh(np.array(devices), ("device",)), PartitionSpec()
    sharded = jax.shard_map(
        run_chunk, mesh=mesh, in_specs=whole, out_specs=PartitionSpec("device"), check_vma=False
    )
    return jax.jit(sharded), NamedSharding(mesh, whole)
