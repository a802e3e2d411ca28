"""The Beta distribution as a belief about a rate."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax.numerics import random
from metajax.numerics.layout import settle
from metajax.numerics.logarithms import log_quotient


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
        events, others = log_quotient(new, old), log_quotient(1 - new, 1 - old, old - new)
        return (self.alpha - 1) * events + (self.beta - 1) * others

    def log_predictive(self, events: Array, others: Array) -> Array:
        """log B(alpha + events, beta + others) - log B(alpha, beta): one sequence's probability.

        A difference of `betaln`s has no digit left in float32 once the counts are in the millions.
        This is Stirling's series with the large terms cancelled by hand, taken one step up the
        recurrence so that it holds for small arguments too. The series is good to 2e-4.
        """
        return settle(_log_predictive(*self, events, others))


@jax.jit
def _log_predictive(alpha: Array, beta: Array, events: Array, others: Array) -> Array:
    a, b, trials = alpha + 1, beta + 1, events + others
    total = a + b
    new_a, new_b, new_total = a + events, b + others, total + trials
    surprise = events * b - others * a
    step_down = (alpha * (alpha + beta + trials)) / ((alpha + events) * (alpha + beta))
    step_down *= (beta * (new_total - 1)) / ((beta + others) * (total - 1))
    return (
        events * log_quotient(new_a, new_total, -new_b)
        + others * log_quotient(new_b, new_total, -new_a)
        + (a - 0.5) * log_quotient(new_a * total, a * new_total, surprise)
        + (b - 0.5) * log_quotient(new_b * total, b * new_total, -surprise)
        + 0.5 * log_quotient(step_down * step_down * total, new_total)
        + _stirling_rest(new_a, new_b, new_total)
        - _stirling_rest(a, b, total)
    )


def _stirling_rest(a: Array, b: Array, total: Array) -> Array:
    """What Stirling's formula leaves of log B(a, b), for a, b >= 1.

    Of log Gamma(z) it leaves z / (12 z^2 + 0.34), to 6e-5. The three share one division.
    """
    x, y, z = (jnp.minimum(each, 1e4) for each in (a, b, total))
    p, q, r = (12 * each * each + 0.34 for each in (x, y, z))
    return ((x * q + y * p) * r - z * p * q) / (p * q * r)
