"""The engines against enumeration of every sequence of worlds, on problems small enough for it."""

import jax
import numpy as np
import pytest

from metajax import metagen
from tests.reference import brute_force
from tests.support import assert_mean, infer_many

MODEL = metagen.paper_model()
DETECTED = np.array([[3, 1, 0], [2, 2, 1], [0, 4, 2], [1, 1, 3]])
FRAMES = np.array([4, 3, 5, 4])


def repeat(detected, frames, runs, **options):
    return infer_many(MODEL, np.tile(detected, (runs, 1, 1)), np.tile(frames, (runs, 1)), **options)


@pytest.mark.parametrize("method", ["smc", "paper"])
def test_filters_find_the_posterior_and_the_evidence(method):
    exact = brute_force.Posterior(DETECTED, FRAMES)
    fit = repeat(DETECTED, FRAMES, 4000, method=method)
    # For any number of particles, the evidence is unbiased, and so is a mean weighted by it.
    ratio = np.exp(fit.log_evidence - exact.log_evidence)[:, None]
    series = 1e-3  # the error of smc's Stirling series, over these scenes
    assert_mean(ratio, 1, bias=series)
    for estimate, expected in [
        (fit.false_alarm, exact.mean("false_alarm")),
        (fit.miss, exact.mean("miss")),
        (fit.online.presence[:, -1], exact.last_presence()),
    ]:
        assert_mean(ratio * (estimate - expected), 0, bias=series / 10)


def test_smc_keeps_up_with_scenes_that_are_far_more_informative_than_the_prior():
    """Particles that held rates drawn from the prior would all but miss this posterior."""
    detected = np.array([[8000, 1500], [900, 7100], [8100, 6900]])
    frames = np.full(3, 10_000)
    exact = brute_force.Posterior(detected, frames)
    fit = repeat(detected, frames, 8)
    np.testing.assert_allclose(fit.log_evidence, exact.log_evidence, rtol=1e-6)
    np.testing.assert_allclose(fit.miss.mean(axis=0), exact.mean("miss"), atol=1e-5)


@pytest.mark.parametrize("method", ["smc", "em"])
def test_retrospective_results_are_exact_at_the_final_rates(method):
    fit = metagen.infer(jax.random.key(0), MODEL, DETECTED, FRAMES, method)
    exact = brute_force.world_posterior(fit.false_alarm, fit.miss, DETECTED, FRAMES)
    every = brute_force.all_worlds(3)
    np.testing.assert_allclose(fit.presence, exact @ every, atol=1e-5)
    best = every[exact.argmax(axis=1)]
    np.testing.assert_array_equal(fit.worlds, best)
    np.testing.assert_array_equal(fit.false_detections, ~best * DETECTED)
    np.testing.assert_array_equal(fit.missed_detections, best * (FRAMES[:, None] - DETECTED))


def test_em_is_one_pass_of_expected_counts():
    false_alarm, miss = np.tile([[2.0], [10.0]], (2, 1, 3))
    for detected, frames in zip(DETECTED, FRAMES, strict=True):
        rates = (counts[0] / counts.sum(axis=0) for counts in (false_alarm, miss))
        posterior = brute_force.world_posterior(*rates, detected[None], frames[None])[0]
        presence = posterior @ brute_force.all_worlds(3)
        false_alarm += (1 - presence) * [detected, frames - detected]
        miss += presence * [frames - detected, detected]
    fit = metagen.infer(jax.random.key(0), MODEL, DETECTED, FRAMES, "em")
    np.testing.assert_allclose(fit.false_alarm, false_alarm[0] / false_alarm.sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(fit.miss, miss[0] / miss.sum(axis=0), rtol=1e-5)


def test_intervals_cut_off_the_exact_tails():
    exact = brute_force.Posterior(DETECTED, FRAMES)
    fit = repeat(DETECTED, FRAMES, 60, method="em", interval=0.9)
    for rate, bounds in {
        "false_alarm": fit.false_alarm_interval,
        "miss": fit.miss_interval,
    }.items():
        tails = [[exact.cdf(rate, bound) for bound in run.T] for run in bounds]
        # An interpolated quantile of n draws lies about 1/n inside its target.
        assert_mean(tails, [[0.05], [0.95]], bias=2 / 768)
