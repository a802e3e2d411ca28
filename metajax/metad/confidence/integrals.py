"""The two integrals behind the models of confidence.

Each splits the probability of a response at a confidence criterion. Both parts keep their relative
accuracy, so that a rating's probability can be a difference of whichever parts are small.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from metajax.numerics.layout import settle

_LEGENDRE_NODES, _LEGENDRE_WEIGHTS = np.polynomial.legendre.leggauss(32)
_NEGLIGIBLE_EXPONENT, _LONGEST_SPAN = 30.0, 24.0
_TRAPEZOID_NODES, _REACH = 64, 8.5

type Arrays = tuple[Array, ...]


class Split(NamedTuple):
    """The probability of the response with confidence above the criterion, and below it."""

    above: Array
    below: Array


def normal_cdf(z: Array) -> Array:
    return 0.5 * lax.erfc(-z * math.sqrt(0.5))


def _density(z: Array) -> Array:
    return jnp.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def _both_tails(z: Array) -> tuple[Array, Array]:
    """Phi(z) and Phi(-z), for the cost of one."""
    smaller = normal_cdf(-jnp.abs(z))
    return jnp.where(z < 0, smaller, 1 - smaller), jnp.where(z < 0, 1 - smaller, smaller)


@jax.custom_jvp
def bivariate(h: Float[Array, "*cell"], k: Float[Array, "*cell"], slack: Float[Array, ""]) -> Split:
    """P(X < h, Y < k) and P(X < h, Y > k), for standard normals with correlation 1 - `slack`.

    Both follow from the integral of the bivariate density over the correlation (Plackett 1954).
    With x^2 = (1 - rho) / (1 + rho), a = |h - k| / 2 and b = |h + k| / 2, that is

        1 / pi * integral of exp(-(1 + x^2) (a^2 / x^2 + b^2) / 2) / (1 + x^2) dx,

    which from 0 to 1 comes to Phi(min) Phi(-max). Only the smaller side of x is integrated, in
    log x and as far as it matters, and the other side is what remains.
    """
    slack = _positive(slack)
    x2, a2, b2 = slack / (2 - slack), (h - k) ** 2 / 4, (h + k) ** 2 / 4
    past_peak = b2 * x2 > jnp.maximum(a2 / x2, 4)
    last_exponent = a2 / x2 + b2 * x2 + 2 * _NEGLIGIBLE_EXPONENT
    last_x2 = jnp.where(past_peak, jnp.minimum(last_exponent / b2, 1), a2 / last_exponent)
    span = settle(jnp.maximum(jnp.log(last_x2 / x2) / 2, -_LONGEST_SPAN))

    nodes, weights = (
        jnp.asarray(each, h.dtype).reshape(*[1] * h.ndim, -1)
        for each in ((1 + _LEGENDRE_NODES) / 2, _LEGENDRE_WEIGHTS / (2 * math.pi))
    )
    x = jnp.sqrt(x2) * jnp.exp(span[..., None] * nodes)
    exponent = (1 + x * x) * (a2[..., None] / (x * x) + b2[..., None]) / 2
    side = jnp.abs(span) * settle(weights * jnp.exp(-exponent) * x / (1 + x * x)).sum(axis=-1)

    (low, high), (not_low, not_high) = settle(
        _both_tails(jnp.stack([jnp.minimum(h, k), jnp.maximum(h, k)]))
    )
    rest = low * not_high - side
    between = jnp.where(k < h, jnp.where(k > 0, not_low - not_high, high - low), 0)
    return Split(
        low * high + jnp.where(past_peak, side, rest), between + jnp.where(past_peak, rest, side)
    )


@bivariate.defjvp
def _bivariate_slopes(primals: Arrays, tangents: Arrays) -> tuple[Split, Split]:
    (h, k, slack), (h_change, k_change, slack_change) = primals, tangents
    sd = jnp.sqrt(_positive(slack) * (2 - slack))
    k_given_h, h_given_k = (k - h + slack * h) / sd, (h - k + slack * k) / sd
    above_by_h, below_by_h, by_k, by_correlation = settle(
        (
            _density(h) * normal_cdf(k_given_h),
            _density(h) * normal_cdf(-k_given_h),
            _density(k) * normal_cdf(h_given_k),
            _density(h) * _density(k_given_h) / sd,
        )
    )
    moved = by_k * k_change - by_correlation * slack_change
    changes = Split(above_by_h * h_change + moved, below_by_h * h_change - moved)
    return settle(bivariate(h, k, slack)), changes


def _positive(slack: Array) -> Array:
    return jnp.maximum(slack, jnp.finfo(slack.dtype).eps ** 2)


def lognormal(h: Array, median: Array, spread: Float[Array, ""]) -> Split:
    """`averaged` over a standard normal.

    The integrand falls where the criterion passes through 1 to 5, ever more steeply as `spread`
    grows. The trapezoid rule crowds its nodes there, as a hyperbolic sine of an even grid.
    """
    log_median, steepness = lax.stop_gradient((jnp.log(median), jnp.maximum(spread, 1e-3)))
    centre = jnp.clip((math.log(2) - log_median) / steepness, -4, 4)[..., None]
    width = 1.5 / steepness
    first, last = (jnp.arcsinh((end - centre) / width) for end in (-_REACH, _REACH))
    grid = jnp.linspace(0, 1, _TRAPEZOID_NODES, dtype=h.dtype).reshape(*[1] * median.ndim, -1)
    angle = settle(first) + settle(last - first) * grid
    nodes = settle(centre + width * jnp.sinh(angle))
    weights = settle(jnp.hypot(width, nodes - centre) * _density(nodes))
    return averaged(h, median, spread, nodes, weights / weights.sum(axis=-1, keepdims=True))


@jax.custom_jvp
def averaged(h: Array, median: Array, spread: Array, nodes: Array, weights: Array) -> Split:
    """Evidence that is Normal(h, 1) and positive, split at the criterion median * exp(spread * z).

    z takes the constant `nodes`, which lie along a last axis that `h` and `median` lack.
    """
    distance = h[..., None] - median[..., None] * settle(jnp.exp(spread * nodes))
    smaller = settle(normal_cdf(-jnp.abs(distance)))
    above = (weights * jnp.where(distance < 0, smaller, 1 - smaller)).sum(axis=-1)
    not_above = (weights * jnp.where(distance < 0, 1 - smaller, smaller)).sum(axis=-1)
    chosen, not_chosen = _both_tails(h)
    return Split(above, jnp.where(h > 0, not_above - not_chosen, chosen - above))


@averaged.defjvp
def _averaged_slopes(primals: Arrays, tangents: Arrays) -> tuple[Split, Split]:
    (h, median, spread, nodes, weights), (h_change, median_change, spread_change, *_) = (
        primals,
        tangents,
    )
    factor = settle(jnp.exp(spread * nodes))
    density = settle(weights * _density(h[..., None] - median[..., None] * factor))
    by_h, by_median, by_spread = settle(
        tuple((density * each).sum(axis=-1) for each in (1, factor, factor * nodes))
    )
    above = by_h * h_change - by_median * median_change - median * by_spread * spread_change
    return settle(averaged(*primals)), Split(above, _density(h) * h_change - above)
