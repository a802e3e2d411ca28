"""`metagen.fit` on published output, with its default priors."""

import pandas as pd
import pytest

from benchmarks import detector_sets as sets

# F1 of "any frame at 0.5 or more", in the order of `sets.SCENE_SETS`.
USUAL = [0.674, 0.767, 0.918, 0.779, 0.205, 0.335]


@pytest.fixture(scope="module")
def found(data):
    """The measures without answers, and with twenty."""
    tables = {name: sets.real(data, name) for name in sets.SCENE_SETS}
    rows = [
        [sets.measures(x, each[2]) for x in sets.with_answers(*each)] for each in tables.values()
    ]
    return [pd.DataFrame(list(x), list(tables)) for x in zip(*rows, strict=True)]


def test_sure_pairs_are_seldom_wrong(found):
    for each in found:
        assert each["sure_but_wrong"].sum() <= 0.05 * each["sure"].sum()
    assert found[1]["true_and_sure"].mean() >= 0.25


def test_f1_without_answers(found):
    f1 = found[0]["f1"]
    assert (f1 - USUAL).min() >= -0.025
    assert f1.mean() >= 0.68
    assert (f1.head(2) >= [0.78, 0.84]).all()


def test_twenty_answers_beat_a_rule_tuned_on_the_truth(found):
    before, after = (each["f1"] for each in found)
    assert after.mean() > 0.71
    assert (after - before).min() >= -0.02


BIASED = pytest.mark.xfail(strict=True, reason="the spread of workers' biases is not learned")


@pytest.mark.parametrize("name", [pytest.param("bluebirds", marks=BIASED), "web"])
def test_a_crowd_beats_its_vote(data, name):
    measures = sets.crowd_measures(*sets.real_crowd(data, name))
    assert measures["accuracy"] > measures["vote"] + 0.1


@pytest.mark.slow
def test_eleven_crowds(data):
    names = sets.peers(data)["set"].unique()
    found = pd.DataFrame(sets.crowd_measures(*sets.real_crowd(data, name)) for name in names)
    assert found["accuracy"].mean() >= 0.83
    assert found["log_loss"].mean() <= 0.48
    assert (found["accuracy"] - found["vote"]).min() > -0.025
