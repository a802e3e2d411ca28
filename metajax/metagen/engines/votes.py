"""The most frequent world among particles."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from metajax.numerics.layout import add_up, stage

_MOST_TALLIED_CATEGORIES = 8
_BITS_IN_A_WORD = 31


def most_frequent(
    worlds: Bool[Array, "category particle system"],
) -> Bool[Array, "category 1 system"]:
    """Tallies every world while there are few, and sorts the particles when there are many."""
    categories = len(worlds)
    bit = (jnp.arange(categories, dtype=jnp.int32) % _BITS_IN_A_WORD)[:, None, None]
    bits = worlds.astype(jnp.int32) << bit
    starts = range(0, categories, _BITS_IN_A_WORD)
    words = [add_up(bits[start : start + _BITS_IN_A_WORD]) for start in starts]
    if categories <= _MOST_TALLIED_CATEGORIES:
        winner = stage(lambda code: _tally(code, 2**categories), words[0])[None]
    else:
        winner = jnp.repeat(_longest_run(words), _BITS_IN_A_WORD, axis=0)[:categories]
    return (winner >> bit) & 1 == 1


def _tally(codes: Array, count: int) -> Array:
    systems = codes.shape[-1]
    cells = codes * systems + jnp.arange(systems, dtype=jnp.int32)[None]
    votes = jnp.zeros(count * systems, jnp.int32)
    votes = votes.at[cells].add(1, mode="promise_in_bounds", wrap_negative_indices=False)
    return jnp.argmax(votes.reshape(count, systems), axis=0, keepdims=True).astype(jnp.int32)


def _longest_run(words: list[Array]) -> Array:
    ordered = jnp.stack(lax.sort(words, dimension=0, num_keys=len(words), is_stable=False))
    position = jnp.arange(ordered.shape[1], dtype=jnp.int32)[:, None]
    differs = (ordered != jnp.roll(ordered, 1, axis=1)).any(axis=0)
    run_start = lax.cummax(jnp.where(differs, position, 0), axis=0)
    run_end = jnp.argmax(position - run_start, axis=0)
    return jnp.take_along_axis(ordered, run_end[None, None], axis=1)
