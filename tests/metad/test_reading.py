"""Tables as labs keep them, and the troubles that users of other tools have met."""

import numpy as np
import pandas as pd
import pytest

from metajax import metad

MEASURES = ["d_prime", "meta_d", "auroc2"]


@pytest.fixture(scope="module")
def trials():
    return metad.simulate(n_subjects=4, criteria=[0.5, 1]).trials


def assert_same(table, trials, **options):
    ours, expected = metad.fit(table, **options).subjects, metad.fit(trials).subjects
    pd.testing.assert_frame_equal(ours[MEASURES], expected[MEASURES])


def test_trials_counts_and_vectors_give_one_result(trials):
    counts = trials.rename(columns={"confidence": "rating"}).value_counts().reset_index()
    assert_same(counts, trials)
    vectors = metad.from_vectors([6, 23, 13, 2, 1, 0], [1, 0, 6, 26, 9, 2])
    assert metad.fit(vectors).subjects["m_ratio"][0] == pytest.approx(0.339, abs=5e-4)


def test_labels_are_paired_by_name_by_accuracy_or_by_option(trials):
    sides = np.array(["Left", "right"])
    assert_same(
        trials.assign(
            stimulus=sides[trials["stimulus"]], response=np.char.upper(sides)[trials["response"]]
        ),
        trials,
    )
    keys = trials.assign(response=np.array(["z", "m"])[trials["response"]])
    with pytest.raises(ValueError, match="--pair STIMULUS=RESPONSE"):
        metad.fit(keys)
    assert_same(keys, trials, pair={0: "z"})
    assert_same(keys.assign(Accuracy=trials["stimulus"] == trials["response"]), trials)
    with pytest.raises(ValueError, match="not a two-choice task"):
        metad.fit(trials.assign(stimulus=trials.index % 3))


def test_what_is_left_out_is_reported(trials):
    extra = trials.head(7).astype(str)
    extra.loc[:1, "response"], extra.loc[2:2, "confidence"] = "TIMEOUT", "Nan"
    extra["Training"] = [0, 0, 0, 1, 1, 1, 1]
    table = pd.concat([trials.assign(Training=0, hand=trials.index % 3), extra])
    assert_same(table, trials)
    summary = metad.fit(table).summary
    assert summary["rows_left_out"] == {"practice": 4, "no response": 2, "no confidence": 1}
    assert not summary["pooled_conditions"]


def test_ratings_that_are_words_or_continuous(trials):
    words = trials.assign(confidence=np.array(["", "low", "mid", "high"])[trials["confidence"]])
    assert_same(words, trials, levels="low,mid,high")
    jittered = trials.assign(confidence=trials["confidence"] + np.linspace(0, 0.4, len(trials)))
    assert_same(jittered, trials, edges=[1.5, 2.5])
    tied = jittered.assign(confidence=jittered["confidence"].clip(lower=1.45))
    bins, counts = metad.fit(tied).bins, metad.load(tied).counts.sum(axis=(1, 2))
    for row in bins.itertuples():
        own = tied["confidence"][tied["subject"] == int(row.subject)]
        assert (
            own.between(row.lowest, row.highest).sum()
            == counts[int(row.subject) - 1, row.rating - 1]
        )


@pytest.mark.parametrize(
    ("first", "second", "status", "empty"),
    [
        ([0, 0, 5, 1], [0, 0, 0, 6], "d_prime_near_zero", ["meta_d", "m_ratio"]),
        ([20, 9, 0, 0], [0, 0, 9, 20], "no_errors", ["gamma", "phi", "delta_conf"]),
        ([3, 9, 9, 20], [20, 9, 9, 3], "below_chance", ["m_ratio"]),
        ([0, 30, 9, 0], [0, 9, 30, 0], "one_rating", ["gamma", "phi"]),
        ([2, 0, 1, 0], [0, 1, 0, 1], "few_trials", ["meta_d", "auroc2"]),
        ([20, 9, 9, 3], [0, 0, 0, 0], "one_stimulus", ["d_prime", "meta_d"]),
        ([9000, 0, 1000, 0], [0, 1000, 0, 9000], "no_maximum", ["meta_d", "m_ratio"]),
    ],
)
def test_odd_subjects_get_a_status_and_spoil_nobody(first, second, status, empty):
    table = metad.from_vectors([first, [20, 9, 9, 3]], [second, [3, 9, 9, 20]])
    odd, usual = metad.fit(
        table, padding=0.001 if status == "no_maximum" else None
    ).subjects.to_dict("records")
    assert status in odd["status"]
    assert np.isnan([odd[name] for name in empty]).all()
    assert usual["status"] == "ok"


def test_a_listed_rating_is_never_missing(trials):
    words = trials.assign(confidence=np.array(["", "none", "2", "3"])[trials["confidence"]])
    assert_same(words, trials, levels="none,2,3")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t: t.assign(confidence=t["confidence"].replace(3, "3 (sure)")), "--ratings"),
        (
            lambda t: t.assign(confidence=t["confidence"].mask(t.index == 9, -999)),
            "row 9.*--missing",
        ),
        (lambda t: t.assign(confidence=t["confidence"] * (2 * t["response"] - 1)), "sure of one"),
        (lambda t: t.rename(columns={"confidence": "rating"}).assign(count=t.index), "rename"),
        (lambda t: t.assign(training=t["subject"] == 2), "--keep-practice"),
        (
            lambda t: t.assign(correct=(t["stimulus"] == t["response"]) ^ (t["subject"] == 2)),
            "subject '2'",
        ),
    ],
)
def test_what_would_be_misread_is_refused(trials, change, cause):
    with pytest.raises(ValueError, match=cause):
        metad.fit(change(trials))


def assert_counted(table, trials, **options):
    loaded = metad.load(table, **options)
    np.testing.assert_array_equal(loaded.counts, metad.load(trials).counts)
    return loaded.report


def test_a_folder_of_psychopys_files(trials, tmp_path):
    names = {"stimulus": "corrAns", "response": "key_resp.keys", "confidence": "slider.response"}
    for subject, own in trials.groupby("subject"):
        own = own[list(names)].astype(str)
        own["confidence"] = own["confidence"].mask(own.index % 20 == 0, "num_" + own["confidence"])
        own["response"] = "['" + own["response"] + "']"
        own.loc[-1] = ["1", "[]", "2"]
        own.sample(frac=1, axis=1, random_state=subject).rename(columns=names).to_csv(
            tmp_path / f"p{subject}.csv", index=False
        )
    assert assert_counted(tmp_path, trials)["values_left_out"] == {"no response": {"[]": 4}}


@pytest.mark.parametrize("key", [".", "None", ""])
def test_a_response_that_looks_missing(trials, key):
    keys = trials.assign(response=np.array([key, "space"])[trials["response"]])
    assert_counted(keys.assign(correct=trials["stimulus"] == trials["response"]), trials)
    assert_counted(keys, trials, pair={0: key})
    with pytest.raises(ValueError, match=r"go/no-go task, give --pair.*--missing"):
        metad.load(keys)


def over_two_rows(trials, **rating):
    choices = trials[["subject", "stimulus", "response"]].assign(trial_type="keyboard-response")
    ratings = trials[["subject"]].assign(trial_type="html-slider-response", **rating)
    welcome = choices.drop_duplicates("subject").assign(stimulus="Hello", response="enter")
    return pd.concat([welcome, choices, ratings]).sort_index(kind="stable")


def test_a_trial_over_two_rows(trials):
    rating = trials["confidence"]
    psychopy = over_two_rows(trials, stimulus=trials["stimulus"], confidence=rating)
    assert assert_counted(psychopy, trials)["rows_left_out"] == {"other screens": 4}
    jspsych = over_two_rows(trials, stimulus="Sure?", response=rating)
    assert_counted(jspsych, trials)
    assert_counted(
        over_two_rows(trials, stimulus="Sure?", response=rating, confidence=rating), trials
    )
    keys = jspsych.assign(trial_type="keyboard-response")
    assert_counted(keys, trials, rating_rows={"stimulus": "Sure?"})
    with pytest.raises(ValueError, match="--rating-rows COLUMN=VALUE"):
        metad.load(keys)


def test_a_missed_choice_takes_no_other_trials_rating(trials):
    missed = trials.assign(response=trials["response"].mask(trials.index % 7 == 3))
    missed["confidence"] = missed["confidence"].mask(missed.index % 7 == 2)
    assert_counted(over_two_rows(missed, stimulus="Sure?", response=missed["confidence"]), missed)


def test_ratings_asked_after_one_response_only_are_not_joined(trials):
    some = trials.assign(confidence=trials["confidence"].where(trials["response"] == 1))
    assert_counted(some, some.dropna(subset="confidence"))


def test_two_ratings_of_a_trial_need_a_choice_between_them(trials):
    rows = over_two_rows(trials, stimulus="Sure?", response=trials["confidence"])
    vivid = rows[rows["stimulus"] == "Sure?"].assign(stimulus="Vivid?", response=1)
    both = pd.concat([vivid, rows]).sort_values("trial_type", ascending=False, kind="stable")
    both = both.sort_index(kind="stable")
    with pytest.raises(ValueError, match=r"several ratings.*--rating-rows"):
        metad.load(both)
    assert_counted(both, trials, rating_rows={"stimulus": "Sure?"})
