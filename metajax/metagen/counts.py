"""The paper's observation model: independent frames, with two error rates for each category."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax.numerics.beta import Beta
from metajax.numerics.layout import fold
from metajax.numerics.logarithms import log


class Counts(NamedTuple):
    """In how many of a scene's frames each category was detected."""

    detected: Float[Array, "category lane system"]
    frames: Float[Array, "lane system"]

    @property
    def undetected(self) -> Float[Array, "category lane system"]:
        return self.frames[None] - self.detected


class Rates(NamedTuple):
    """Something about each category's two error rates: their values, or a belief about them."""

    false_alarm: Any
    miss: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class IndependentFrames:
    """Each frame detects an absent category at its false-alarm rate and misses a present one at
    its miss rate. `frames` is the least and the most frames that a simulated scene has."""

    false_alarm: Beta
    miss: Beta
    frames: tuple[int, int]

    def prior(self, categories: int) -> Rates:
        priors = Rates(self.false_alarm, self.miss)
        for value in jax.tree.leaves(priors):
            if jnp.shape(value) not in ((), (categories,)):
                raise ValueError(
                    f"the model has rate priors for {len(value)} categories, not for {categories}"
                )
        return jax.tree.map(lambda x: jnp.full(categories, x, float), priors)

    def statistics(self, observation: Counts, presence: Array) -> Rates:
        detected, undetected, absence = observation.detected, observation.undetected, 1 - presence
        return Rates(
            false_alarm=Beta(absence * detected, absence * undetected),
            miss=Beta(presence * undetected, presence * detected),
        )

    def mirror(self, statistics: Rates) -> Rates:
        return Rates(Beta(*reversed(statistics.miss)), Beta(*reversed(statistics.false_alarm)))

    def inverted(self, prior: Rates, belief: Rates) -> Array:
        assumed = _squared_sds_below_chance(prior)
        # A prior that takes no side leaves it to the convention, which waits for more evidence.
        enough = jnp.where(assumed < -(2**2), 2.0**2, jnp.where(assumed < 2**2, 6.0**2, jnp.inf))
        return _squared_sds_below_chance(belief) > enough

    def log_likelihood(self, parameters: Rates, observation: Counts) -> tuple[Array, Array]:
        detected, undetected = observation.detected, observation.undetected
        false_alarm, miss = parameters
        return (
            detected * log(false_alarm) + undetected * log(1 - false_alarm),
            undetected * log(miss) + detected * log(1 - miss),
        )

    def log_predictive(self, belief: Rates, observation: Counts) -> tuple[Array, Array]:
        detected, undetected = observation.detected, observation.undetected
        return (
            belief.false_alarm.log_predictive(detected, undetected),
            belief.miss.log_predictive(undetected, detected),
        )

    def needs_care(self, belief: Rates, observation: Counts) -> Array:
        false_alarm, miss = belief
        strength = jnp.minimum(false_alarm.alpha + false_alarm.beta, miss.alpha + miss.beta)
        below_chance = false_alarm.alpha * miss.alpha > 1.2 * false_alarm.beta * miss.beta
        return fold(jnp.logical_or, below_chance | (observation.frames[None] > 1.5 * strength))

    def observed(self, observation: Counts) -> Array:
        return observation.frames > 0


def _squared_sds_below_chance(belief: Rates) -> Array:
    """Negative above chance. A detector is at chance where its two error rates add up to 1."""
    false_alarm, miss = belief
    lead = false_alarm.alpha * miss.alpha - false_alarm.beta * miss.beta
    excess = lead / ((false_alarm.alpha + false_alarm.beta) * (miss.alpha + miss.beta))
    return excess * jnp.abs(excess) / (false_alarm.variance() + miss.variance())
