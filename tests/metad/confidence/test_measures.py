"""`measures`. Six ratings throughout compile each fit once."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, stats
from scipy.special import ndtr, ndtri

from metajax import metad
from metajax.metad.confidence import battery
from tests.metad.confidence.tables import drawn, frame, ideal, without
from tests.support import SIGMAS, assert_mean

EXPECTED = ideal([1.5], 6, criterion=0)
TABLE = drawn(EXPECTED, 0)
STATCONFR = {
    "meta_I": "decoder_meta_i",
    "meta_Ir1": "decoder_meta_i_r1",
    "meta_Ir1_acc": "decoder_meta_i_r1_acc",
    "meta_Ir2": "decoder_meta_i_r2",
    "RMI": "rmi",
    "dayan_meta_I": "meta_i",
}


@pytest.mark.parametrize("name", ["shekhar6", "rouault1"])
def test_measures_match_the_references(name, data):
    found = metad.measures(data / f"confidence/{name}_counts.csv", by="difficulty").measures
    rahnev = pd.read_csv(data / f"confidence/{name}_rahnev.csv")
    closed = [*battery.RAHNEV[:-2], "d_prime", "criterion", "mean_confidence"]
    np.testing.assert_allclose(found[closed], rahnev[closed], atol=1e-5)
    np.testing.assert_allclose(found["meta_uncertainty"], rahnev["meta_uncertainty"], atol=1e-3)
    np.testing.assert_allclose(found["meta_noise"], rahnev["converged_meta_noise"], atol=0.01)
    theirs = pd.read_csv(data / f"confidence/{name}_meta_i.csv").rename(columns=STATCONFR)
    columns = list(STATCONFR.values())
    assert (found[columns] - theirs[columns]).abs().max(axis=None) < 1e-8


def test_an_ideal_observer_is_ideal_at_every_difficulty():
    result = metad.measures(frame({"a": ideal([0.5, 1.5, 3], 6, trials=1e8)}))
    for table in result.measures, result.levels:
        np.testing.assert_allclose(table.filter(regex="_ratio$"), 1, atol=1e-4)
        np.testing.assert_allclose(table.filter(regex="_diff$"), 0, atol=1e-4)
        assert (table[["meta_noise", "meta_uncertainty"]] < 0.05).all(axis=None)
    np.testing.assert_allclose(result.levels["meta_d"], [0.5, 1.5, 3], atol=1e-4)
    assert result.measures["meta_d"].item() == pytest.approx(5 / 3, abs=1e-4)


def test_measures_are_those_of_the_trials():
    found = metad.measures(frame({"a": TABLE})).measures.iloc[0]
    _, stimulus, response, rating = np.repeat(
        np.indices(TABLE.shape).reshape(4, -1), TABLE.ravel(), 1
    )
    right = stimulus == response
    pairs = right.sum() * (~right).sum()
    joint = pd.crosstab(right, rating).to_numpy()
    g_statistic = stats.chi2_contingency(joint, lambda_="log-likelihood").statistic
    expected = {
        "auc2": stats.mannwhitneyu(rating[right], rating[~right]).statistic / pairs,
        "phi": stats.pearsonr(right, rating).statistic,
        "delta_conf": rating[right].mean() - rating[~right].mean(),
        "meta_i": g_statistic / (2 * len(rating) * np.log(2)),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_mean_confidence_is_on_the_files_scale():
    counts = frame({"a": TABLE})
    plain = np.average(counts["rating"], weights=counts["count"])
    found = metad.measures(counts.assign(rating=40 + 10 * counts["rating"]), only="auc2").measures
    assert found["mean_rating"].item() == pytest.approx(plain)
    assert found["mean_confidence"].item() == pytest.approx(40 + 10 * plain)


def test_a_level_near_chance_is_flagged_in_the_mean_over_levels():
    tables = {"a": ideal([0.1, 2], 6), "b": ideal([0.5, 2], 6)}
    found = metad.measures(frame(tables), only="gamma_ratio").measures
    assert ["level_near_chance" in status for status in found["status"]] == [True, False]


def test_counts_that_are_all_zero_give_blanks():
    result = metad.measures(frame({"a": 0 * ideal([1, 2], 6)}))
    assert (result.measures["status"].item(), result.levels) == ("no_trials", None)


def test_meta_noise_is_the_staged_maximum():
    counts = drawn(EXPECTED + 4, 1)[0]
    trials, z = counts.sum(axis=(1, 2)), np.linspace(-7, 7, 701)
    h = ndtri(counts.sum(axis=2) / trials[:, None])

    def beyond(log_median, sigma, response):
        return (
            ndtr(h[:, response, None] - np.exp(log_median + sigma * z)) @ stats.norm.pdf(z) * 0.02
        )

    def loss(sigma):
        total = 0
        for r in range(2):
            tails = [ndtr(h[:, r])]
            for seen in counts[:, r, ::-1].cumsum(axis=1)[:, -2::-1].T:

                def binomial(at, seen=seen, r=r):
                    p = beyond(at, sigma, r)
                    return -(seen * np.log(p) + (trials - seen) * np.log1p(-p)).sum()

                best = optimize.minimize_scalar(binomial, bounds=(-4, 2), options={"xatol": 1e-9})
                tails.append(beyond(best.x, sigma, r))
            total -= (counts[:, r].T * np.log(-np.diff(tails, axis=0, append=0))).sum()
        return total

    expected = optimize.minimize_scalar(loss, bounds=(0.1, 2), options={"xatol": 1e-4}).x
    found = metad.measures(frame({"a": counts[None]}), only="meta_noise").measures["meta_noise"]
    assert 0.2 < found.item() == pytest.approx(expected, abs=1e-3)


def test_what_is_undefined_is_blank_with_its_reason():
    tables = {
        "no_errors": without(TABLE, (0, 0, 1), (0, 1, 0)),
        "one_rating": without(TABLE, (..., slice(1, None))),
        "d_prime_of_zero": np.ones_like(TABLE),
        "low_d_prime": ideal([0.1], 6),
        "rate_of_0_or_1": without(TABLE, (0, 0, 1)),
        "one_stimulus": without(TABLE, (0, 0)),
        "too_few_trials": drawn(EXPECTED, 0, trials=4),
        "no_trials": 0 * TABLE,
        "few_trials": drawn(EXPECTED, 2, trials=10),
        "two_ratings": without(TABLE, (..., slice(1, 5))),
        "ok": EXPECTED + 1,
    }
    found = metad.measures(frame(tables)).measures.set_index("subject")
    assert all(flag in found.loc[flag, "status"].split("+") for flag in tables)
    assert found.loc["low_d_prime", "undefined"] == "low_d_prime: m_ratio"
    assert found.loc["rate_of_0_or_1", "undefined"] == "rate_of_0_or_1: meta_noise"
    assert found.loc[["no_errors", "one_rating"], list(battery.RAHNEV)].isna().all(axis=None)
    assert found.loc[["ok", "two_ratings"], list(battery.MEASURES)].notna().all(axis=None)


@settings(max_examples=15)
@given(arrays(float, (2, 2, 2, 2, 6), elements=st.sampled_from([0, 0, 1, 2, 5, 40])))
def test_every_value_is_finite_or_has_a_reason(counts):
    scores = battery.score(counts, battery.MEASURES)
    for name, values in scores.values.items():
        explained = np.any(list(scores.reasons[name].values()), axis=0)
        assert (np.isfinite(values) | (np.isnan(values) & explained)).all(), name


def test_intervals_cover_and_the_correction_removes_the_bias():
    names, subjects = ["auc2", "gamma_ratio", "meta_i"], 150
    truth = metad.measures(frame({"a": 1e6 * EXPECTED}), only=names).measures.iloc[0]
    tables = frame({seed: drawn(EXPECTED, seed, trials=100) for seed in range(subjects)})
    found = metad.measures(tables, only=names, bootstrap=200, interval=0.8).measures
    for name in names:
        held = (found[f"{name}_low"] < truth[name]) & (truth[name] < found[f"{name}_high"])
        assert abs(held.mean() - 0.8) < SIGMAS * np.sqrt(0.8 * 0.2 / subjects), name
    assert found["meta_i"].mean() > truth["meta_i"] + SIGMAS * found["meta_i"].sem()
    assert_mean(found["meta_i_corrected"], truth["meta_i"])


def test_an_interval_is_blank_if_resamples_often_lack_the_measure():
    table = without(TABLE, (0, 0, 1), (0, 1, 0))
    table[0, 0, 1, 0] = 1
    found = metad.measures(frame({"a": table}), only="auc2", bootstrap=100).measures.iloc[0]
    assert found[["auc2", "auc2_low"]].isna().tolist() == [False, True]
    assert found["undefined"] == "undefined_in_resamples: auc2's interval"
