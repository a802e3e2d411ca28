import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from metajax.metagen import worlds
from tests.reference.brute_force import all_worlds
from tests.support import SIGMAS, SMALLEST_P


@jax.jit
def solve(log_ratio, size):
    weights = worlds.Weights(log_ratio[:, None, None], size[:, None, None])
    chain = worlds.posterior(weights)
    results = chain.log_total, worlds.marginals(chain)[0], worlds.most_probable(weights)
    return [x[..., 0, 0] for x in results]


def enumerate_weights(log_ratio, size):
    every = all_worlds(len(log_ratio))
    size = np.concatenate([size, np.full(len(log_ratio), -np.inf)])
    return every, every @ np.float64(log_ratio) + size[every.sum(axis=1)]


@pytest.mark.parametrize(("categories", "cap"), [(1, 1), (2, 2), (5, 5), (5, 2), (9, 9), (12, 8)])
@given(st.integers(0, 2**32), st.sampled_from([1, 10, 60, 1e4]), st.floats(-2, 2), st.booleans())
def test_matches_enumeration(categories, cap, seed, spread, shift, allow_empty):
    rng = np.random.default_rng(seed)
    log_ratio = np.float32(spread * (rng.normal(size=categories) + shift))
    size = np.float32(np.cumsum(rng.uniform(-6, 3, cap + 1)))
    size[0] = size[0] if allow_empty else -np.inf
    if cap < categories:  # inference refuses scenes with more sure categories than the cap
        log_ratio = np.minimum(log_ratio, 10)
    every, exact = enumerate_weights(log_ratio, size)

    log_total, presence, best = solve(log_ratio, size)
    rounding = 1e-4 + 3e-7 * np.abs(log_ratio).sum()
    np.testing.assert_allclose(log_total, special.logsumexp(exact), atol=rounding)
    np.testing.assert_allclose(presence, special.softmax(exact) @ every, atol=rounding)
    assert exact[(every == np.asarray(best)).all(axis=1)][0] > exact.max() - rounding


@pytest.mark.parametrize("categories", [4, 8])
def test_draws_follow_the_posterior(categories):
    rng, draws = np.random.default_rng(1), 100_000
    log_ratio = rng.normal(0, 0.4, categories)
    size = np.r_[-np.inf, rng.normal(0, 0.4, categories)]
    chain = worlds.posterior(
        worlds.Weights(*(jnp.array(x)[:, None, None] for x in (log_ratio, size)))
    )
    drawn = np.asarray(worlds.draw(chain, jnp.array(rng.random((categories, draws, 1)))))[..., 0]
    counts = np.bincount(2 ** np.arange(categories)[::-1] @ drawn, minlength=2**categories)
    expected = draws * special.softmax(enumerate_weights(log_ratio, size)[1])
    assert counts[0] == 0
    assert stats.chisquare(counts[1:], expected[1:]).pvalue > SMALLEST_P


def test_eighty_independent_categories_have_their_closed_form():
    log_ratio = np.random.default_rng(2).normal(0, 8, 80)
    log_total, presence, best = solve(log_ratio, -2.0 * np.arange(81))
    np.testing.assert_allclose(log_total, np.logaddexp(0, log_ratio - 2).sum(), rtol=1e-5)
    np.testing.assert_allclose(presence, special.expit(log_ratio - 2), atol=1e-5)
    np.testing.assert_array_equal(best, log_ratio > 2)


@given(st.integers(0, 2**32), st.sampled_from([1, 10, 60]))
def test_larger_worlds_can_share_the_last_factor(seed, spread):
    rng = np.random.default_rng(seed)
    log_ratio, factor = np.float32(spread * rng.normal(size=9)), np.float32(rng.uniform(-6, 6, 4))
    every, exact = enumerate_weights(log_ratio, factor[np.minimum(range(10), 3)])
    chances = special.softmax(exact)

    presence, sizes, best, drawn = solve_open_ended(log_ratio, np.append(factor, factor[-1]))
    np.testing.assert_allclose(presence[:, 0], chances @ every, atol=1e-4)
    np.testing.assert_allclose(
        sizes[:, 0], np.bincount(np.minimum(every.sum(1), 3), chances), atol=1e-4
    )
    assert exact[(every == np.asarray(best[:, 0])).all(axis=1)][0] > exact.max() - 1e-3
    np.testing.assert_allclose(drawn.mean(axis=1), chances @ every, atol=SIGMAS * 0.5 / 100)


@jax.jit
def solve_open_ended(log_ratio, size):
    weights = worlds.Weights(log_ratio[:, None, None], size[:, None, None], worlds.Larger.ALIKE)
    chain = worlds.posterior(weights)
    drawn = worlds.draw(chain, jax.random.uniform(jax.random.key(0), (9, 10_000, 1)))
    return [x[..., 0] for x in (*worlds.marginals(chain), worlds.most_probable(weights), drawn)]
