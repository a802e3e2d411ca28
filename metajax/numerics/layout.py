"""The tricks that keep XLA's CPU code fast. None changes a result."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap

_MOST_UNROLLED_TERMS, _MOST_SELECTED_ENTRIES = 13, 13
_SLABS, _LONGEST_FUSED_REDUCTION = 8, 10


def systems_last(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `kernel(shared, *arrays)`, whose arrays end in systems, into one for a single system.

    `vmap` puts its axis first, which leaves five categories as the innermost loop and the SIMD
    lanes idle. Under `vmap`, the returned function gives the batch to the kernel's last axis.
    """

    @custom_vmap
    def many(shared: Any, arrays: Any) -> Any:
        return _keep_layout(kernel(shared, *_keep_layout(arrays)))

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


def _keep_layout[Tree](arrays: Tree) -> Tree:
    """A GPU's compiler would carry the caller's order of axes into the kernel, and transpose at
    every step. It cannot see through a flat array."""
    return jax.tree.map(lambda x: _flat_and_back(x) if x.shape[-1] > 1 else x, arrays)


@jax.jit
def _flat_and_back(array: jax.Array) -> jax.Array:
    return lax.optimization_barrier(array.ravel()).reshape(array.shape)


def alike_in_all(array: jax.Array) -> jax.Array:
    """A value that every lane and system shares, with those two axes added."""
    return array[..., None, None]


def settle[Tree](arrays: Tree) -> Tree:
    """The same arrays, which a CPU computes once and stores before anything reads them.

    Left alone, XLA fuses costly arithmetic into each gather, slice or broadcast that reads it,
    where it runs as scalar code or many times over. A GPU's compiler weighs that cost itself.
    """
    return jax.tree.map(_settle, arrays)


@jax.jit
def _settle(array: jax.Array) -> jax.Array:
    return lax.platform_dependent(array, cpu=lax.optimization_barrier, default=lambda x: x)


def scan(step: Callable[[Any, Any], Any], start: Any, inputs: Any) -> Any:
    """`lax.scan`, with the step kept from fusing into the slicing of its inputs and outputs."""

    def apart(carry: Any, item: Any) -> Any:
        carry, output = step(carry, settle(item))
        return carry, settle(output)

    return lax.scan(apart, start, inputs)


def fold(combine: Any, terms: Any, axis: int = 0) -> jax.Array:
    """Reduce an axis with a `jnp` ufunc.

    XLA's own reduction is several times slower on a CPU, so it gets only what is left after a few
    slabs have been combined term by term.
    """
    if isinstance(terms, list):
        return functools.reduce(combine, terms)
    return _fold(combine, terms, axis % terms.ndim)


@functools.partial(jax.jit, static_argnums=(0, 2))
def _fold(combine: Any, terms: jax.Array, axis: int) -> jax.Array:
    length = terms.shape[axis]
    if length <= _MOST_UNROLLED_TERMS:
        each = [lax.index_in_dim(terms, i, axis, keepdims=False) for i in range(length)]
        return functools.reduce(combine, each)
    count = next((n for n in range(_SLABS + 2, 3, -1) if length % n == 0), _SLABS)
    width = length // count
    slabs = [lax.slice_in_dim(terms, i * width, (i + 1) * width, axis=axis) for i in range(count)]
    combined = settle(functools.reduce(combine, slabs))
    if width <= _MOST_UNROLLED_TERMS:
        result = _fold(combine, combined, axis)
    else:
        result = combine.reduce(combined, axis=axis)
    if count * width == length:
        return result
    rest = lax.slice_in_dim(terms, count * width, length, axis=axis)
    return combine(result, _fold(combine, rest, axis))


def add_up(terms: Any, axis: int = 0) -> jax.Array:
    return fold(jnp.add, terms, axis)


def fold_in_groups(
    combine: Callable[[Any, Any], Any],
    terms: Callable[..., tuple[jax.Array, ...]],
    arrays: Sequence[jax.Array],
    padding: Sequence[float],
) -> tuple[jax.Array, ...]:
    """`terms(*arrays)`, combined from zeros within groups of rows: the result has a row for each.

    XLA fuses a reduction with its terms only if it is short. `padding` gives terms of zero.
    """
    length = len(arrays[0])
    groups = -(-length // _LONGEST_FUSED_REDUCTION)
    size = -(-length // groups)
    grouped = [
        settle(_pad_rows(x, groups * size, value)).reshape(size, groups, *x.shape[1:])
        for x, value in zip(arrays, padding, strict=True)
    ]
    each = jax.vmap(jax.vmap(terms))(*grouped)
    return lax.reduce(each, tuple(np.zeros((), x.dtype) for x in each), combine, (0,))


def _pad_rows(array: jax.Array, length: int, value: float) -> jax.Array:
    widths = [(0, length - len(array), 0)] + [(0, 0, 0)] * (array.ndim - 1)
    return lax.pad(array, np.array(value, array.dtype), widths)


@jax.jit
def running_sum(terms: jax.Array) -> jax.Array:
    """`cumsum` over the first axis, which XLA runs as scalar code on a CPU, by masked sums."""
    length = len(terms)
    if length <= _MOST_UNROLLED_TERMS:
        counted = np.tri(length, dtype=terms.dtype).reshape(length, length, *[1] * (terms.ndim - 1))
        return add_up([counted[:, i] * terms[i : i + 1] for i in range(length)])
    width = min(math.isqrt(length - 1) + 1, _MOST_UNROLLED_TERMS)
    blocks = _pad_rows(terms, -(-length // width) * width, 0).reshape(-1, width, *terms.shape[1:])
    within = settle(jax.vmap(running_sum)(settle(blocks)))
    before = settle(running_sum(within[:, -1]) - within[:, -1])
    return lax.collapse(within + before[:, None], 0, 2)[:length]


@jax.jit
def first_largest(values: jax.Array) -> jax.Array:
    """True at the first of the largest values along the first axis."""
    row = lax.broadcasted_iota(np.int32, values.shape, 0)
    if len(values) <= _LONGEST_FUSED_REDUCTION:
        return row == lax.argmax(values, 0, np.int32)[None]
    largest = values == settle(fold(jnp.maximum, values))[None]
    return row == settle(fold(jnp.minimum, jnp.where(largest, row, len(values))))[None]


@jax.jit
def choose(options: jax.Array, index: jax.Array) -> jax.Array:
    """At each position, the entry of `options`' first axis that `index` names there.

    Few options are read by selects, which vectorise where a gather does not.
    """
    shape = jnp.broadcast_shapes(options.shape[1:], index.shape)
    index = jnp.broadcast_to(index, shape)
    if len(options) > _MOST_SELECTED_ENTRIES:
        return jnp.take_along_axis(options, index[None], 0, mode="promise_in_bounds")[0]
    return lax.select_n(index, *(jnp.broadcast_to(x, shape) for x in jnp.unstack(options)))


@jax.jit
def look_up(table: jax.Array, index: jax.Array) -> jax.Array:
    """`table[index]`, for a table of numbers."""
    return choose(jnp.expand_dims(table, range(1, index.ndim + 1)), index)


def keep_where(condition: jax.Array, new: Any, old: Any) -> Any:
    """`new` for the systems that meet `condition`, and `old` for the others."""

    def choose(x: jax.Array, y: jax.Array) -> jax.Array:
        return x if x is y else jnp.where(jnp.broadcast_to(condition, x.shape), x, y)

    return jax.tree.map(choose, new, old)


def seldom(condition: jax.Array, new: Callable[[], Any], old: Any) -> Any:
    """`keep_where(condition, new(), old)`. A CPU skips `new` where nothing meets the condition.

    An accelerator does not, since the host would have to wait for it to learn the answer.
    """
    always = jax.jit(lambda: keep_where(condition, new(), old))

    def if_needed() -> Any:
        any_met = fold(jnp.maximum, condition.astype(np.float32).ravel()) > 0
        return lax.cond(any_met, always, lambda: old)

    return lax.platform_dependent(cpu=if_needed, default=always)
