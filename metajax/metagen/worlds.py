"""Exact inference over sets of categories, without enumerating them.

A world's weight is a product of a ratio for each of its categories and a factor for its size, so
deciding the categories in turn is a Markov chain on the number chosen so far. One backward pass
gives that chain in O(categories x sizes). The evidence, presence probabilities, exact draws and the
most probable world all follow from it.

A lane is a particle or a scene.
"""

import enum
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from metajax.numerics import random
from metajax.numerics.layout import add_up, fold, settle

_MOST_UNROLLED_CATEGORIES = 6
_NEGLIGIBLE = 1e-6


@jax.tree_util.register_static
class Larger(enum.Enum):
    """What becomes of worlds that are larger than the last size."""

    IMPOSSIBLE = enum.auto()
    ALIKE = enum.auto()
    """They share its factor, which the size before it must have too. Then no size is ruled out,
    and the cost does not grow with the size of scenes."""


class Weights(NamedTuple):
    """The log weight of a world is `size[len(world)]` plus its categories' `log_ratio`."""

    log_ratio: Float[Array, "category lane system"]
    size: Float[Array, "size lane system"]
    """From the empty world up. Only that one may be -inf; neighbours differ by less than 16."""
    larger: Larger = Larger.IMPOSSIBLE

    def posterior(self) -> "Chain":
        return posterior(self)

    def most_probable(self) -> Bool[Array, "category lane system"]:
        return most_probable(self)


class Chain(NamedTuple):
    """A distribution over worlds."""

    adding: Any
    """For each category, `[size, lane, system]`: its probability, given how many came before it."""
    log_total: Float[Array, "lane system"]
    """The logarithm of the sum of all worlds' weights."""
    larger: Larger

    def presence(self) -> Float[Array, "category lane system"]:
        return marginals(self)[0]

    def draw(self, seed: random.Seed, lanes: tuple[int, ...]) -> Array:
        return draw(self, random.uniform(seed, (len(self.adding), *lanes)))

    def capped(self, world: Array) -> Array | None:
        """Whether the largest size that is computed has any weight, where larger ones exist."""
        cut = self.larger is Larger.IMPOSSIBLE and len(self.adding[-1]) < len(world)
        return marginals(self)[1][-1] > _NEGLIGIBLE if cut else None


def posterior(weights: Weights) -> Chain:
    """Sum the worlds out.

    Let B[s] be the weight of all ways to decide the remaining categories once s have been chosen.
    It obeys the recurrence of the elementary symmetric polynomials, B[s] += r B[s + 1], and soon
    leaves the range of any float. Its ratios do not: `growth[s]` = B[s + 1] / B[s] only ever
    becomes a weighted mean of itself and its neighbour.
    """
    log_ratio, size, larger = weights
    # Odds beyond `certain` decide a category whatever the others do, so they can be cut there. A
    # size that cannot occur gets odds that outweigh even those; their product still fits a float.
    log_largest = math.log(jnp.finfo(log_ratio.dtype).max)
    certain, forced = 0.38 * log_largest, 0.58 * log_largest
    # Where no category looks present yet one must be, they compete on the level of the best.
    best = fold(jnp.maximum, log_ratio)
    level = jnp.where(jnp.isneginf(size[0]), jnp.minimum(best, 0), 0)
    log_ratio = log_ratio - level[None]
    log_growth = jnp.clip(size[1:] - size[:-1] + level[None], -forced, forced)
    beyond = 1.0 if larger is Larger.ALIKE else math.exp(-forced)

    def back(growth: Array, ratio: Array) -> tuple[Array, Any]:
        odds = ratio[None] * growth
        skipping = 1 / (1 + odds)
        adding = odds * skipping
        mixed = skipping * growth + adding * _pad(growth[1:], beyond, 0, 1)
        return mixed, (adding, jnp.log(skipping[0]))

    ratios = jnp.exp(jnp.clip(log_ratio, -certain, certain))
    adding, log_skipping = _backward(back, jnp.exp(log_growth), ratios)
    cut_off = jnp.maximum(log_ratio - certain, 0)
    log_empty = size[1] + level - log_growth[0]
    return Chain(adding, log_empty + add_up(cut_off) - add_up(log_skipping), larger)


def most_probable(weights: Weights) -> Bool[Array, "category lane system"]:
    """The world of the greatest weight: the same pass, with maxima in place of sums."""
    log_ratio, size, larger = weights

    def back(gain: Array, log_ratio: Array) -> tuple[Array, Any]:
        adding = log_ratio[None] + gain > 0
        following = _pad(gain[1:], 0 if larger is Larger.ALIKE else -jnp.inf, 0, 1)
        # max(0, r + following) - max(0, r + gain) + gain, without its cancellation.
        kept = jnp.maximum(following, -log_ratio[None])
        lost = jnp.maximum(following + log_ratio[None], 0)
        return jnp.where(adding, kept, gain + lost), (adding,)

    gain = jnp.broadcast_to(size[1:] - size[:-1], (len(size) - 1, *log_ratio.shape[1:]))
    (adding,) = _backward(back, gain, log_ratio)
    return _walk(adding, jnp.full(log_ratio.shape, False), larger)


def draw(chain: Chain, uniforms: Float[Array, "category lane system"]) -> Array:
    """An exact draw."""
    return _walk(chain.adding, uniforms, chain.larger)


def marginals(chain: Chain) -> tuple[Float[Array, "category lane system"], Array]:
    """Each category's probability of being present, and the probability of each size."""

    def forward(carry: Any, adding: Array) -> tuple[Any, Array]:
        sizes, full = carry
        sizes = _pad(sizes, 0, 0, len(adding) - len(sizes))
        added = sizes * adding
        grown = _pad(sizes - added, 0, 0, 1) + _pad(added, 0, 1, 0)
        if len(adding) == largest:
            grown, full = grown[:-1], full + added[-1]
            if chain.larger is Larger.ALIKE:
                grown = grown + _pad(added[-1:], 0, largest - 1, 0)
        return (grown, full), jnp.minimum(add_up(added), 1)

    largest, empty = len(chain.adding[-1]), jnp.ones_like(chain.log_total)
    start = _pad(empty[None], 0, 0, len(chain.adding[0]) - 1)
    (sizes, full), presence = _over_categories(forward, (start, 0 * empty), chain.adding)
    sizes = sizes if chain.larger is Larger.ALIKE else jnp.concatenate([sizes, full[None]])
    return jnp.asarray(presence), sizes


def _backward(back: Callable[..., Any], table: Array, values: Array) -> Any:
    """Run `back(table, value) -> (table, outputs)` from the last category to the first."""
    if len(values) > _MOST_UNROLLED_CATEGORIES:
        return lax.scan(back, table, values, reverse=True)[1]
    outputs = []
    for category in reversed(range(len(values))):
        table, output = back(table, values[category])
        table = table[:category]  # no more can have been chosen than came before
        outputs.append(output)
    return [list(column) for column in zip(*reversed(outputs), strict=True)]


def _walk(adding: Any, thresholds: Array, larger: Larger) -> Array:
    def decide(chosen: Array, category: tuple[Array, Array]) -> tuple[Array, Array]:
        chances, threshold = category
        if len(chances) > _MOST_UNROLLED_CATEGORIES:
            index = jnp.minimum(chosen, len(chances) - 1)[None]
            chance = jnp.take_along_axis(chances, index, 0, mode="promise_in_bounds")[0]
        else:
            chance = chances[0]
            for size in range(1, len(chances)):
                chance = jnp.where(chosen >= size, chances[size], chance)
        added = (chance > threshold) & ((chosen < len(chances)) | (larger is Larger.ALIKE))
        return chosen + added.astype(jnp.int32), added

    def walk(adding: Any, thresholds: Array) -> Array:
        unrolled = isinstance(adding, list)
        steps = list(zip(adding, thresholds, strict=True)) if unrolled else (adding, thresholds)
        return _over_categories(decide, jnp.zeros_like(thresholds[0], jnp.int32), steps)[1]

    return jnp.asarray(settle(walk(*settle((adding, thresholds)))))


def _over_categories(step: Callable[..., Any], carry: Any, steps: Any) -> Any:
    """`lax.scan`, unrolled if `steps` is a list.

    Unrolled, the tables are triangular and XLA fuses across categories, which is several times
    faster for a few of them. Rolled, compile time does not grow with them.
    """
    if not isinstance(steps, list):
        return lax.scan(step, carry, steps)
    outputs = []
    for item in steps:
        carry, output = step(carry, item)
        outputs.append(output)
    return carry, outputs


def _pad(table: Array, value: float, before: int, after: int) -> Array:
    widths = [(before, after, 0)] + [(0, 0, 0)] * (table.ndim - 1)
    return lax.pad(table, jnp.asarray(value, table.dtype), widths)
