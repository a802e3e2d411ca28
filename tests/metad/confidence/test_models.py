"""The nine models' probabilities, against integrals written from their stories."""

import itertools

import jax
import numpy as np
import numpyro
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpyro import distributions, infer
from scipy.integrate import quad
from scipy.special import ndtr

from metajax.metad import confidence, likelihood
from metajax.metad.confidence import MODELS, Parameters, log_probabilities
from tests.support import assert_mean, keys

pytestmark = pytest.mark.usefixtures("float64")
USUAL = Parameters(
    np.array([0.6, 2.2]),
    0.15,
    -np.array([0.3, 0.9, 1.7]),
    np.array([0.5, 1.1, 2]),
    0.7,
    0.35,
    0.5,
    0.8,
)
EXTREME = USUAL._replace(d=np.array([0.0, 8.0]), c=-0.1, sigma=0.02, w=0.9, b=4.0, m=0.1)


def above(model, p, d, mean, c, t):
    """P(x > c, confidence > t), for evidence x around `mean`."""
    confident = {
        "SDT": lambda x: x > t,
        "IG": lambda x: ndtr(p.m * mean - t),
        "ITGc": lambda x: ndtr(p.m * mean - t) / ndtr(p.m * mean - c),
        "ITGcm": lambda x: ndtr(p.m * mean - t) / ndtr(p.m * (mean - c)),
        "GN": lambda x: ndtr((x - t) / p.sigma),
        "PDA": lambda x: ndtr((x + p.b * mean - t) / np.sqrt(p.b)),
        "WEV": lambda x: ndtr(((1 - p.w) * x + p.w * d - t) / p.sigma),
        # The chosen channel is half the difference plus half the sum, which is Normal(d / 2, 1).
        "RCE": lambda x: ndtr(x + d / 2 - 2 * t),
        "logN": lambda x: ndtr(np.log((x - c) / (t - c)) / p.sigma + p.sigma / 2),
    }[model]
    integral = quad(
        lambda x: np.exp(-((x - mean) ** 2) / 2) * confident(x), c, 15, points=[t], epsabs=1e-13
    )
    return integral[0] / np.sqrt(2 * np.pi)


@pytest.mark.parametrize("p", [USUAL, EXTREME, USUAL._replace(sigma=2.5)])
@pytest.mark.parametrize("model", MODELS)
def test_probabilities_follow_the_models_stories(model, p):
    expected = []
    for d, s, (r, criteria) in itertools.product(
        p.d, (-1, 1), ((-1, -p.theta_minus), (1, p.theta_plus))
    ):
        mean, c = r * s * d / 2, r * p.c
        tails = [ndtr(mean - c), *(above(model, p, d, mean, c, t) for t in criteria), 0]
        expected.append(-np.diff(tails))
    found = np.exp(log_probabilities(model, p))
    np.testing.assert_allclose(found.ravel(), np.ravel(expected), rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_probabilities_are_statconfrs(model, data):
    cells = pd.read_csv(data / "confidence/cell_probabilities.csv").query("model == @model")
    found = np.exp(log_probabilities(model, USUAL)).ravel()
    np.testing.assert_allclose(found, cells["probability"], atol=1e-9)


@given(
    model=st.sampled_from(MODELS),
    d=st.floats(0, 10),
    c=st.floats(-2, 2),
    steps=st.lists(st.floats(0, 3), min_size=6, max_size=6),
    own=st.floats(0, 0.99),
)
def test_rows_add_to_one_and_mirror(model, d, c, steps, own):
    low, high = np.reshape(steps, (2, 3)).cumsum(axis=1) + abs(c)
    p = Parameters(np.array([d / 2, d]), c, -low, high, 3 * own, own, 3 * own, own)
    cells = np.exp(log_probabilities(model, p))
    mirror = np.exp(log_probabilities(model, p._replace(c=-c, theta_minus=-high, theta_plus=low)))
    np.testing.assert_allclose(cells.sum(axis=(2, 3)), 1, atol=1e-9)
    np.testing.assert_allclose(cells, mirror[:, ::-1, ::-1], atol=1e-9)


def test_itgcm_is_the_model_of_meta_d():
    cells, boundary = np.exp(log_probabilities("ITGcm", USUAL))[1], USUAL.m * USUAL.c
    offsets = np.stack([boundary - USUAL.theta_minus, USUAL.theta_plus - boundary])
    expected = jax.jit(likelihood.rating_probabilities)(USUAL.m * USUAL.d[1], boundary, offsets)
    np.testing.assert_allclose(cells / cells.sum(axis=2, keepdims=True), expected)


@pytest.mark.parametrize("model", ["WEV", "logN"])
def test_handwritten_slopes_are_right(model):
    counts = np.arange(32.0).reshape(2, 2, 2, 4)
    gradient = jax.jit(jax.grad(lambda p: confidence.log_likelihood(model, p, counts)))
    assert np.isfinite(np.hstack(gradient(USUAL._replace(sigma=0.0)))).all()
    slopes = gradient(USUAL)
    for index, name in enumerate(USUAL._fields):
        direction = 1 + np.arange(np.size(USUAL[index])).reshape(np.shape(USUAL[index]))
        moved = (USUAL[index] + step * direction for step in (1e-6, -1e-6))
        up, down = (
            np.sum(counts * np.asarray(log_probabilities(model, USUAL._replace(**{name: x}))))
            for x in (x if x.ndim else float(x) for x in map(np.asarray, moved))
        )
        expected = pytest.approx((up - down) / 2e-6, rel=1e-5, abs=1e-5)
        assert np.sum(np.asarray(slopes[index]) * direction) == expected


@pytest.mark.slow
def test_samples_have_the_models_means():
    trials = np.array([[30, 50], [70, 90]])
    draws = jax.jit(jax.vmap(lambda key: confidence.sample_counts(key, "IG", USUAL, trials)))(
        keys(4000)
    )
    expected = np.exp(log_probabilities("IG", USUAL)) * trials[..., None, None]
    assert_mean(draws, expected)


@pytest.mark.slow
def test_numpyro_finds_a_parameter():
    counts = 2000 * np.exp(log_probabilities("logN", USUAL))

    def model():
        sigma = numpyro.sample("sigma", distributions.LogNormal(0, 1))
        numpyro.factor(
            "all", confidence.log_likelihood("logN", USUAL._replace(sigma=sigma), counts)
        )

    chain = infer.MCMC(infer.NUTS(model), num_warmup=200, num_samples=400, progress_bar=False)
    chain.run(jax.random.key(0))
    draws = chain.get_samples()["sigma"]
    assert abs(draws.mean() - USUAL.sigma) < draws.std() < 0.05


def test_parameters_outside_a_model_give_nan_or_an_error():
    assert np.isnan(log_probabilities("SDT", USUAL._replace(c=0.6))).all()
    assert np.isnan(log_probabilities("WEV", USUAL._replace(w=1.5))).all()
    with pytest.raises(ValueError, match="PDA needs the parameter b"):
        log_probabilities("PDA", USUAL._replace(b=None))
    with pytest.raises(ValueError, match="CAS is logN"):
        log_probabilities("CAS", USUAL)
