"""What users' trial tables may hold, and what they may not."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metajax import spe


def changed(trials, row, **values):
    trials = trials.astype(dict.fromkeys(set(values) & set(trials), object))
    trials.loc[row, list(values)] = list(values.values())
    return trials


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task": 3}, "row 5, column 'task': expected 1 or 2, found '3'"),
        ({"confidence": 1.7}, "row 5, column 'confidence': expected a probability"),
        ({"chosen_task": 0}, "row 5, column 'chosen_task': expected 1 or 2"),
        ({"trial": 1}, "row 5, column 'trial': expected each trial once.* Row 4"),
        ({"feedback": None}, "row 5, column 'feedback'"),
        ({"dot_difference": None}, "row 5, column 'dot_difference'"),
    ],
)
def test_bad_rows_are_named(trials, change, message):
    with pytest.raises(ValueError, match=message):
        spe.fit(changed(trials, 5, **change))


def test_two_choices_for_a_block_and_missing_columns(trials):
    with pytest.raises(
        ValueError, match="row 5, column 'chosen_task': expected the value of row 4"
    ):
        spe.fit(changed(trials, 5, chosen_task=3 - trials["chosen_task"][5]))
    for column, cause in {
        "task": "no column 'task'",
        "correct": "accuracy",
        "chosen_task": "no `chosen_task`",
    }.items():
        with pytest.raises(ValueError, match=cause):
            spe.fit(trials.drop(columns=column))
    with pytest.raises(ValueError, match="need k_conf"):
        spe.predict(trials)


@pytest.mark.parametrize(
    ("scale", "ends"), [("50-100", (50, 100)), ("1:6", (1, 6)), ((0, 1), (0, 1))]
)
def test_other_confidence_scales_are_asked_about_and_then_converted(trials, scale, ends):
    confidence = np.random.default_rng(0).uniform(0.5, 1, len(trials))
    rescaled = trials.assign(confidence=np.interp(confidence, (0.5, 1), ends))
    with pytest.raises(ValueError, match="--confidence-scale"):
        spe.predict(rescaled)
    expected = spe.predict(trials.assign(confidence=confidence)).blocks
    pd.testing.assert_frame_equal(spe.predict(rescaled, confidence_scale=scale).blocks, expected)


def test_row_order_does_not_matter_and_ids_stay_text(trials):
    trials["subject"] = trials["subject"].replace({"1": "007"})
    fit = spe.fit(trials)
    assert {"007", "7"} < set(fit.subjects["subject"])
    pd.testing.assert_frame_equal(spe.fit(trials.sample(frac=1, random_state=0)).blocks, fit.blocks)


def test_odd_subjects_are_handled_and_spoil_nobody(trials):
    clean, subject, first_block = spe.fit(trials), trials["subject"], trials["block"] == 1
    trials.loc[subject == "1", "correct"] = 1
    trials.loc[subject == "2", "correct"] = 1 - trials["correct"]
    trials.loc[subject == "3", "chosen_task"] = np.nan
    trials.loc[(subject == "4") & first_block, "chosen_task"] = np.nan
    trials.loc[(subject == "5") & first_block & (trials["trial"] <= 2), "correct"] = np.nan
    trials.loc[subject == "6", "correct"] = np.nan
    fit = spe.fit(trials[~((subject == "4") & first_block & (trials["task"] == 2))])
    people, blocks = fit.subjects.set_index("subject"), fit.blocks.set_index(["subject", "block"])

    assert people["note"][["1", "2"]].tolist() == ["perfect_accuracy", "accuracy_not_above_chance"]
    assert people["k_ch"][["1", "2"]].tolist() == pytest.approx([stats.norm.isf(1 / 720) / 42, 0])
    assert people["status"][["3", "6"]].tolist() == ["no_choices", "no_accuracy"]
    assert people.loc[["3", "6"], ["k_conf", "log_likelihood"]].isna().all(axis=None)
    assert blocks.loc[["3", "6"], "p_task1"].isna().all()
    assert blocks.loc[("4", "1"), ["alpha2", "beta2"]].tolist() == pytest.approx([6, 3])
    assert np.isnan(blocks.loc[("4", "1"), "log_likelihood"])
    assert blocks.loc[("5", "1"), ["alpha1", "beta1"]].sum() == pytest.approx(10)
    assert fit.summary["trials_without_response"] == 2
    pd.testing.assert_frame_equal(fit.subjects[6:], clean.subjects[6:], rtol=1e-3)


def test_one_long_experiment_does_not_pad_the_others(trials):
    long = trials[trials["block"] == 5].assign(subject="long").drop(columns="trial")
    both = pd.concat([trials.drop(columns="trial"), *[long.assign(chosen_task=1)] * 30])
    assert [len(group.subjects) for group in spe.load(both).groups] == [8, 1]
    values = {"k_conf": 0.01}
    expected = spe.predict(trials, values=values).blocks
    pd.testing.assert_frame_equal(spe.predict(both, values=values).blocks[:-1], expected)


def test_behaviour_is_the_mean_of_subjects_means(trials):
    fit = spe.fit(trials)
    easy = trials[
        (trials["dot_difference"] == 60) & (trials["feedback"] == 0) & (trials["block"] % 5 == 0)
    ]
    means = easy.groupby("subject")["correct"].mean()
    row = fit.conditions.set_index(["condition", "duration"]).loc["easy, no feedback", 20]
    assert (row["accuracy"], row["accuracy_se"]) == pytest.approx((means.mean(), means.sem()))
    pairing = fit.pairings.query("condition == 'easy, feedback' and against == 'hard, feedback'")
    assert pairing["chosen"].iloc[0] == pytest.approx(
        trials["chosen_task"][(trials["block"] % 6 == 1) & (trials["trial"] == 1)].mean() - 1
    )


def test_other_spellings_and_numberings_change_nothing(trials):
    expected = spe.fit(trials).blocks
    block = trials["block"].astype(str).mask(trials["task"] == 2, lambda text: text + ".0")
    spelled = trials.assign(block=block, trial=(trials["trial"] + 1) // 2)
    fit = spe.fit(spelled.rename(columns={"dot_difference": "DotDiff"}).assign(rt=1))
    pd.testing.assert_frame_equal(fit.blocks, expected)
    assert fit.summary["ignored_columns"] == ["rt"]


def test_blocks_with_nothing_recorded_use_expectations(trials):
    trials.loc[trials["block"] > 15, "correct"] = np.nan
    blocks = spe.fit(trials).blocks
    assert (blocks["alpha1"] + blocks["beta1"]).sum() == pytest.approx(9 * 240 + len(trials) / 2)


def test_what_would_be_misread_is_refused(simulated, trials):
    with pytest.raises(ValueError, match="--column dot_difference"):
        spe.fit(trials.rename(columns={"dot_difference": "level"}), simulated.subjects)
    slider = (trials["subject"] == "2") & (trials["block"] == 4)
    few = trials[(trials["subject"] != "2") | trials["block"].isin([3, 4])]
    with pytest.raises(ValueError, match="--confidence-scale"):
        spe.fit(few.assign(confidence=slider.map({True: 0.2, False: 0.8})))


def test_one_staircase_is_one_difficulty(trials):
    levels = 40 + np.random.default_rng(0).integers(-2, 3, len(trials))
    conditions = spe.fit(trials.assign(dot_difference=levels)).conditions
    assert set(conditions["condition"]) == {"feedback", "no feedback"}


def test_a_file_for_each_subject_with_a_screen_of_instructions(tmp_path):
    for subject, accuracy in {"Ann": 1, "Bo": 0}.items():
        rows = f"{subject},,,,\n{subject},1,1,1,{accuracy}\n{subject},1,2,1,1\n"
        (tmp_path / f"{subject}.csv").write_text(f"participant,block,task,feedback,correct\n{rows}")
    experiment = spe.load(tmp_path).experiment
    assert experiment.subjects["accuracy"].tolist() == [1, 0.5]
    assert experiment.report["warnings"] == ["left out rows that name a subject and no trial: 2"]
