import jax
import numpy as np
import pytest

from metajax.numerics.convergence import r_hat


def chains(seed, draws=501):
    return np.random.default_rng(seed).normal(size=(4, draws, 3))


@pytest.mark.parametrize("decimals", [0, 8], ids=["ties", "distinct"])
def test_it_is_arvizs_statistic_in_numpy_and_under_jit(decimals):
    stats = pytest.importorskip("arviz_stats.base").array_stats
    draws = (chains(0) * np.array([1, 1, 2, 1])[:, None, None] + [0, 0.3, 5]).round(decimals)
    draws[0, :, 1] += 1
    expected = stats.rhat(draws, chain_axis=0, draw_axis=1, method="rank")
    np.testing.assert_allclose(r_hat(draws), expected, rtol=1e-10)
    np.testing.assert_allclose(jax.jit(r_hat)(draws), expected, rtol=1e-3)


def test_chains_that_differ_only_in_spread_fail():
    draws = chains(1, 2000)
    assert r_hat(draws).max() < 1.01
    draws[0] *= 3
    assert r_hat(draws).min() > 1.05


def test_draws_that_never_move_or_are_missing_do_not_pass():
    stuck, missing = np.arange(4.0)[:, None] * np.ones(100), chains(2)[..., 0]
    missing[0, 0] = np.nan
    assert not any(r_hat(x) < 1.1 for x in (stuck, 0 * stuck, missing))
