"""`metagen.fit` on published output, with its defaults and no labels."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import detector_sets as sets
from metajax import metagen


@pytest.fixture(scope="module")
def real(data):
    return sets.real(data)


def assert_calibrated(measures):
    assert measures["sure"] > 1 / 3
    assert measures["sure_but_wrong"] < 0.02


def test_rooms(real):
    found = []
    for name in sets.ROOMS:
        audit = metagen.fit(**real[name])
        found.append(sets.measures(audit) | sets.rate_errors(audit, real[name]))
        assert_calibrated(found[-1])
    mean = {name: np.mean([each[name] for each in found]) for name in found[0]}
    assert mean["accuracy"] >= 0.62
    assert mean["brier"] <= 0.07
    assert mean["false_alarm_error"] <= 0.01
    assert mean["miss_error"] <= 0.03
    assert [each["majority"] for each in found] == pytest.approx([0.19, 0.18])  # as published


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("camera traps", 0.92),
        pytest.param("camera traps, bursts", 0.94, marks=pytest.mark.slow),
        ("rooms, Faster R-CNN, with emptied copies", 0.80),
    ],
)
def test_sets_with_empty_scenes(real, name, least):
    measures = sets.measures(metagen.fit(**real[name]))
    assert measures["accuracy"] >= least
    assert_calibrated(measures)


def test_bluebirds_match_dawid_skene(real):
    measures = sets.measures(metagen.fit(**real["bluebirds"]))
    assert measures["accuracy"] >= 97 / 108
    assert measures["majority"] == pytest.approx(82 / 108)


def test_a_random_category_with_high_scores_is_never_reported(real):
    rooms, rng = real[sets.ROOMS[1]], np.random.default_rng(0)
    ghost = (
        rooms["frames"].sample(100, random_state=0).assign(category="ghost", score=rng.random(100))
    )
    detections = pd.concat([rooms["detections"], ghost])
    audit = metagen.fit(**rooms | {"detections": detections})
    assert audit.summary["statuses"]["detected at random"]["categories"] == ["ghost"]
    assert not audit.scenes["present"][audit.scenes["category"] == "ghost"].any()
