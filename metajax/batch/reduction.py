"""Results are summed, but for those wrapped in `Best`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool


class Best(NamedTuple):
    """Keeps the `value` of the id with the highest `score`; on a tie, that of the lowest id."""

    score: ArrayLike
    value: Any


def _is_best(node: Any) -> bool:
    return isinstance(node, Best)


def reduce_chunk(results: Any, counted: Bool[Array, " id"]) -> Any:
    """Reduce the first axis on the device, leaving out the ids that only fill the chunk."""

    def reduce(each: Any) -> Any:
        if _is_best(each):
            score = jnp.where(counted, each.score, -jnp.inf)
            winner = jnp.argmax(score)
            return jax.tree.map(lambda x: x[winner], Best(score, each.value))
        return each.sum(axis=0, where=jnp.expand_dims(counted, range(1, each.ndim)))

    return jax.tree.map(reduce, results, is_leaf=_is_best)


def accumulate(so_far: Any, chunks: Any) -> Any:
    """Add stacked chunk results to a total (or None), in 64 bits so that long runs lose nothing."""

    def reduce(each: Any, earlier: Any = None) -> Any:
        if _is_best(each):
            winner = np.argmax(each.score)
            best = jax.tree.map(lambda x: x[winner], each)
            return best if earlier is None or best.score > earlier.score else earlier
        summed = each.sum(axis=0, dtype=np.int64 if each.dtype.kind in "iu" else np.float64)
        return summed if earlier is None else earlier + summed

    earlier = () if so_far is None else (so_far,)
    return jax.tree.map(reduce, jax.device_get(chunks), *earlier, is_leaf=_is_best)
