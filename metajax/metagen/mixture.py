"""Inference over sets of categories under the paper's prior, as a mixture of independent ones.

A given set of k of the n categories has a prior proportional to mean^k (n - k)!, and (n - k)! is
the integral of t^(n - k) exp(-t). Given t, the categories are independent, and each is present with
odds r / t, where r is its likelihood ratio times the mean. Generalised Gauss-Laguerre quadrature
with m nodes does that integral exactly for every set of up to 2m - 1 categories.

Unlike the chain of `worlds`, which serves any prior on the size, this needs no pass over the
categories in turn: its program is small, and its cost is categories x nodes.
"""

import dataclasses
import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from metajax.numerics import random
from metajax.numerics.layout import add_up, choose, first_largest, fold, fold_in_groups, settle
from metajax.numerics.logarithms import log, log1p
from metajax.numerics.sampling import invert

_FEWEST_NODES = 8
# Odds beyond these decide a category whatever the others do. Cutting them keeps sums precise.
_SURELY_PRESENT, _SURELY_ABSENT = 32.0, -70.0
_LOWEST_BEST = -35.0
_MOST_ON_THE_FIRST_NODE = 1e-3


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Sizes:
    """Which sets there can be."""

    categories: int
    cap: int
    allow_empty: bool

    @property
    def nodes(self) -> int:
        return min(self.categories // 2 + 1, max(self.cap // 2 + 1, _FEWEST_NODES))


class Weights(NamedTuple):
    """A world of k categories has the log weight `log_empty + log (n - k)! / n!` plus their
    `log_ratio`."""

    log_ratio: Float[Array, "category lane system"]
    log_empty: Float[Array, "lane system"]
    sizes: Sizes

    def posterior(self) -> "Mixture":
        """Sum the worlds out."""
        log_ratio, level = self.log_ratio, jnp.zeros_like(self.log_empty)
        if not self.sizes.allow_empty:
            # Where no category looks present yet one must be, they compete on the best one's level.
            level = settle(jnp.minimum(fold(jnp.maximum, log_ratio) - _LOWEST_BEST, 0))
            log_ratio = log_ratio - level[None]
        cut_off = add_up(jnp.maximum(log_ratio - _SURELY_PRESENT, 0))
        log_ratio = settle(jnp.clip(log_ratio, _SURELY_ABSENT, _SURELY_PRESENT))
        ratio = settle(jnp.exp(log_ratio))

        nodes, log_prior = (_along_nodes(x, ratio) for x in _quadrature(self.sizes))
        hazard = _hazard(log_ratio, ratio, nodes)
        possible = jnp.ones_like(hazard) if self.sizes.allow_empty else -jnp.expm1(-hazard)
        largest = fold(jnp.maximum, log_prior + hazard)
        shares = settle(jnp.exp(log_prior + hazard - largest[None]))
        possible = settle(possible)
        total = add_up(shares * possible)
        log_total = self.log_empty + level + cut_off + largest + log(total)
        return Mixture(ratio, shares, possible, total, log_total, self.sizes)

    def most_probable(self) -> Bool[Array, "category lane system"]:
        """The world of the greatest weight.

        log (n - k)! is convex in k, so it is the highest of the lines through its neighbouring
        points. Under one line the categories are independent: take each whose gain is positive.
        """
        slopes, heights = (_along_nodes(x, self.log_ratio) for x in _lines(self.sizes))
        log_ratio = jnp.minimum(self.log_ratio, _SURELY_PRESENT)
        if not self.sizes.allow_empty:
            log_ratio = jnp.where(first_largest(self.log_ratio), _SURELY_PRESENT, log_ratio)
        log_ratio = settle(log_ratio)
        gains = add_up(jnp.maximum(log_ratio[:, None] + slopes[None], 0))
        slope = add_up(jnp.where(first_largest(settle(heights + gains)), slopes, 0))
        return log_ratio + settle(slope)[None] > 0


class Mixture(NamedTuple):
    """A distribution over worlds: a node, then independent categories, unless that leaves none."""

    ratio: Float[Array, "category lane system"]
    shares: Float[Array, "node lane system"]
    """Each node's weight, were the empty world allowed."""
    possible: Float[Array, "node lane system"]
    """The part of that weight which lies on allowed worlds."""
    total: Float[Array, "lane system"]
    log_total: Float[Array, "lane system"]
    """The logarithm of the sum of all worlds' weights."""
    sizes: Sizes

    def presence(self) -> Float[Array, "category lane system"]:
        """Each category's probability of being present."""
        nodes = _along_nodes(_quadrature(self.sizes)[0], self.ratio)
        each = self.shares[:, None] / (self.ratio[None] + nodes[:, None])
        return jnp.minimum(add_up(each) * self.ratio * (1 / self.total)[None], 1)

    def draw(
        self, seed: random.Seed, lanes: tuple[int, ...]
    ) -> Bool[Array, "category lane system"]:
        """An exact draw.

        Each category arrives after an exponential time, and is present if that is under 1. The
        first arrival's time is independent of who it is and of how long the others take after it,
        so drawing that time again, below 1, gives a world that is not empty.
        """
        uniforms = settle(random.uniform(seed, (len(self.ratio) + 2, *lanes)))
        nodes = _along_nodes(_quadrature(self.sizes)[0], self.ratio)
        node = invert(self.shares * self.possible, uniforms[0] * self.total)
        odds = self.ratio * settle(choose(1 / nodes, node))[None]
        rates = settle(log1p(odds))
        times = settle(-log(uniforms[2:]) / rates)
        if self.sizes.allow_empty:
            return times < 1
        first = -log1p(-uniforms[1] * choose(self.possible, node)) / add_up(rates)
        return times <= settle(fold(jnp.minimum, times) + jnp.maximum(1 - first, 0))[None]

    def capped(self, world: Bool[Array, "category lane system"]) -> Array | None:
        """Whether the most probable `world` reaches the cap, or larger sets than the quadrature
        is exact for have weight. They put it on the first node, whose odds are the highest."""
        if self.sizes.cap >= self.sizes.categories:
            return None
        inexact = 2 * self.sizes.nodes - 1 < self.sizes.categories
        first = self.shares[0] * self.possible[0]
        crowded = inexact & (first > _MOST_ON_THE_FIRST_NODE * self.total)
        return crowded | (add_up(world.astype(jnp.int32)) >= self.sizes.cap)


def _hazard(log_ratio: Array, ratio: Array, nodes: np.ndarray) -> Float[Array, "node lane system"]:
    """The sum over categories of log(1 + r / t), with one logarithm for a group of them.

    log(1 + x) is max(log x, 0) + log(1 + min(x, 1 / x)), whose second terms multiply safely.
    """

    def terms(log_ratio: Array, ratio: Array, inverse: Array) -> tuple[Array, Array]:
        large = jnp.maximum(log_ratio - jnp.log(nodes), 0)
        return large, jnp.minimum(ratio * (1 / nodes), inverse * nodes)

    def combine(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0] + second[0], first[1] + second[1] + first[1] * second[1]

    each = (log_ratio, ratio, settle(1 / ratio))
    large, small = fold_in_groups(combine, terms, [x[:, None] for x in each], (-np.inf, 0, 1))
    return settle(add_up(settle(large + log1p(small))))


def _along_nodes(table: np.ndarray, like: Array) -> np.ndarray:
    return table.astype(like.dtype).reshape(-1, *[1] * (like.ndim - 1))


@functools.cache
def _quadrature(sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """The nodes t, by Golub and Welsch's method, and their log shares of the empty world."""
    count = sizes.nodes
    power, index = max(sizes.categories - 2 * count + 1, 0), np.arange(count)
    beside = np.sqrt(index[1:] * (index[1:] + power))
    nodes = np.linalg.eigvalsh(np.diag(2.0 * index + power + 1) + np.diag(beside, -1))
    # A weight is proportional to 1 / (t L'(t)^2), which holds its digits however small it is.
    gaps = np.abs(nodes[:, None] - nodes[None]) + np.eye(count)
    log_shares = (sizes.categories - power - 1) * np.log(nodes) - 2 * np.log(gaps).sum(axis=1)
    return nodes, log_shares - np.logaddexp.reduce(log_shares)


@functools.cache
def _lines(sizes: Sizes) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and heights at 0 of the lines through log (n - k)! at k = 0 and 1, 2 and 3, ..."""
    n = sizes.categories
    first = np.minimum(2 * np.arange(sizes.nodes), n - 1)
    slopes = -np.log(n - first)
    heights = np.array([math.lgamma(n - k + 1) - math.lgamma(n + 1) for k in first])
    return slopes, heights - slopes * first
