"""Priors on the confidence criteria of the hierarchical model."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

_GAP_SCALE = 0.5


class CriteriaPrior(NamedTuple):
    """`sample(criterion, counts)` declares NumPyro sites, and returns the criteria's offsets
    outward from each `criterion`, as `[response, ratings - 1, table]`. Tables are the last axis."""

    sample: Callable[[Array, Array], Array]
    floor: float = 0.0
    """If criteria may cross, the least probability of a rating."""


def _flat_gaps(counts: Array, positive: Array | bool = True) -> Array:
    """Gaps between criteria, with a flat density.

    A softplus keeps them positive. A logarithm would turn an unused rating's long tail into a wall,
    at which NUTS needs tiny steps.
    """
    import numpyro
    from numpyro.distributions import ImproperUniform, constraints

    shape = (2, counts.shape[2] - 1, counts.shape[3])
    raw = numpyro.sample("gaps", ImproperUniform(constraints.real, (), shape))
    numpyro.factor("stretch", jnp.where(positive, jax.nn.log_sigmoid(raw), 0).sum())
    return _GAP_SCALE * jnp.where(positive, jax.nn.softplus(raw), raw + 1)


def _offsets(gaps: Array) -> Array:
    return jnp.stack(list(itertools.accumulate(gaps.swapaxes(0, 1))), axis=1)


def _sorted_exponentials(criterion: Array, counts: Array) -> Array:
    """Offsets are sorted draws from one exponential distribution, whose mean is learned.

    HMeta-d's truncated normal drifts along a ridge towards just this, so it is that prior without
    the ridge.
    """
    import numpyro
    from numpyro.distributions import LogNormal

    mean, offsets = numpyro.sample("criteria_mean", LogNormal(0, 1)), _offsets(_flat_gaps(counts))
    numpyro.factor("criteria", -offsets.sum() / mean - offsets.size * jnp.log(mean))
    return offsets


def _hmeta_d_2018(criterion: Array, counts: Array) -> Array:
    """Sorted normal draws, which may fall on the wrong side of the criterion.

    Where the lowest rating was used, that would cost a factor of the floor for each use, so there
    they are kept on their own side.
    """
    import numpyro
    from numpyro.distributions import HalfNormal, Normal

    mean, sd = numpyro.sample("mu_c2", Normal(0, 10)), numpyro.sample("sigma_c2", HalfNormal(10))
    offsets = _offsets(_flat_gaps(counts, (counts.sum(axis=0) > 0)[:, :-1].at[:, 1:].set(True)))
    outward = offsets + jnp.stack([-criterion, criterion])[:, None]
    numpyro.factor("criteria", Normal(mean, sd).log_prob(outward).sum())
    return offsets


# HMeta-d by default has the prior of "sampled", and integrates the criteria out: see `marginal.py`.
PRIORS = {
    "default": None,
    "sampled": CriteriaPrior(_sorted_exponentials),
    "2018": CriteriaPrior(_hmeta_d_2018, 1e-5),
}
