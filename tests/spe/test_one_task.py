"""One rated task a block, and beliefs that carry over (Katyal et al. 2025)."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metajax import plots, spe
from metajax.spe.comparison import PooledFit
from tests.support import SIGMAS, assert_mean

MODEL = "ratings+asymmetric+carry"
VALUES = {
    "confidence_asymmetry": -0.5,
    "feedback_asymmetry": 0.6,
    "carry_variance": 0.005,
    "rating_precision": 80,
}
ORDER = np.array([1, 2, 2, 1, 1, 2])
BLOCK, TRIAL = np.indices((6, 20)).reshape(2, -1)
DESIGN = pd.DataFrame(
    {"subject": 1, "block": BLOCK, "task": ORDER[BLOCK], "feedback": (BLOCK % 2) * (TRIAL < 8)}
)


@pytest.fixture(scope="module")
def rated():
    options = {"model": MODEL, "values": VALUES, "record_confidence": True}
    return spe.simulate(DESIGN, n_subjects=24, **options).trials


def test_beliefs_and_ratings_follow_the_equations(rated):
    own, means, expected = rated[rated["subject"] == "1"], {1: 2 / 3, 2: 2 / 3}, []
    for (_, task), trials in own.groupby(["block", "task"]):
        strength = means[task] * (1 - means[task]) / 0.005 - 1
        evidence = trials["confidence"].fillna(trials["correct"])
        half = np.where(trials["feedback"], 0.3, -0.25)
        alpha = means[task] * strength + ((1 + half) * evidence).sum()
        beta = (1 - means[task]) * strength + ((1 - half) * (1 - evidence)).sum()
        means[task] = mean = alpha / (alpha + beta)
        expected.append(stats.beta.logpdf(trials["rating"].iloc[0], 80 * mean, 80 * (1 - mean)))
    result = spe.predict(own, model=MODEL, values=VALUES)
    np.testing.assert_allclose(result.blocks["log_likelihood"], expected, atol=1e-5)
    assert "chosen_task" not in rated
    for blocks in (result.blocks, result.blocks[::-1]):  # a formula's conditions reorder them
        first_task = plots.ratings(result._replace(blocks=blocks)).axes[1].lines[0]
        assert list(first_task.get_xdata()) == [1, 4, 5]


def test_sampled_runs_carry_their_own_means():
    data = spe.load(DESIGN.assign(feedback=1), values={"accuracy": 0.9})
    blocks, model = jax.tree.map(lambda x: x[0], data.groups[0].blocks), spe.model("carry")
    values = {"carry_variance": 0.001}
    runs = spe.sample_beliefs(jax.random.key(0), model, values, blocks, runs=2000).mean()
    expected = spe.predict_blocks(model, values, blocks).beliefs.mean()
    assert_mean(np.moveaxis(runs, -1, 0), expected, bias=1e-3)
    assert expected[0, 4] > expected[0, 3] > expected[0, 2] == pytest.approx(expected[0, 0])


def test_a_lone_rating_is_of_its_blocks_task_under_any_name(rated):
    expected = spe.load(rated).experiment.blocks
    assert (expected["rating_task1"].notna() == (np.tile(ORDER, 24) == 1)).all()
    for roles in (["rating_task1"], ["rating_task1", "rating_task2"]):
        table = rated.assign(**dict.fromkeys(roles, rated["rating"])).drop(columns="rating")
        pd.testing.assert_frame_equal(spe.load(table).experiment.blocks, expected)
    interleaved = rated.assign(task=rated.index % 2 + 1)
    assert spe.load(interleaved).experiment.report["ignored_columns"] == ["rating"]
    with pytest.raises(ValueError, match="'rating': expected a block of one task"):
        spe.load(interleaved.where(rated["block"] == 1, rated))


def test_no_feedback_must_be_said(rated):
    with pytest.raises(ValueError, match="--no-feedback"):
        spe.load(rated.drop(columns="feedback"))
    with pytest.raises(ValueError, match="as --no-feedback says"):
        spe.load(rated, no_feedback=True)
    data = spe.load(rated.drop(columns="feedback"), no_feedback=True)
    assert "feedback_asymmetry" not in data.free(spe.model(MODEL))


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        ({"block": lambda t: np.array(list("_fedcba"))[t["block"]]}, {}, "number the blocks"),
        ({"drug": lambda t: t["block"] == 4}, {"formula": "drug"}, "must not take turns"),
        ({}, {"formula": "feedback"}, "one value for a whole block"),
    ],
)
def test_an_unclear_order_or_condition_is_refused(rated, change, options, cause):
    with pytest.raises(ValueError, match=cause):
        spe.fit(rated.assign(**change), model=MODEL, hierarchical=True, **options)


def test_a_subjects_conditions_share_the_unit_of_k_conf():
    levels = DESIGN.assign(dot_difference=np.where(BLOCK < 3, 15, 45), easy=BLOCK >= 3)
    data = spe.load(levels, values={"accuracy": 0.8}, by=["easy"])
    assert data.groups[0].blocks.mean_level.tolist() == [30, 30]
    k_ch = stats.norm.ppf(0.8) / np.array([15, 45])
    np.testing.assert_allclose(data.experiment.subjects["k_ch"], k_ch, rtol=1e-5)


def test_a_parameter_at_its_bound_is_named():
    model = spe.model("prior")
    point = np.where(np.array(model.names) == "prior_mean", 0, 0.5)
    point[model.names.index("temperature")] = 1  # which is not free
    reached = PooledFit(point, 0, model.free, 0).bounds_reached(model)
    assert reached == {"prior_mean": "at_lower_bound"}


@pytest.mark.slow
def test_a_pooled_fit_recovers_the_parameters_and_a_comparison_the_model(rated):
    group = spe.fit(rated, model=MODEL, pooled=True).group.set_index("parameter")
    error = (group["high"] - group["low"]) / 3.92
    assert ((group["estimate"] - pd.Series(VALUES)).abs() < SIGMAS * error).all()
    assert (error < 0.5 * group["estimate"].abs()).all()
    result = spe.compare(rated, models=["ratings+asymmetric", MODEL])
    assert result.summary["best_held_out"] == "asymmetric+ratings+carry"


@pytest.mark.slow
def test_a_formula_over_sessions_and_a_trait():
    people = pd.DataFrame({"subject": range(24), "anxiety": np.linspace(-1, 1, 24)})
    trait, parts = people["anxiety"] / people["anxiety"].std(), []
    for seed, (drug, shift) in enumerate({"off": -0.2, "on": 0.2}.items()):
        truth = people.assign(**{**VALUES, "confidence_asymmetry": shift - 0.3 * trait})
        made = spe.simulate(DESIGN, truth, model=MODEL, record_confidence=True, seed=seed)
        parts.append(made.trials.assign(drug=drug))
    fit = spe.fit(
        pd.concat(parts), people, model=MODEL, hierarchical=True, formula="drug * anxiety"
    )
    found = fit.effects.query("parameter == 'confidence_asymmetry'").set_index("term")
    expected = pd.Series({"intercept": 0, "drug": 0.4, "anxiety": -0.3, "drug:anxiety": 0})
    assert ((found["mean"] - expected).abs() < SIGMAS * found["sd"]).all()
    assert found["low"]["drug"] > 0 > found["high"]["anxiety"]
    assert (len(fit.subjects), fit.summary["subjects"]) == (48, 24)
