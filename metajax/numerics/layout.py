"""The tricks that keep XLA's CPU code fast. None changes a result."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

_MOST_UNROLLED_TERMS, _MOST_SELECTED_ENTRIES = 8, 12


def systems_last(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `kernel(shared, *arrays)`, whose arrays end in systems, into one for a single system.

    `vmap` puts its axis first, which leaves five categories as the innermost loop and the SIMD
    lanes idle. Under `vmap`, the returned function gives the batch to the kernel's last axis.
    """

    @custom_vmap
    def many(shared: Any, arrays: Any) -> Any:
        return kernel(shared, *arrays)

    @many.def_vmap
    def merge_batch(size: int, batched: Any, shared: Any, arrays: Any) -> tuple[Any, Any]:
        if any(jax.tree.leaves(batched[0])):  # one model for each system: nothing to share
            axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(batched))
            result = jax.vmap(lambda shared, arrays: kernel(shared, *arrays), axes)(shared, arrays)
        else:

            def merge(x: jax.Array, has_batch: bool) -> jax.Array:
                x = x if has_batch else jnp.broadcast_to(x, (size, *x.shape))
                return lax.collapse(jnp.moveaxis(x, 0, -2), x.ndim - 2)

            def unmerge(x: jax.Array) -> jax.Array:
                return jnp.moveaxis(x.reshape(*x.shape[:-1], size, -1), -2, 0)

            result = jax.tree.map(unmerge, many(shared, jax.tree.map(merge, arrays, batched[1])))
        return result, jax.tree.map(lambda _: True, result)

    def one(shared: Any, *arrays: Any) -> Any:
        result = many(shared, jax.tree.map(lambda x: x[..., None], arrays))
        return jax.tree.map(lambda x: x[..., 0], result)

    return one


def stage(function: Callable[..., Any], *arrays: Any) -> Any:
    """`function(*arrays)`, kept from fusing with what comes before and after it.

    On a CPU, XLA fuses costly arithmetic into the gather or slice that reads it, where it runs as
    scalar code, once for each reader. It drops `optimization_barrier` before it fuses, but it
    cannot fuse across a conditional whose predicate the barrier hid until then.
    """
    traced = jax.jit(function)  # so that it is traced once for its three uses
    shapes = traced.eval_shape(*arrays)

    def never(*_: Any) -> Any:
        return jax.tree.map(lambda x: lax.full(x.shape, 0, x.dtype), shapes)

    def apart(*arrays: Any) -> Any:
        return lax.cond(lax.optimization_barrier(np.True_), traced, never, *arrays)

    return lax.platform_dependent(*arrays, cpu=apart, default=traced)


def scan(step: Callable[[Any, Any], Any], start: Any, inputs: Any) -> Any:
    """`lax.scan`, with the step kept from fusing into the slicing of its inputs and outputs.

    Staging the whole step would do that too, but XLA would then copy the carry at every step.
    """

    def apart(carry: Any, item: Any) -> Any:
        carry, output = step(carry, stage(lambda x: x, item))
        return carry, stage(lambda x: x, output)

    return lax.scan(apart, start, inputs)


def fold(combine: Any, terms: Any, axis: int = 0) -> jax.Array:
    """Reduce an axis with a `jnp` ufunc; term by term if it is short, so that XLA fuses it."""
    if axis == 0 and isinstance(terms, list):
        return functools.reduce(combine, terms)
    if terms.shape[axis] > _MOST_UNROLLED_TERMS:
        return combine.reduce(terms, axis=axis)
    each = [lax.index_in_dim(terms, i, axis, keepdims=False) for i in range(terms.shape[axis])]
    return functools.reduce(combine, each)


def add_up(terms: Any, axis: int = 0) -> jax.Array:
    return fold(jnp.add, terms, axis)


@jax.jit
def look_up(table: jax.Array, index: jax.Array) -> jax.Array:
    """`table[index]`. A short table is read by selects, which vectorise where a gather does not."""
    if len(table) > _MOST_SELECTED_ENTRIES:
        return table.at[index].get(mode="promise_in_bounds")
    return lax.select_n(index, *(lax.broadcast(entry, index.shape) for entry in jnp.unstack(table)))


def keep_where(condition: jax.Array, new: Any, old: Any) -> Any:
    """`new` for the systems that meet `condition`, and `old` for the others."""

    def choose(x: jax.Array, y: jax.Array) -> jax.Array:
        return x if x is y else jnp.where(jnp.broadcast_to(condition, x.shape), x, y)

    return jax.tree.map(choose, new, old)


def seldom(condition: jax.Array, new: Callable[[], Any], old: Any) -> Any:
    """`keep_where(condition, new(), old)`, without the cost of `new` where nothing meets it."""
    return lax.cond(condition.any(), lambda: keep_where(condition, new(), old), lambda: old)
