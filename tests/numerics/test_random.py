import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from metajax.numerics import random
from tests.support import SIGMAS, SMALLEST_P, seeds


@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0, 0), (0, 0), (0x9D1C5EC6, 0x8BD50731)),
        ((0xFFFFFFFF,) * 2, (0xFFFFFFFF,) * 2, (0xFD36D048, 0x2D17272C)),
        ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xBA3E4725, 0xF27D669E)),
    ],
)
def test_threefry_gives_the_known_answers_of_random123(counter, key, expected):
    words = random.threefry(np.array(key, np.uint32), *np.array(counter, np.uint32))
    assert tuple(map(int, words)) == expected


def test_uniforms_are_uniform_and_uncorrelated():
    first, second = np.asarray(random.uniform_pair(seeds(300), (300,)))
    after_split = np.asarray(random.uniform(random.split(seeds(300))[0], (300,)))
    assert stats.kstest(first.ravel(), "uniform").pvalue > SMALLEST_P
    for other in (second, after_split, np.roll(first, 1, 0), np.roll(first, 1, 1)):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < SIGMAS / 300


@pytest.mark.parametrize("shape", [(2, 10), (0.5, 0.5), (0.2, 30), (4e4, 3e5), (3e6, 2e7)])
def test_beta_draws_match_scipy(shape):
    draws = random.beta(seeds(100), *(jnp.full((200, 100), x, float) for x in shape))
    assert stats.kstest(np.ravel(draws), stats.beta(*shape).cdf).pvalue > SMALLEST_P


@pytest.mark.parametrize(
    ("trials", "most", "chance"),
    [(15, None, 0.2), (5, 15, 0.93), (40, 10_000, 0.5), (10_000, 10_000, 0.03)],
)
def test_binomial_draws_match_scipy(trials, most, chance):
    shape = (200, 100)
    draws = random.binomial(
        seeds(100), jnp.full(shape, 1.0 * trials), jnp.full(shape, chance), most
    )
    draws, exact = np.ravel(draws), stats.binom(trials, chance)
    spread = exact.cdf(draws - 1) + np.random.default_rng(0).random(draws.size) * exact.pmf(draws)
    assert stats.kstest(spread, "uniform").pvalue > SMALLEST_P


def test_erf_inv_matches_scipy():
    x = np.float32(np.r_[np.linspace(-0.999, 0.999, 999), 1 - 2.0 ** -np.arange(8, 24)])
    np.testing.assert_allclose(random.erf_inv(x), special.erfinv(np.float64(x)), rtol=1e-6)


def test_branches_of_neighbouring_keys_are_distinct_and_their_draws_uncorrelated():
    roots = jax.vmap(lambda i: random.key_words(jax.random.key(i)), out_axes=-1)(np.arange(50))
    children = random.branch(roots, 40)
    grandchildren = np.moveaxis(jax.vmap(lambda x: random.branch(x, 40))(children), 2, 0)
    every = np.hstack([roots, *children, grandchildren.reshape(2, -1)])
    assert np.unique(every, axis=1).shape == every.shape
    draws = np.asarray(random.uniform(jnp.asarray(grandchildren), ()))
    assert stats.kstest(draws.ravel(), "uniform").pvalue > SMALLEST_P
    for other in (
        *(np.roll(draws, 1, axis) for axis in range(3)),
        np.roll(draws.swapaxes(0, 1), 1, 0),
    ):
        assert abs(np.corrcoef(draws.ravel(), other.ravel())[0, 1]) < SIGMAS / draws.size**0.5


def test_a_lattice_pair_fills_the_square_evenly():
    first, second = map(np.ravel, random.lattice_pair(seeds(1000), (1000,)))
    for side in (1, 0.01):  # the whole square, and a strip along each edge
        for x, y in ((first, second), (second, first)):
            counts = np.histogram2d(x, y, 20, [(0, side), (0, 1)])[0]
            assert stats.chisquare(counts.ravel()).pvalue > SMALLEST_P
