"""The log joint for scenes, against SciPy and a sum over every set."""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from metajax import metagen
from metajax.io.detectors import read_detections
from metajax.metagen.detectors import evidence, inference, persistence, scenes
from metajax.metagen.detectors.padding import flat
from metajax.metagen.detectors.scores import LEVELS

PRIORS, CATEGORIES = metagen.Priors(), [f"c{i}" for i in range(1, 8)]
SETS = np.array(list(itertools.product((0, 1), repeat=len(CATEGORIES))))
log_beta_binomial = jax.jit(scenes.log_beta_binomial)


@given(st.integers(1, 10**6), st.floats(0, 1), st.floats(-9, 6), st.floats(-14, 6))
def test_the_beta_binomial_holds_in_float32(frames, share, log_alpha, log_beta):
    hits, (alpha, beta) = round(frames * share), np.float32(np.exp([log_alpha, log_beta]))
    found = log_beta_binomial(*np.float32([hits, frames]), alpha, beta)
    expected = stats.betabinom.logpmf(hits, frames, float(alpha), float(beta))
    # Its largest terms are about this size, and each is rounded to 24 bits.
    largest = (min(frames, alpha + beta) + 3) * np.log(frames + alpha + beta + 4)
    assert found == pytest.approx(expected, abs=3e-5 + 1e-6 * float(largest))


@pytest.fixture(scope="module")
def case():
    data = metagen.simulate_detections(
        scenes=12, categories=CATEGORIES, detectors=2, coverage=0.7, objects=3.5, frames=(2, 30)
    )
    found = read_detections(data.detections, frames=data.frames)
    seen = evidence.gather(found, CATEGORIES, ["d1", "d2"])
    runs = evidence.runs_of(seen, PRIORS)
    tables = persistence.tabulate(seen, runs, np.ones(2, bool), np.ones((2, 7), bool), 8)
    packed = persistence.pack(*tables, seen, PRIORS)
    rng, mean = np.random.default_rng(0), persistence.prior_mean(PRIORS, 2, 8, 7)
    point = jax.tree.map(lambda x: x + rng.normal(0, 0.3, x.shape), mean)
    return data, packed, point


def by_enumeration(data, point):
    """The log likelihood and each scene's marginals, from the tables themselves."""
    size = 8 * np.tanh(point.size / 8)
    prior = special.log_softmax(SETS @ point.weight[:7] + size[np.minimum(SETS.sum(axis=1), 5)])
    terms = np.zeros((12, 7, 2))
    boxes = data.detections[data.detections["score"] >= 0.05]
    groups = {
        key: np.sort(x)[::-1]
        for key, x in boxes.groupby(["scene", "detector", "category"])["score"]
    }
    for (scene, detector), n in data.frames.groupby(["scene", "detector"]).size().items():
        for c, name in enumerate(CATEGORIES):
            own = scenes.Traits(*point.traits()[:, d := int(detector == "d2"), c])
            k = len(scores := groups.get((scene, detector, name), []))
            f, h = special.expit([own.chance_rate, own.hit_rate])
            mean, total = (
                np.array([f, f + (1 - f) * h]),
                np.array([500, np.exp(own.hit_concentration)]),
            )
            terms[scene, c] += stats.betabinom.logpmf(k, n, mean * total, (1 - mean) * total)
            if k:
                level = np.abs(LEVELS - special.logit(scores[(k - 1) // 20])).argmin()
                draws = min(k, 20) ** np.array([own.chance_independence, own.steady_independence])
                tilt = np.array([own.chance_tilt, own.steady_tilt])
                logits = point.shape[d] - LEVELS**2 / 12.5 + tilt[:, None] * LEVELS
                cdf = special.softmax(logits, axis=1).cumsum(axis=1) ** draws[:, None]
                terms[scene, c] += np.log(np.diff(cdf, prepend=0)[:, level])
    joint = prior + terms[..., 0] @ (1 - SETS.T) + terms[..., 1] @ SETS.T
    return special.logsumexp(joint, axis=1).sum(), special.softmax(joint, axis=1) @ SETS


def test_value_marginals_and_gradient_match_enumeration(case):
    data, packed, point = case
    earlier = persistence.no_earlier(2, 8)
    value, gradient, _, posterior = persistence.slope(flat(point), packed, earlier, PRIORS)
    log_prior = jax.jit(scenes.log_prior)

    def expected(point):
        return by_enumeration(data, point)[0] + float(log_prior(point, packed, PRIORS))

    assert value == pytest.approx(expected(point), abs=0.01)
    marginals = by_enumeration(data, point)[1]
    np.testing.assert_allclose(posterior.steady[0, :7, :12].T, marginals, atol=1e-3)
    rng = np.random.default_rng(1)
    for field in point._fields:
        zero = jax.tree.map(np.zeros_like, point)
        step = zero._replace(**{field: rng.normal(0, 0.01, getattr(point, field).shape)})
        ahead, behind = (jax.tree.map(move, point, step) for move in (np.add, np.subtract))
        change = (expected(ahead) - expected(behind)) / 2
        assert gradient @ flat(step) == pytest.approx(change, rel=0.01, abs=1e-4), field


def test_the_kernel_is_vmappable_and_lowers_for_accelerators(case):
    _, packed, point = case
    batched = jax.vmap(lambda x: persistence.slope(x, packed, persistence.no_earlier(2, 8), PRIORS))
    exported = jax.export.export(jax.jit(batched), platforms=["cuda", "tpu"])(
        np.stack([flat(point)] * 3)
    )
    assert exported.out_avals[0].shape == (3,)
    assert "f64" not in exported.mlir_module()
    assert "callback" not in exported.mlir_module()


@given(st.integers(0, 2**32 - 1))
def test_the_search_finds_the_mode_of_a_correlated_gaussian(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(30, 10)) * 10 ** rng.uniform(-1, 2, 10)
    precision, mode = root.T @ root, rng.normal(0, 3, 10)

    def evaluate(x):
        pull = precision @ (mode - x)
        return inference.Slope(-pull @ (mode - x) / 2, pull, np.diag(precision), 1, None)

    found = inference.find_mode(evaluate, np.zeros(10)).point
    assert (np.abs(found - mode) < 0.1 + 0.5 * np.diag(np.linalg.inv(precision)) ** 0.5).all()


@pytest.mark.parametrize("gradient", [1.0, np.nan])
def test_a_search_without_a_mode_gives_no_result(gradient):
    def evaluate(x):
        return inference.Slope(x.sum(), np.full(2, gradient), np.ones(2), 1, None)

    with pytest.raises(inference.NotConverged):
        inference.find_mode(evaluate, np.zeros(2))
