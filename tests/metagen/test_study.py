"""The study's sums on the device, against plain NumPy on the same simulated systems."""

from fractions import Fraction

import jax
import numpy as np
import pytest

from metajax import metagen
from metajax.metagen.simulation import simulate_systems
from metajax.numerics import random
from tests.reference import brute_force

SYSTEMS, SCENES, CATEGORIES, SEED = 100, 20, 4, 7


@pytest.fixture(scope="module")
def study():
    return metagen.study(systems=SYSTEMS, scenes=SCENES, categories=CATEGORIES, seed=SEED)


@pytest.fixture(scope="module")
def truth():
    keys = [jax.random.fold_in(jax.random.key(SEED), index) for index in range(SYSTEMS)]
    seed = random.branch(np.stack([random.key_words(key) for key in keys], axis=-1))[0]
    simulate = jax.jit(simulate_systems, static_argnums=(2, 3))
    truth = simulate(metagen.paper_model(), seed, SCENES, CATEGORIES)
    return jax.tree.map(lambda x: np.moveaxis(np.asarray(x), -1, 0), truth)


def right_at(threshold, truth):
    return ((truth.detected / truth.frames[..., None] >= threshold) == truth.worlds).all(axis=-1)


def test_baselines(study, truth):
    def accuracy_at(false_alarm, miss):
        systems = zip(false_alarm, miss, truth.detected, truth.frames, strict=True)
        best = [brute_force.world_posterior(*system).argmax(axis=1) for system in systems]
        return (brute_force.all_worlds(CATEGORIES)[best] == truth.worlds).all(axis=-1).mean()

    accuracy, prior_mean = study.summary["accuracy"], np.full_like(truth.miss, 1 / 6)
    assert accuracy["oracle"] == pytest.approx(accuracy_at(truth.false_alarm, truth.miss))
    # Equal rates tie some worlds exactly, and either may be picked.
    assert accuracy["lesioned"] == pytest.approx(accuracy_at(prior_mean, prior_mean), abs=0.004)
    assert accuracy["chance"] == pytest.approx(np.exp(2 * brute_force.log_world_prior(4)).sum())
    np.testing.assert_allclose(study.by_scene["thresholding"], right_at(0.5, truth).mean(axis=0))


def test_the_fitted_threshold_is_the_best_of_all(study, truth):
    shares = np.unique(truth.detected / truth.frames[..., None])
    best = max(right_at(share, truth).mean() for share in shares)
    assert study.summary["accuracy"]["fitted_thresholding"] == pytest.approx(best)
    assert right_at(study.summary["fitted_threshold"], truth).mean() == pytest.approx(best)


def test_noise_windows(study, truth):
    errors = np.abs(truth.worlds * truth.frames[..., None] - truth.detected).sum(axis=-1)
    noise = np.vectorize(Fraction)(
        errors.astype(object), (CATEGORIES * truth.frames).astype(object)
    )
    for row in study.by_noise.itertuples():
        distance = noise - Fraction(round(100 * row.noise), 100)
        inside = (distance >= Fraction(-1, 20)) & (distance < Fraction(1, 20))
        assert row.scenes == inside.sum()
        assert row.thresholding == pytest.approx(right_at(0.5, truth)[inside].mean())


def test_the_example_is_the_system_most_like_the_papers(study, truth):
    chosen = np.abs(np.sort(truth.false_alarm)[:, -2:] - 0.5).sum(axis=1).argmin()
    np.testing.assert_array_equal(study.example["present"], truth.worlds[chosen].ravel())


def test_the_paper_is_quoted_only_for_its_own_setting(study):
    assert study.comparison["paper"].isna().all()
