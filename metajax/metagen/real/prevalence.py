"""World priors that learn how common each category is."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from metajax.metagen import worlds
from metajax.metagen.parts import PerCategory
from metajax.metagen.real.pooling import pooled_rates
from metajax.numerics import random
from metajax.numerics.beta import Beta

SIZES = 6
"""Scenes of 0 to 4 categories have a learned share each, and all larger ones have one."""
_NEVER = -1e30
_SCENES_OF_INDEPENDENCE = 2.0
_SCALING_STEPS = 4


class Census(NamedTuple):
    """How many scenes held each category, and how many had each size."""

    present: PerCategory
    absent: PerCategory
    sizes: Float[Array, "size lane system"]

    def prevalence(self) -> Beta:
        counts = Beta(self.present[None], self.absent[None])
        pooled = pooled_rates(counts, jnp.minimum(counts.alpha, 1), usual=0.2, shape=2.5)
        return Beta(pooled.alpha[0], pooled.beta[0])

    def mean(self) -> tuple[Array, Array]:
        return self.prevalence().mean(), self.sizes

    def draw(self, seed: random.Seed) -> tuple[Array, Array]:
        counts = random.gamma(seed, jnp.concatenate([*self.prevalence(), self.sizes]))
        present, absent = jnp.split(counts[:-SIZES], 2)
        return present / (present + absent), counts[-SIZES:]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AnySet:
    """Scenes hold any set of categories, the empty one too. Each category has a weight, and each
    size a factor, so that a camera trap's scenes can learn to hold one species at most."""

    learned: Census
    possible: Bool[ArrayLike, " category"]

    def prior(self, categories: int) -> Census:
        return self.learned

    def statistics(self, presence: PerCategory) -> Census:
        size = jnp.minimum(presence.sum(axis=0, keepdims=True), SIZES - 1)
        nearness = 1 - jnp.abs(size - jnp.arange(SIZES, dtype=float)[:, None, None])
        return Census(presence, 1 - presence, jnp.maximum(nearness, 0))

    def sizes(self, categories: int) -> int:
        return SIZES

    def weights(self, parameters: tuple[Array, Array], categories: int) -> worlds.Weights:
        """Those that give these prevalences and sizes, by iterative scaling."""
        prevalence, sizes = parameters
        possible = jnp.asarray(self.possible)[:, None, None]
        target = _log_odds(prevalence)

        def scale(step: Array, carry: Any) -> Any:
            log_ratio, log_factor, wanted, _ = carry
            chain = worlds.posterior(open_ended(log_ratio, log_factor))
            presence, found = worlds.marginals(chain)
            # The first step finds the sizes of independent categories, which the prior expects.
            smoothed = sizes + _SCENES_OF_INDEPENDENCE * found + 1e-30
            wanted = jnp.where(step == 0, smoothed / smoothed.sum(axis=0, keepdims=True), wanted)
            gap = target - _log_odds(presence)
            shared = (presence * gap).sum(axis=0) / (presence.sum(axis=0) + 1e-30)
            moved = jnp.where(possible, log_ratio + 0.7 * (gap - shared[None]), _NEVER)
            rescaled = _gentle(log_factor + jnp.log((wanted + 1e-12) / (found + 1e-12)))
            normalised = open_ended(log_ratio, log_factor - chain.log_total[None])
            return moved, rescaled, wanted, normalised

        log_ratio, flat = jnp.where(possible, target, _NEVER), jnp.zeros_like(sizes)
        start = log_ratio, flat, flat, open_ended(log_ratio, flat)
        return lax.fori_loop(0, _SCALING_STEPS + 1, scale, start)[-1]

    def report(self, belief: Census) -> dict[str, Beta]:
        return {"prevalence": Beta(belief.present + 0.5, belief.absent + 0.5)}


class Shares(NamedTuple):
    """How many scenes held each class."""

    present: PerCategory

    def mean(self) -> Array:
        return self.present + 0.5

    def draw(self, seed: random.Seed) -> Array:
        return random.gamma(seed, self.mean())


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class OneClass:
    """Each scene holds exactly one class. Their shares are Dirichlet(1/2)."""

    learned: Shares

    def prior(self, categories: int) -> Shares:
        return self.learned

    def statistics(self, presence: PerCategory) -> Shares:
        return Shares(presence)

    def sizes(self, categories: int) -> int:
        return 2

    def weights(self, parameters: Array, categories: int) -> worlds.Weights:
        size = jnp.asarray([-jnp.inf, 0], float)[:, None, None]
        return worlds.Weights(jax.nn.log_softmax(jnp.log(parameters), axis=0), size)

    def report(self, belief: Shares) -> dict[str, Beta]:
        others = belief.present.sum(axis=0, keepdims=True) - belief.present
        return {"prevalence": Beta(belief.present + 0.5, others + 0.5)}


def open_ended(log_ratio: PerCategory, log_factor: Array) -> worlds.Weights:
    size = jnp.concatenate([log_factor, log_factor[-1:]])
    return worlds.Weights(log_ratio, size, worlds.Larger.ALIKE)


def _log_odds(probability: Array) -> Array:
    return jax.scipy.special.logit(jnp.clip(probability, 1e-12, 1 - 1e-5))


def _gentle(log_factor: Array) -> Array:
    """Neighbours within the range that `worlds.Weights` allows."""
    steps = jnp.clip(jnp.diff(log_factor, axis=0, prepend=log_factor[:1]), -14, 14)
    return jnp.cumsum(steps, axis=0)
