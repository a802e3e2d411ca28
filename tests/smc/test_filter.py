"""The loop knows no model: here it filters a Gaussian random walk, which has an exact answer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from metajax import smc
from metajax.numerics import random
from tests.support import assert_mean, seeds

OBSERVATIONS = np.array([0.3, -1.2, -2.5, 0.4, 1.9, 2.2])


def extend(seed, position, observation):
    position = position + jax.scipy.special.ndtri(random.uniform(seed, position.shape[:1]))
    return position, jax.scipy.stats.norm.logpdf(observation, position), None


@pytest.mark.parametrize("resample", [smc.multinomial, smc.systematic])
def test_evidence_and_mean_are_those_of_the_gaussian(resample):
    particles, systems = 64, 2000
    start = smc.init(seeds(systems), jnp.zeros((particles, systems)), particles)
    state, info = smc.run(
        smc.Filter(extend, resample),
        start,
        OBSERVATIONS,
        np.ones((6, systems), bool),
        lambda _, info: info,
    )

    times = np.arange(1, 7)
    walk = np.minimum.outer(times, times)
    observed = walk + np.eye(6)
    ratio = np.exp(
        state.log_evidence - stats.multivariate_normal(cov=observed).logpdf(OBSERVATIONS)
    )
    assert_mean(ratio, 1)
    # Weighted by its evidence, a filter's mean is unbiased too.
    mean = (np.exp(state.log_weights) * state.particles).sum(axis=0)
    assert_mean(ratio * mean, walk[-1] @ np.linalg.solve(observed, OBSERVATIONS))
    assert 0.1 < info.resampled.mean() < 0.9
    np.testing.assert_allclose(info.log_predictive.sum(axis=0), state.log_evidence, rtol=1e-5)
