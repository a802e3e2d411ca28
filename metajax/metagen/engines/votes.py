"""The most frequent world among particles."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from metajax import smc
from metajax.metagen.scenes import Judgement
from metajax.numerics.layout import add_up, settle

_MOST_TALLIED_CATEGORIES = 8
_BITS_IN_A_WORD = 31


def vote(
    worlds: Bool[Array, "category particle system"], voters: Int[Array, "particle system"]
) -> Judgement:
    """Each category's share of the voters' worlds, and their most frequent world.

    Tallies every world while there are few, and sorts the particles when there are many.
    """
    categories = len(worlds)
    bit = (jnp.arange(categories, dtype=jnp.int32) % _BITS_IN_A_WORD)[:, None, None]

    def unpack(words: Array) -> Array:
        return (jnp.repeat(words, _BITS_IN_A_WORD, axis=0)[:categories] >> bit) & 1 == 1

    bits = worlds.astype(jnp.int32) << bit
    starts = range(0, categories, _BITS_IN_A_WORD)
    words = jnp.stack([add_up(bits[start : start + _BITS_IN_A_WORD]) for start in starts])
    words = smc.take(words, voters)
    if categories <= _MOST_TALLIED_CATEGORIES:
        winner = settle(_tally(words[0], 2**categories))[None]
    else:
        winner = _longest_run(list(words))
    return Judgement(unpack(words).astype(float).mean(axis=1, keepdims=True), unpack(winner))


def _tally(codes: Array, count: int) -> Array:
    return jnp.argmax(smc.tally(codes, count), axis=0, keepdims=True).astype(jnp.int32)


def _longest_run(words: list[Array]) -> Array:
    ordered = jnp.stack(lax.sort(words, dimension=0, num_keys=len(words), is_stable=False))
    position = jnp.arange(ordered.shape[1], dtype=jnp.int32)[:, None]
    differs = (ordered != jnp.roll(ordered, 1, axis=1)).any(axis=0)
    run_start = lax.cummax(jnp.where(differs, position, 0), axis=0)
    run_end = jnp.argmax(position - run_start, axis=0)
    return jnp.take_along_axis(ordered, run_end[None, None], axis=1)
