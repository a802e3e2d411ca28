"""What must be right, or must stop, when no option is given."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metajax import metad, plots
from metajax.metad import curves
from tests.metad.observers import observe
from tests.support import assert_mean

SUBJECT = np.arange(20).repeat(600)


@pytest.fixture(scope="module")
def trials():
    rng = np.random.default_rng(0)
    return observe(rng, np.full(len(SUBJECT), 1.5), 0.8).assign(subject=SUBJECT)


def graded(sees_the_level, seed=0):
    """An ideal observer's criteria close in as trials get easier; another's stay where they are."""
    rng = np.random.default_rng(seed)
    d_prime = rng.choice([0.5, 1.5, 2.5], len(SUBJECT))
    step = 0.75 / d_prime if sees_the_level else 0.5
    return observe(rng, d_prime, step=step).assign(subject=SUBJECT, Contrast=10 * d_prime)


@pytest.mark.parametrize("sees_the_level", [False, True])
def test_graded_difficulty_has_one_m_ratio_wherever_the_criteria_lie(sees_the_level):
    fit = metad.fit(graded(sees_the_level))
    assert fit.summary["difficulty"]["levels"] == ["5", "15", "25"]
    assert_mean(fit.subjects["m_ratio"], 1)
    assert_mean(fit.subjects["d_prime"], 1.5)
    assert_mean(fit.subjects["m_ratio_low"].le(1) & fit.subjects["m_ratio_high"].ge(1), 0.95, 0.05)
    middle = fit.criteria.query("difficulty_level == '15' and rating == 3")
    assert_mean(middle["criterion_distance"], 1)
    if sees_the_level:
        assert metad.fit(graded(True), difficulty="none").subjects["m_ratio"].mean() > 1.2


def test_the_groups_curves_peak_at_each_subjects_own_fit():
    data, own = metad.load(graded(True)), metad.fit(graded(True)).subjects
    found = curves.with_fitted_d_prime(data.by_level, own["d_prime"].to_numpy(), None).curves()
    ratio, error = own["m_ratio"].to_numpy(), own["m_ratio_se"].to_numpy()
    below, peak, above = (np.asarray(found.at(np.log(ratio + x * error))) for x in (-1, 0, 1))
    np.testing.assert_allclose(below, above, atol=0.1)
    np.testing.assert_allclose(peak - (below + above) / 2, 0.5, atol=0.1)


@pytest.mark.slow
def test_detection_shares_the_criteria_of_its_absent_trials():
    rng = np.random.default_rng(0)
    contrast = rng.choice([0, 0, 1.2, 2.4], len(SUBJECT))
    evidence = rng.normal(contrast) - 0.9
    table = {"stimulus": contrast > 0, "response": evidence > 0, "contrast": contrast}
    table |= {"confidence": (2 * abs(evidence)).astype(int).clip(0, 3), "subject": SUBJECT}
    assert_mean(metad.fit(pd.DataFrame(table)).subjects["m_ratio"], 1, bias=0.05)


def test_only_a_column_that_predicts_accuracy_within_subjects_is_named():
    table = graded(False).rename(columns={"Contrast": "hue"})
    table = table.assign(age=SUBJECT + 20, side=table.index % 2)
    assert metad.load(table).report["pooled_conditions"] == ["hue"]
    assert metad.load(table, difficulty="hue").report["pooled_conditions"] == []
    assert metad.load(graded(False), by="Contrast").report["difficulty"] is None


def test_a_reversed_scale_stops_and_can_be_turned_round(trials):
    turned = trials.assign(confidence=5 - trials["confidence"])
    with pytest.raises(ValueError, match=r"looks reversed.*--reverse-scale"):
        metad.load(turned)
    ours = metad.load(turned, reverse_scale=True)
    np.testing.assert_array_equal(ours.counts, metad.load(trials).counts)
    with pytest.raises(ValueError, match=r"for 4 of 20 subjects \(16, 17, 18, 19\)"):
        metad.load(trials.where(trials["subject"] < 16, turned))
    one = metad.load(trials.where(trials["subject"] != 3, turned))
    assert np.flatnonzero(one.reversed).tolist() == [3]


@settings(max_examples=15)
@given(st.lists(st.integers(0, 40), min_size=4, max_size=4))
def test_a_subject_without_errors_is_never_called_reversed(right):
    table = metad.from_vectors([*right[::-1], 0, 0, 0, 0], [0, 0, 0, 0, *np.add(right, 1)])
    assert not metad.load(table).reversed.any()


@pytest.mark.parametrize(("code", "rows"), [(-1, 900), (-9, 900), (9, 900), (33, 1), (2.5, 1)])
def test_a_code_or_a_typo_is_no_rating(trials, code, rows):
    table = trials.assign(confidence=trials["confidence"].mask(trials.index < rows, code))
    with pytest.raises(ValueError, match=f"'confidence'.*found '{code}.*--missing"):
        metad.load(table)
    assert metad.load(table, missing=[code]).counts.sum() == len(trials) - rows


def test_one_stray_row_does_not_hide_a_two_sided_scale(trials):
    signed = trials["confidence"] * (2 * trials["response"] - 1)
    with pytest.raises(ValueError, match="sure of one"):
        metad.load(trials.assign(confidence=signed.mask(trials.index == 5, -signed)))


def test_two_choice_tasks_in_other_codes(trials):
    expected, side = metad.load(trials).counts, 2 * trials["stimulus"] - 1
    signed = trials.assign(stimulus=side * (5 + 15 * (trials.index % 2)))
    ours = metad.load(pd.concat([signed, signed.head(3).assign(stimulus=0)]))
    assert ours.difficulties == ["5", "20"]
    assert ours.report["rows_left_out"] == {"a strength of zero": 3}
    np.testing.assert_array_equal(ours.counts, expected)

    other = trials.assign(stimulus=45 * side, response=90 * trials["response"] - 45, task="b")
    both = metad.load(pd.concat([trials.assign(task="a"), other]), by="task")
    np.testing.assert_array_equal(both.counts, expected.repeat(2, axis=0))

    stray = pd.DataFrame({"subject": [0], "response": [7]})
    np.testing.assert_array_equal(metad.load(pd.concat([trials, stray])).counts, expected)


def test_reliability_is_high_only_where_subjects_differ():
    design = {"n_subjects": 60, "trials": 600, "log_m_ratio_sd": 0, "d_prime_sd": 0.4}
    fit = metad.fit(metad.simulate(**design).trials, reliability=True)
    found = fit.reliability.set_index("measure")["spearman_brown"]
    expected = 1 - (fit.subjects["d_prime_se"] ** 2).mean() / fit.subjects["d_prime"].var()
    assert found["d_prime"] == pytest.approx(expected, abs=0.02)
    assert abs(found["m_ratio"]) < 0.4


@pytest.mark.parametrize("name", ["distance", "place", "measure"])
def test_a_condition_may_have_an_everyday_name(trials, name):
    fit = metad.fit(trials.assign(**{name: np.where(SUBJECT < 5, "near", "far")}), by=name)
    assert set(fit.criteria[name]) == {"near", "far"}
    dots = plots.conditions(fit).axes[0].lines[0].get_xdata()
    assert dots.round().tolist() == [1] * 5 + [0] * 15
