"""Formulas, and the power of a design. `benchmarks/effects.py` repeats such fits for coverage."""

import numpy as np
import pandas as pd
import pytest

from metajax import metad, plots
from tests.metad.observers import observe
from tests.support import SIGMAS, assert_mean


def test_a_mixed_design_gives_its_effects_and_says_whom_it_left_out():
    rng, (subject, load, _) = np.random.default_rng(0), np.indices((24, 2, 800)).reshape(3, -1)
    people = pd.DataFrame({"subject": range(24), "group": ["ill", "well"] * 12})
    people["age"] = rng.normal(40, 10, 24)
    age = ((people["age"] - people["age"].mean()) / people["age"].std()).to_numpy()
    log_m = -0.3 + 0.4 * (subject % 2 - 0.5) * (1 + load - 0.5) - 0.2 * age[subject]
    d_prime = np.where(subject == 23, -1.0, 2.0 - 0.7 * load)
    trials = observe(rng, d_prime, np.exp(log_m + rng.normal(0, 0.1, 24)[subject]))
    trials = trials.assign(subject=subject, load=np.array(["low", "top"])[load])
    fit = metad.fit(trials, people, method="hierarchical", formula="group * load + age")

    effects = fit.effects.set_index("term")
    truth = {"intercept": -0.3, "group": 0.4, "load": 0, "age": -0.2, "group:load": 0.4}
    assert list(effects.index) == list(truth)
    assert ((effects["mean"] - pd.Series(truth)).abs() < SIGMAS * effects["sd"]).all()
    assert effects["low"][["group", "group:load"]].min() > 0 > effects["high"]["age"]
    assert (fit.summary["subjects"], fit.summary["subjects_read"]) == (23, 24)
    assert fit.summary["left_out"] == {"below_chance": ["23 low well", "23 top well"]}
    assert fit.conditions["subjects"].tolist() == [12, 12, 11, 11]
    correlations = [x for x in fit.group["parameter"] if x.startswith("correlation")]
    assert correlations == ["correlation[ill low, ill top]", "correlation[well low, well top]"]
    assert fit.draws["effect[age]"].mean() == pytest.approx(effects["mean"]["age"], abs=1e-5)
    assert fit.check["observed"].between(fit.check["low"], fit.check["high"]).mean() > 0.9
    assert (fit.check["high"] - fit.check["low"]).max() < 0.07
    assert_mean(fit.criteria.query("rating == 3")["criterion_distance"], 1, bias=0.02)
    assert len(plots.check(fit).axes) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either --difference"),
        ({"slope": 0.1, "within": True}, "either --difference"),
        ({"slope": 0.1, "n_subjects": [3]}, "n_subjects"),
        ({"difference": 20}, "the effect"),
    ],
)
def test_power_refuses_what_is_no_design(options, cause):
    with pytest.raises(ValueError, match=cause):
        metad.power(**options)


@pytest.mark.slow
def test_power_is_that_of_a_t_test_where_trials_are_many_and_it_resumes(tmp_path):
    design = {"n_subjects": [40], "trials": [20_000], "d_prime_sd": 0, "experiments": 100}
    result = metad.power(difference=0.2, checkpoint=tmp_path, **design)
    assert_mean(result.estimates["found"], 0.537)  # two groups of 20, and Cohen's d = 2 / 3
    assert_mean(result.estimates["mean"], 0.2)
    done = []
    again = metad.power(difference=0.2, checkpoint=tmp_path, progress=done.append, **design)
    assert done == [100]
    pd.testing.assert_frame_equal(again.estimates, result.estimates)
    assert metad.power(difference=0, **design).power["power_low"][0] < 0.05


@pytest.mark.slow
def test_integrating_the_criteria_out_agrees_with_sampling_them():
    trials = metad.simulate(log_m_ratio_sd=0.3).trials
    ours, exact = (
        metad.fit(trials, method="hierarchical", prior=x) for x in ("default", "sampled")
    )
    assert ((ours.group["mean"] - exact.group["mean"]).abs() < 0.3 * exact.group["sd"]).all()
    gaps = (ours.subjects["m_ratio"] - exact.subjects["m_ratio"]) / exact.subjects["m_ratio_sd"]
    assert gaps.abs().max() < 0.3
