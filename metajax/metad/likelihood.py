"""The probability of each rating, given the stimulus and the response.

Arrays are `[stimulus, response, rating, ...]`. Evidence is normal around -meta_d / 2 for S1 and
+meta_d / 2 for S2. A response's ratings lie between criteria at `offsets` outward from `boundary`.
Maximum likelihood (Maniscalco and Lau 2012) and HMeta-d (Fleming 2017) differ in that boundary.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, ArrayLike, Float

from metajax import sdt


class TypeOne(NamedTuple):
    """In units of S1's standard deviation, with the criterion measured from between the means."""

    d_prime: Array
    criterion: Array
    d_prime_se: Array


def type_one(counts: Float[Array, "2 2 rating *table"], sd_ratio: ArrayLike = 1.0) -> TypeOne:
    """From padded counts. `sd_ratio` is S1's standard deviation over S2's."""
    responses = counts.sum(axis=2)
    trials = responses.sum(axis=1)
    rate = responses[:, 1] / trials
    z = ndtri(rate)
    variance = rate * (1 - rate) / trials * 2 * jnp.pi * jnp.exp(z * z)
    hit, error = z[1] / sd_ratio, jnp.sqrt(variance[0] + variance[1] / sd_ratio**2)
    return TypeOne(hit - z[0], -(hit + z[0]) / 2, error)


def distances(
    meta_d: Float[Array, "*table"],
    boundary: Float[Array, "*table"],
    offsets: Float[Array, "2 criterion *table"],
    sd_ratio: Any = 1.0,
) -> Float[Array, "2 2 rating *table"]:
    """How many standard deviations outward from each stimulus's mean each rating begins."""
    starts = jnp.concatenate([jnp.zeros_like(offsets[:, :1]), offsets], axis=1)
    from_means = (boundary + meta_d / 2, 1.0), (boundary - meta_d / 2, sd_ratio)
    return jnp.stack([(jnp.stack([-x, x])[:, None] + starts) * scale for x, scale in from_means])


def log_probabilities(log_tails: Float[Array, "2 2 rating *table"]) -> Array:
    """From `log_tail` of the distances: each rating's share of its response's side."""
    next_share = jnp.minimum(log_tails[:, :, 1:] - log_tails[:, :, :-1], -1e-30)
    within = jnp.concatenate([jnp.log(-jnp.expm1(next_share)), 0 * log_tails[:, :, :1]], axis=2)
    return log_tails - log_tails[:, :, :1] + within


def rating_probabilities(*model: Any) -> Float[Array, "2 2 rating *table"]:
    """P(rating | stimulus, response), for the arguments of `distances`."""
    return jnp.exp(log_probabilities(sdt.log_tail(distances(*model))))
