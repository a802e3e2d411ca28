import jax
import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from metajax import spe
from tests.support import SIGMAS

DROP = 1.92073


def brute_force(trials):
    """Every subject's log-likelihood on a fine grid."""
    grid = np.geomspace(0.0001, 0.028, 1500)
    blocks = spe.load(trials).groups[0].blocks
    with jax.enable_x64():
        each = jax.vmap(spe.log_likelihood, (None, None, 0))
        heights = jax.lax.map(lambda k_conf: each(spe.model(), {"k_conf": k_conf}, blocks), grid)
    return grid, np.asarray(heights).T


@pytest.mark.parametrize("repeats", [1, 200])
def test_k_conf_is_the_global_maximum_with_its_likelihood_interval(trials, repeats):
    if repeats > 1:  # blocks of thousands of trials, whose curves have sharp bends
        few = trials[(trials["subject"] < "3") & trials["block"].isin([2, 3, 4, 5])]
        trials = few.loc[few.index.repeat(repeats)].drop(columns="trial")
    fitted, (grid, heights) = spe.fit(trials).subjects, brute_force(trials)
    np.testing.assert_array_less(heights.max(axis=1) - 1e-3, fitted["log_likelihood"])
    inside = np.where(heights > heights.max(axis=1, keepdims=True) - DROP, grid, np.nan)
    np.testing.assert_allclose(
        fitted["k_conf_low"], np.nanmin(inside, axis=1), rtol=0.01, atol=1e-5
    )
    np.testing.assert_allclose(fitted["k_conf_high"], np.nanmax(inside, axis=1), rtol=0.01)
    assert (
        fitted["status"].str.contains("at_lower_bound")
        == (heights[:, 0] > heights.max(axis=1) - 2e-4)
    ).all()
    spans = np.isfinite(inside[:, [0, -1]]).all(axis=1)
    assert (fitted["status"].str.contains("unidentified") == spans).all()


def test_the_stimulus_scale_changes_only_the_units(trials):
    usual = spe.fit(trials).subjects
    scaled = spe.fit(trials.assign(dot_difference=trials["dot_difference"] / 1000)).subjects
    np.testing.assert_allclose(scaled["k_conf"], 1000 * usual["k_conf"], rtol=2e-3)
    np.testing.assert_allclose(scaled["log_likelihood"], usual["log_likelihood"], atol=1e-4)


def test_several_parameters_against_scipy():
    name, values = "feedback+temperature", {"feedback_bias": 0.6, "temperature": 1.4}
    trials = spe.simulate(
        n_subjects=1, blocks=180, model=name, values=values, record_confidence=True
    ).trials
    model, blocks = spe.model(name), jax.tree.map(lambda x: x[0], spe.load(trials).groups[0].blocks)

    def loss(bias, temperature):
        with jax.enable_x64():
            return -float(
                spe.log_likelihood(
                    model, {"feedback_bias": bias, "temperature": temperature}, blocks
                )
            )

    best = optimize.minimize(lambda x: loss(*x), [0, 1], method="Nelder-Mead")
    (found,) = spe.fit(trials, model=name).subjects.itertuples()
    assert (found.feedback_bias, found.temperature) == pytest.approx(best.x, abs=5e-3)
    for end in (found.feedback_bias_low, found.feedback_bias_high):
        profile = optimize.minimize_scalar(lambda x, end=end: loss(end, x), bounds=(0.05, 10))
        assert profile.fun - best.fun == pytest.approx(DROP, abs=0.05)
    assert found.status == "ok"


@pytest.mark.slow
def test_a_pooled_fit_and_a_comparison_find_the_truth():
    values = {"feedback_bias": 0.7, "rating_precision": 25, "k_conf": 0.01}
    trials = spe.simulate(n_subjects=12, model="feedback+ratings", values=values).trials
    group = spe.fit(trials, model="feedback+ratings", pooled=True).group.set_index("parameter")
    error = (group["high"] - group["low"]) / 3.92
    assert ((group["estimate"] - group.index.map(values)).abs() < SIGMAS * error).all()
    assert (error < 0.2 * group["estimate"]).all()
    result = spe.compare(trials, models=["temperature+ratings", "feedback+ratings"])
    assert result.summary["best_bic"] == result.summary["best_held_out"] == "feedback+ratings"

    held_out = result.held_out.set_index("subject").loc["3", "feedback+ratings"]
    others = spe.fit(trials[trials["subject"] != "3"], model="feedback+ratings", pooled=True).group
    values = dict(zip(others["parameter"], others["estimate"], strict=True))
    direct = spe.predict(trials, where={"subject": 3}, model="feedback+ratings", values=values)
    assert held_out == pytest.approx(direct.summary["log_likelihood"], abs=0.05)


def test_partial_pooling_lowers_the_error_of_recovery():
    table = spe.recover(experiments=4, hierarchical=True).recovery.set_index("method")
    assert table["rmse"]["hierarchical"] < 0.9 * table["rmse"]["separate"]
    assert (table["coverage"] > 0.95 - SIGMAS * np.sqrt(0.05 * 0.95 / 112)).all()


def test_recovery_refuses_a_k_conf_out_of_reach_and_leaves_no_settings_behind(tmp_path):
    with pytest.raises(ValueError, match=r"only find values from 0\.0001\d* to 0\.02"):
        spe.recover(experiments=1, values={"k_conf": 0.5}, checkpoint=tmp_path)
    result = spe.recover(experiments=1, values={"k_conf": 0.02}, checkpoint=tmp_path)
    assert (result.estimates["true"] == 0.02).all()


@pytest.mark.slow
def test_a_hierarchical_fit_finds_a_traits_effect_and_exports_to_arviz():
    arviz = pytest.importorskip("arviz")

    trait = np.linspace(-1, 1, 12)
    people = pd.DataFrame({"subject": range(12), "age": trait, "feedback_bias": 0.3 + trait})
    trials = spe.simulate(subjects=people, model="feedback", record_confidence=True).trials
    fit = spe.fit(trials, people, model="feedback", hierarchical=True, covariates=["age"])
    slope = fit.group.set_index("parameter").loc["feedback_bias_slope_age"]
    true_slope = np.polyfit(trait / trait.std(ddof=1), np.log((3.3 + trait) / (2.7 - trait)), 1)[0]
    assert abs(slope["mean"] - true_slope) < SIGMAS * slope["sd"] < 1.5 * true_slope
    exported = arviz.summary(
        fit.posterior.to_arviz(), var_names=["subject_feedback_bias"], round_to=6
    )
    np.testing.assert_allclose(exported["mean"], fit.subjects["feedback_bias"], atol=1e-4)


def test_recency_finds_the_quarter_that_drives_the_choice():
    rng = np.random.default_rng(0)
    correct = rng.random((400, 2, 8)) < 0.7
    lead = correct[:, 0, 6:].mean(axis=1) - correct[:, 1, 6:].mean(axis=1)
    chosen = np.where(rng.logistic(size=400) < 4 * lead, 1, 2)
    block, task, _ = np.indices(correct.shape).reshape(3, -1)
    columns = {
        "block": block,
        "task": task + 1,
        "correct": correct.ravel(),
        "chosen_task": chosen[block],
    }
    found = spe.recency(pd.DataFrame(columns).assign(subject=1, feedback=1)).coefficients
    expected = [0, 0, 0, 0, 4 * lead.std()]
    assert ((found["coefficient"] - expected).abs() < SIGMAS * found["se"]).all()
    assert found["z"].iloc[-1] > SIGMAS
