"""The study against the figures of Berke et al. (2020), and the default against its limit."""

import numpy as np
import pytest

from metajax import metagen
from tests.support import SIGMAS, assert_mean, infer_many, simulate_many


def test_the_papers_filter_gives_the_papers_figures():
    systems = 3000
    summary = metagen.study(method="paper", systems=systems).summary
    # Within a point, plus sampling error. A system's mean accuracy has a spread under 0.1.
    one_scene, all_scenes = (0.01 + SIGMAS * sd / np.sqrt(systems) for sd in (0.43, 0.1))
    for name, published in {
        "online_first": 0.766,
        "online_40": 0.849,
        "online_last": 0.854,
    }.items():
        assert summary["accuracy"][name] == pytest.approx(published, abs=one_scene)
    for name, published in {
        "retrospective": 0.856,
        "lesioned": 0.807,
        "thresholding": 0.803,
    }.items():
        assert summary["accuracy"][name] == pytest.approx(published, abs=all_scenes)
    assert summary["mse"]["false_alarm"][39] < 0.0018
    assert summary["mse"]["miss"][39] < 0.0033


@pytest.mark.parametrize(("method", "least"), [("smc", 0.920), ("em", 0.919)])
def test_the_whole_study_comes_near_the_oracle(method, least):
    summary = metagen.study(method=method).summary
    assert least <= summary["accuracy"]["retrospective"] < summary["accuracy"]["oracle"] < 0.926
    assert summary["mse"]["false_alarm"][39] < 0.0018 / 2
    assert summary["mse"]["miss"][39] < 0.0033 / 2


@pytest.mark.parametrize(
    ("frames", "categories"), [((5, 15), 5), pytest.param((2, 6), 9, marks=pytest.mark.slow)]
)
def test_probabilities_and_intervals_are_calibrated(frames, categories):
    model = metagen.paper_model(frames=frames)
    truth = simulate_many(model, 160, categories=categories)
    fit = infer_many(model, truth.detected, truth.frames, interval=0.9)
    assert (fit.status == metagen.Status.OK).all()
    for bounds, rate in [
        (fit.false_alarm_interval, truth.false_alarm),
        (fit.miss_interval, truth.miss),
    ]:
        assert_mean(((bounds[..., 0] <= rate) & (rate <= bounds[..., 1])).mean(axis=1), 0.9)
    bins = np.minimum(fit.presence * 10, 9).astype(int).ravel()
    gaps = np.bincount(bins, weights=np.ravel(fit.presence - truth.worlds))
    assert np.abs(gaps).sum() / bins.size < 0.005
