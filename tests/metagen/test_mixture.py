"""The quadrature against enumeration of all sets, and against the chain for many categories."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from metajax import metagen
from metajax.metagen import parts, worlds
from tests.reference.brute_force import all_worlds
from tests.support import SMALLEST_P, seeds


def weigh(model, log_ratio):
    present = jnp.asarray(log_ratio)[:, None, None]
    return parts.join(model.world.weights((), len(log_ratio)), 0 * present, present)[0]


@jax.jit
def solve(model, log_ratio):
    weights = weigh(model, log_ratio)
    posterior, best = weights.posterior(), weights.most_probable()
    results = posterior.log_total, posterior.presence(), best, posterior.capped(best)
    return jax.tree.map(lambda x: x[..., 0, 0], results)


def log_prior_by_size(categories, mean, allow_empty):
    sizes = np.arange(categories + 1)
    poisson = np.where(allow_empty | (sizes > 0), stats.poisson(mean).logpmf(sizes), -np.inf)
    return special.log_softmax(poisson) - [math.log(math.comb(categories, k)) for k in sizes]


@pytest.mark.parametrize(
    ("categories", "allow_empty"), [(1, False), (2, True), (5, False), (14, False)]
)
@given(
    st.integers(0, 2**32),
    st.sampled_from([0, 1, 10, 60, 1e4]),
    st.floats(-2, 2),
    st.sampled_from([0.01, 1, 4, 1000]),
)
def test_matches_enumeration(categories, allow_empty, seed, spread, shift, mean):
    log_ratio = np.float32(spread * (np.random.default_rng(seed).normal(size=categories) + shift))
    every = all_worlds(categories)
    exact = every @ np.float64(log_ratio)
    exact += log_prior_by_size(categories, mean, allow_empty)[every.sum(axis=1)]

    model = metagen.paper_model(mean_objects=mean, allow_empty=allow_empty)
    log_total, presence, best, _ = solve(model, log_ratio)
    rounding = 1e-4 + 3e-7 * np.abs(log_ratio).sum()
    np.testing.assert_allclose(log_total, special.logsumexp(exact), atol=rounding)
    np.testing.assert_allclose(presence, special.softmax(exact) @ every, atol=rounding)
    assert exact[(every == np.asarray(best)).all(axis=1)][0] > exact.max() - rounding


@jax.jit
def by_the_chain(log_ratio, size):
    weights = worlds.Weights(log_ratio[:, None, None], size[:, None, None])
    return weights.posterior().presence()[:, 0, 0], weights.most_probable()[:, 0, 0]


@pytest.mark.parametrize("categories", [27, 83])
@given(st.integers(0, 2**32), st.integers(0, 27), st.floats(0.5, 12), st.sampled_from([1, 8, 30]))
def test_under_a_cap_it_is_right_or_says_that_it_is_capped(categories, seed, held, evidence, mean):
    signs = np.where(np.arange(categories) < held, 1, -1)
    log_ratio = np.float32(evidence * signs + np.random.default_rng(seed).normal(size=categories))
    model = metagen.paper_model(mean_objects=mean, size_cap=24)
    _, presence, best, capped = solve(model, log_ratio)
    expected = by_the_chain(log_ratio, log_prior_by_size(categories, mean, False))
    if capped:
        assert max(expected[0].sum(), expected[1].sum()) > 12
    else:
        np.testing.assert_allclose(presence, expected[0], atol=2e-4)
        np.testing.assert_array_equal(best, expected[1])


@pytest.mark.parametrize("categories", [27, 200])
def test_a_scene_in_which_nothing_looks_present_is_not_capped(categories):
    *_, capped = solve(metagen.paper_model(size_cap=10), np.full(categories, -100, np.float32))
    assert not capped


def assert_follows(drawn, log_weights):
    drawn = np.asarray(drawn).reshape(len(drawn), -1)
    counts = np.bincount(2 ** np.arange(len(drawn))[::-1] @ drawn, minlength=len(log_weights))
    possible = np.isfinite(log_weights) & (special.softmax(log_weights) > 1e-9)
    assert not counts[~possible].any()
    expected = counts.sum() * special.softmax(log_weights[possible])
    assert stats.chisquare(counts[possible], expected).pvalue > SMALLEST_P


@pytest.mark.parametrize(("shift", "allow_empty"), [(0, False), (0, True), (-200, False)])
def test_draws_follow_the_posterior_and_the_prior(shift, allow_empty):
    log_ratio, every = np.random.default_rng(1).normal(shift, 0.6, 4), all_worlds(4)
    log_prior = log_prior_by_size(4, 1.5, allow_empty)[every.sum(axis=1)]
    model = metagen.paper_model(mean_objects=1.5, allow_empty=allow_empty)

    @jax.jit
    def draw(seed):
        posterior = weigh(model, log_ratio).posterior()
        return posterior.draw(seed, (1000,)), model.draw_world(seed, None, 4, (1000,))

    from_posterior, from_prior = draw(seeds(200))
    assert_follows(from_posterior, log_prior + every @ log_ratio)
    assert_follows(from_prior, log_prior)
