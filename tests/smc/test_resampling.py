import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from metajax import smc
from tests.support import assert_mean, seeds

weights = st.lists(st.just(0.0) | st.floats(1e-6, 1), min_size=7, max_size=7).filter(any)


def offspring(resample, weights, systems):
    with np.errstate(divide="ignore"):
        log_weights = np.tile(np.log(weights / np.sum(weights))[:, None], systems)
    ancestors = np.asarray(jax.jit(resample)(seeds(systems), log_weights))
    return (ancestors.T[..., None] == np.arange(len(weights))).sum(axis=1)


@pytest.mark.parametrize("resample", [smc.multinomial, smc.systematic])
@pytest.mark.parametrize("count", [1, 2, 8, 100])
def test_offspring_are_proportional_to_weight(resample, count):
    shares = np.random.default_rng(count).dirichlet(np.full(count, 3))
    assert_mean(offspring(resample, shares, 5000), count * shares)


def test_multinomial_offspring_have_the_binomial_variance():
    shares = np.array([0.1, 0.2, 0.3, 0.4])
    deviations = offspring(smc.multinomial, shares, 5000) - 4 * shares
    assert_mean(deviations**2, 4 * shares * (1 - shares))


@given(weights)
def test_systematic_rounds_each_share_up_or_down(weights):
    expected = 7 * np.array(weights) / sum(weights)
    assert np.abs(offspring(smc.systematic, weights, 200) - expected).max() < 1 + 1e-5


@pytest.mark.parametrize("resample", [smc.multinomial, smc.systematic])
@given(weights)
def test_zero_weight_is_never_picked(resample, weights):
    counts = offspring(resample, weights, 200)
    assert (counts.sum(axis=1) == 7).all()
    assert not counts[:, np.array(weights) == 0].any()


def test_take_picks_each_systems_own_particles():
    rng = np.random.default_rng(0)
    values, ancestors = rng.integers(99, size=(2, 6, 3)), rng.integers(6, size=(6, 3))
    expected = np.take_along_axis(values, ancestors[None], axis=1)
    np.testing.assert_array_equal(smc.take({"x": values}, ancestors)["x"], expected)


@given(st.lists(st.floats(-1000, 1000, width=32), min_size=12, max_size=12))
def test_weights_match_scipy(logs):
    log_weights, log_sum = jax.jit(smc.normalise)(np.array(logs)[:, None])
    np.testing.assert_allclose(log_sum, special.logsumexp(logs), rtol=1e-5, atol=1e-5)
    size = jax.jit(smc.effective_sample_size)(log_weights)
    np.testing.assert_allclose(size, 1 / np.sum(special.softmax(logs) ** 2), rtol=1e-3)


@pytest.mark.parametrize("particles", [3, 20, 107])
def test_the_average_weighs_every_particle(particles):
    rng = np.random.default_rng(0)
    values, shares = rng.random((2, particles, 4)), rng.dirichlet(np.ones(particles), 4).T
    expected = (values * shares).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(jax.jit(smc.average)(values, shares), expected, rtol=1e-5)
