"""Results are summed, but for those wrapped in `Best` or `Rows`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int

from metajax.numerics.layout import add_up


class Best(NamedTuple):
    """Keeps the `value` of the id with the highest `score`; on a tie, that of the lowest id.

    A score of NaN counts as minus infinity.
    """

    score: ArrayLike
    value: Any


class Rows(NamedTuple):
    """Keeps every id's `value`, stacked in order."""

    value: Any


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Histogram:
    """Adds up to `zeros(bins).at[index].add(count)`, with no such table made for each id."""

    index: Int[Array, " entry"]
    count: Int[Array, "entry *column"]
    bins: int = dataclasses.field(metadata={"static": True})


def _is_wrapped(node: Any) -> bool:
    return isinstance(node, Best | Rows | Histogram)


def reduce_chunk(results: Any, counted: Bool[Array, " id"]) -> Any:
    """Reduce the first axis on the device, leaving out the ids that only fill the chunk."""

    def reduce(each: Any) -> Any:
        if isinstance(each, Best):
            score = jnp.asarray(each.score, np.float64)
            score = jnp.where(counted & ~jnp.isnan(score), score, -np.inf)
            winner = jax.lax.argmax(score, 0, np.int32)
            return jax.tree.map(lambda x: x[winner], Best(score, each.value))
        if isinstance(each, Rows):
            return each
        if isinstance(each, Histogram):
            index = jnp.where(counted[:, None], each.index, each.bins).T
            table = jnp.zeros((each.bins + 1, *each.count.shape[2:]), np.int64)
            return table.at[index].add(each.count.swapaxes(0, 1), mode="promise_in_bounds")[:-1]
        # Kernels hold ids on the last axis, so moving them back there costs nothing.
        each = jnp.moveaxis(each, 0, -1)
        real = jnp.where(jnp.broadcast_to(counted, each.shape), each, jnp.zeros_like(each))
        if each.dtype == bool:  # a chunk's count is exact in float32, whose sums are the quickest
            return real.astype(np.float32).sum(axis=-1).astype(np.int64)
        return add_up(real.astype(_widest(each.dtype)), axis=-1)

    with jax.enable_x64():
        return jax.tree.map(reduce, results, is_leaf=_is_wrapped)


def _widest(dtype: np.dtype) -> type[np.number]:
    return {"i": np.int64, "u": np.int64, "c": np.complex128}.get(dtype.kind, np.float64)


def from_devices(chunks: Any, ids: int) -> Any:
    """One result on the host, from each device's reduced chunk. Only the first `ids` are real."""

    def reduce(each: Any) -> Any:
        if isinstance(each, Best):
            return jax.tree.map(lambda x: x[np.argmax(each.score)], each)
        if isinstance(each, Rows):
            return jax.tree.map(lambda x: np.concatenate(x)[:ids], each)
        return each.sum(axis=0)

    return jax.tree.map(reduce, jax.device_get(chunks), is_leaf=_is_wrapped)


def merge(results: Sequence[Any]) -> Any:
    """Of consecutive ranges of ids. Sums are in 64 bits, so that long runs lose nothing."""

    def reduce(*each: Any) -> Any:
        if isinstance(each[0], Best):
            return max(each, key=lambda best: np.fmax(best.score, -np.inf))
        if isinstance(each[0], Rows):
            return jax.tree.map(lambda *rows: np.concatenate(rows), *each)
        return sum(each[1:], each[0])

    return jax.tree.map(reduce, *results, is_leaf=_is_wrapped)


class Merger:
    """`merge` as results arrive. Pairing equal halves keeps memory and copying small."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, Any]] = []

    def add(self, result: Any) -> None:
        size = 1
        while self._runs and self._runs[-1][0] == size:
            size, result = 2 * size, merge([self._runs.pop()[1], result])
        self._runs.append((size, result))

    def result(self) -> Any:
        return merge([result for _, result in self._runs])
