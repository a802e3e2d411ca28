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

# Each CPU device has a core to itself, so splitting its loops over threads only makes them spin.
_ONE_CORE_EACH: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def total(
    function: Callable[..., Any],
    key: PRNGKeyArray,
    count: int,
    *shared: Any,
    chunk: int = 256,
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
        progress: called with the number of ids done so far.
    """
    count = check_count("count", count, most=MOST_IDS)
    devices = tuple(jax.local_devices())
    chunk = min(check_count("chunk", chunk, most=2**24), -(-count // len(devices)))
    run_round, replicated = _sharded(function, chunk, devices)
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
    function: Callable[..., Any], chunk: int, devices: tuple[Any, ...]
) -> tuple[Callable[..., Any], NamedSharding]:
    """One chunk on each device. Devices exchange nothing, so none waits for another."""

    def run_chunk(start: Array, count: Array, key: PRNGKeyArray, shared: Any) -> Any:
        ids = start + lax.axis_index("device") * chunk + jnp.arange(chunk, dtype=jnp.int32)
        results = jax.vmap(lambda id: function(jax.random.fold_in(key, id), *shared))(ids)
        return jax.tree.map(lambda x: x[None], reduce_chunk(results, ids < count))

    mesh, whole = Mesh(np.array(devices), ("device",)), PartitionSpec()
    sharded = jax.shard_map(
        run_chunk, mesh=mesh, in_specs=whole, out_specs=PartitionSpec("device"), check_vma=False
    )
    several_cpus = len(devices) > 1 and devices[0].platform == "cpu"
    options = _ONE_CORE_EACH if several_cpus else None
    return jax.jit(sharded, compiler_options=options), NamedSharding(mesh, whole)
