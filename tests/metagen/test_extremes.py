"""Float32 at the edges, against float64 and against the truth."""

import jax
import numpy as np
import pytest

from metajax import metagen
from tests.support import METHODS, assert_mean, assert_same, infer_many, simulate_many

MODEL = metagen.paper_model()


def errors(truth, method, **options):
    """Each system's share of wrong scenes, and its rates' absolute error."""
    fit = infer_many(
        MODEL, np.asarray(truth.detected), np.asarray(truth.frames), method=method, **options
    )
    assert (fit.status == metagen.Status.OK).all()
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(fit))
    wrong = (fit.worlds != truth.worlds).any(axis=-1).mean(axis=-1)
    off = np.abs(fit.false_alarm - truth.false_alarm) + np.abs(fit.miss - truth.miss)
    return np.stack([wrong, off.mean(axis=-1) / 2], axis=-1), fit.miss.dtype


def compare_precisions(truth, method, **options):
    truth = jax.device_get(truth)
    single, single_type = errors(truth, method, **options)
    with jax.enable_x64():
        double, double_type = errors(truth, method, **options)
    assert (single_type, double_type) == (np.float32, np.float64)
    assert_mean(single - double, 0, bias=1e-4)
    return single.mean(axis=0)


@pytest.mark.parametrize("method", METHODS)
def test_ten_thousand_frames(method):
    truth = simulate_many(metagen.paper_model(frames=(10_000, 10_000)), 64, scenes=30)
    compare_precisions(truth, method)


@pytest.mark.parametrize("method", ["smc", "em"])
@pytest.mark.parametrize(
    "detector",
    [{"frames": (10_000, 10_000)}, {"frames": (100, 100), "false_alarm": (1, 200), "miss": (5, 5)}],
)
def test_a_very_informative_first_scene_does_not_swap_present_and_absent(detector, method):
    truth = simulate_many(metagen.paper_model(**detector), 1024)
    wrong, off = errors(truth, method)[0].T
    assert wrong.max() < 0.7
    assert wrong.mean() < 0.002
    assert off.mean() < 0.006


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_hundred_thousand_scenes(method):
    truth = simulate_many(MODEL, 4, scenes=100_000, categories=2)
    _, off = compare_precisions(truth, method, particles=30 if method == "paper" else None)
    assert off < (0.02 if method == "paper" else 0.002)


@pytest.mark.parametrize("method", METHODS)
def test_one_category_and_one_scene(method):
    wrong, _ = compare_precisions(simulate_many(MODEL, 64, scenes=1, categories=1), method)
    assert wrong == 0  # no scene is empty


@pytest.mark.parametrize("method", METHODS)
def test_a_category_never_seen_and_one_always_seen(method):
    frames = np.full(2000, 1000)
    detected = np.stack([0 * frames, frames], axis=1)
    fit = metagen.infer(jax.random.key(0), MODEL, detected, frames, method)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(fit))
    assert (fit.worlds == np.array([[False, True]])).all()
    assert fit.false_alarm[0] < 1e-4
    assert fit.miss[1] < 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_padding_changes_nothing(method):
    truth = metagen.simulate(jax.random.key(0), MODEL, scenes=12)
    places = [0, 0, 5, 12]
    padded = [np.insert(np.asarray(x), places, 0, axis=0) for x in (truth.detected, truth.frames)]
    real, level = padded[1] > 0, 0.9 if method == "em" else None
    plain = metagen.infer(
        jax.random.key(1), MODEL, truth.detected, truth.frames, method, interval=level
    )
    fit = metagen.infer(jax.random.key(1), MODEL, *padded, method, interval=level)
    assert_same(plain, jax.tree.map(lambda x: x[real] if x.shape[:1] == real.shape else x, fit))
    assert not fit.presence[~real].any()
    assert not fit.worlds[~real].any()


def test_eighty_categories_come_as_near_the_oracle_as_five():
    accuracy = metagen.study(systems=48, categories=80, scenes=300).summary["accuracy"]
    assert accuracy["oracle"] - 0.04 < accuracy["retrospective"] < accuracy["oracle"] + 0.005
    assert accuracy["retrospective"] > accuracy["fitted_thresholding"] + 0.2
