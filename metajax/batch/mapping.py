"""A pure function over the rows of arrays, keeping every result."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from metajax.batch.devices import on_each_device


def each(function: Callable[..., Any], items: Any, *shared: Any, chunk: int) -> Any:
    """`function(*shared, item)` for each row of the pytree `items`, stacked as NumPy arrays.

    Every device takes `chunk` rows at a time. The last chunk is padded, so another number of rows
    does not compile again.
    """
    devices = tuple(jax.local_devices())
    count, stride = len(jax.tree.leaves(items)[0]), chunk * len(devices)
    run, results = _sharded(function, devices), list[Any]()
    for start in range(0, count, stride):
        rows = np.minimum(np.arange(start, start + stride), count - 1)
        running = run(shared, jax.tree.map(lambda x, rows=rows: np.asarray(x)[rows], items))
        results[-1:] = jax.device_get(results[-1:])  # while the next round runs
        results.append(running)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)


@functools.lru_cache(maxsize=32)
def _sharded(function: Callable[..., Any], devices: tuple[Any, ...]) -> Callable[..., Any]:
    def run_chunk(shared: Any, items: Any) -> Any:
        one = functools.partial(function, *shared)
        if len(jax.tree.leaves(items)[0]) > 1:
            return jax.vmap(one)(items)
        # Without `vmap`, the function's loops and branches do only the work that they need.
        return jax.tree.map(lambda x: x[None], one(jax.tree.map(lambda x: x[0], items)))

    return on_each_device(run_chunk, devices)
