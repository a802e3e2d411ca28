import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from metajax import smc
from metajax.numerics import random
from metajax.numerics.beta import Beta
from tests.support import SMALLEST_P, seeds

CHAINS = 40_000


def after_moves(start, log_density_ratio, sigma, moves=40):
    def move(values, seed):
        return smc.truncated_normal_move(seed, values, log_density_ratio, sigma), None

    start = jnp.asarray(start, float).reshape(-1, 100)
    return np.ravel(jax.lax.scan(move, start, random.split(seeds(100), moves))[0])


@pytest.mark.parametrize(
    ("shape", "sigma"), [((2, 10), 0.1), ((10, 2), 0.1), ((1, 1), 0.1), ((1.5, 2), 0.7)]
)
def test_moves_leave_the_beta_invariant(shape, sigma):
    exact = stats.beta(*shape)
    start = exact.rvs(CHAINS, random_state=0)
    moved = after_moves(start, Beta(*shape).log_density_ratio, sigma)
    assert np.mean(np.abs(moved - start) > 1e-6) > 0.99
    assert stats.kstest(moved, exact.cdf).pvalue > SMALLEST_P


def test_that_check_fails_without_the_hastings_term():
    def log_mass(x):
        cdf = jax.scipy.stats.norm.cdf
        return jnp.log(cdf(1, x, 0.1) - cdf(0, x, 0.1))

    def cancelling_hastings(new, old):
        return Beta(2, 10).log_density_ratio(new, old) + log_mass(new) - log_mass(old)

    exact = stats.beta(2, 10)
    moved = after_moves(exact.rvs(CHAINS, random_state=0), cancelling_hastings, 0.1)
    assert stats.kstest(moved, exact.cdf).pvalue < 1e-10


@pytest.mark.parametrize("start", [0.03, 0.5, 0.9])
def test_proposals_are_the_truncated_normal(start):
    proposed = after_moves(np.full(CHAINS, start), lambda new, _: jnp.full_like(new, 9), 0.1, 1)
    exact = stats.truncnorm(-start / 0.1, (1 - start) / 0.1, start, 0.1)
    assert stats.kstest(proposed, exact.cdf).pvalue > SMALLEST_P
