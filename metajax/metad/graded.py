"""Maximum-likelihood estimates for a table with several levels of difficulty."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float

from metajax.metad import joint
from metajax.metad.likelihood import TypeOne
from metajax.metad.mle import LARGEST_META_D, Estimate, reported_type_one


class Graded(NamedTuple):
    estimate: Estimate
    """d' and meta-d' are averaged over the levels, and the probabilities over their trials. The
    offsets are each level's, on a first axis."""
    m_ratio_se: Float[Array, ""]
    boundary: Float[Array, " level"]


def averaged_type_one(padding: Array, sd_ratio: Array, counts: Array) -> TypeOne:
    """From each level's responses alone, weighted by its trials."""
    rate, trials = joint.rates_of(counts, padding)
    weight = joint.shares_of_trials(counts) / jnp.array([[1, sd_ratio]])
    miss, hit = (weight * ndtri(rate)).sum(axis=0)
    variance = rate * (1 - rate) / trials * 2 * jnp.pi * jnp.exp(ndtri(rate) ** 2)
    return TypeOne(hit - miss, -(hit + miss) / 2, jnp.sqrt((weight**2 * variance).sum()))


def fit_levels(
    counts: Float[Array, "level 2 2 rating"],
    padding: Float[Array, ""],
    sd_ratio: Float[Array, ""],
    fitted: Bool[Array, "2"],
    shared_criteria: bool,
) -> Graded:
    """For one table, with the ratings of the responses that are `fitted`."""
    d_prime, criterion, error = averaged_type_one(padding, sd_ratio, counts)
    unit, criterion = reported_type_one(d_prime, criterion, sd_ratio)

    observed = joint.Observed.of(counts, padding, sd_ratio, fitted)
    start = joint.first_guess(counts, padding, sd_ratio, shared_criteria)
    best = joint.maximise(observed, start, shared_criteria, hold=False)
    m_ratios, criteria, offsets, _ = jax.vmap(joint.unpack)(best.parameters)
    m_ratio, rounding = m_ratios[0], jnp.finfo(counts.dtype).eps * (1 - best.height)
    converged = best.promised < 1e-2 + 30 * rounding
    converged &= jnp.abs(m_ratio * d_prime) < LARGEST_META_D

    # The error of M holds that of d', which cancels in their product.
    meta_d_variance = best.variance * d_prime**2 - (m_ratio * error) ** 2
    found = (
        m_ratio * d_prime * unit,
        jnp.sqrt(jnp.maximum(meta_d_variance, best.variance * d_prime**2 / 4)) * unit,
        (observed.ratings * best.log_ratings).sum(),
        best.probabilities(observed),
        offsets * unit,
    )
    meta_d, meta_d_se, height, probabilities, offsets = (
        jnp.where(converged, x, jnp.nan) for x in found
    )
    type_one = d_prime * unit, error * unit, criterion
    estimate = Estimate(*type_one, meta_d, meta_d_se, height, probabilities, converged, offsets)
    return Graded(estimate, jnp.sqrt(best.variance), m_ratio * criteria * unit)
