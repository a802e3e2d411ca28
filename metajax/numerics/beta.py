"""The Beta distribution as a belief about a rate."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax.numerics import random


class Beta(NamedTuple):
    """Beta(alpha, beta): how often an event has happened, and how often it has not."""

    alpha: Float[Array, "*shape"]
    beta: Float[Array, "*shape"]

    def mean(self) -> Float[Array, "*shape"]:
        """The expected rate, kept below 1 so that `log(1 - rate)` is finite."""
        rate = self.alpha / (self.alpha + self.beta)
        return jnp.minimum(rate, 1 - jnp.finfo(rate.dtype).epsneg)

    def variance(self) -> Float[Array, "*shape"]:
        total = self.alpha + self.beta
        return self.alpha * self.beta / (total * total * (total + 1))

    def draw(self, seed: random.Seed) -> Float[Array, "*shape"]:
        return random.beta(seed, self.alpha, self.beta)

    def log_density_ratio(self, new: Array, old: Array) -> Array:
        """log p(new) - log p(old), without the cancellation of two large log densities."""
        return (self.alpha - 1) * jnp.log(new / old) + (self.beta - 1) * jnp.log(
            (1 - new) / (1 - old)
        )

    def log_predictive(self, events: Array, others: Array) -> Array:
        """log B(alpha + events, beta + others) - log B(alpha, beta): one sequence's probability.

        A difference of `betaln`s has no digit left in float32 once the counts are in the millions.
        This is Stirling's series with the large terms cancelled by hand, taken one step up the
        recurrence so that it holds for small arguments too. The series is good to 2e-4.
        """
        a, b, trials = self.alpha + 1, self.beta + 1, events + others
        total = a + b
        new_a, new_b, new_total = a + events, b + others, total + trials
        surprise = (events * b - others * a) / new_total
        step_down = (
            (self.alpha / (self.alpha + events))
            * (self.beta / (self.beta + others))
            * ((self.alpha + self.beta + trials) / (self.alpha + self.beta))
            * ((new_total - 1) / (total - 1))
        )
        return (
            events * jnp.log(new_a / new_total)
            + others * jnp.log(new_b / new_total)
            + (a - 0.5) * _log_growth(surprise / a, new_a * total / (a * new_total))
            + (b - 0.5) * _log_growth(-surprise / b, new_b * total / (b * new_total))
            + 0.5 * jnp.log(step_down**2 * total / new_total)
            + (_stirling_rest(new_a) + _stirling_rest(new_b) - _stirling_rest(new_total))
            - (_stirling_rest(a) + _stirling_rest(b) - _stirling_rest(total))
        )


def _log_growth(change: Array, ratio: Array) -> Array:
    """log(ratio) where ratio = 1 + change, from whichever of the two holds more digits."""
    series = change * (1 - change * (1 / 2 - change * (1 / 3 - change * (1 / 4 - change / 5))))
    return jnp.where(jnp.abs(change) < 1 / 32, series, jnp.log(ratio))


def _stirling_rest(z: Array) -> Array:
    """What Stirling's formula leaves of log Gamma(z), for z >= 1, as a continued fraction."""
    square = z * z
    return (square + 53 / 210) / (12 * z * (square + 2 / 7))
