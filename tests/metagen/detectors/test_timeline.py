"""`metagen.timeline`, on tables."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import timeline_sets as sets
from metajax import metagen
from metajax.io.detectors.recordings import read_recordings
from metajax.metagen.detectors import inputs
from metajax.metagen.detectors.state import nothing_yet
from metajax.metagen.detectors.timelines.layout import lay_out


def seen(frames, category="cat", score=0.9, **columns):
    return pd.DataFrame({"frame": frames, "category": category, "score": score, **columns})


def listed(frames, **columns):
    return pd.DataFrame({"frame": frames, **columns})


def present(result, *columns):
    events = result.events[result.events["present"] == 1]
    return list(events[[*columns, "start", "end"]].itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def video():
    found = sets.simulated("middling fixtures", seed=5)
    return found, sets.rounds(found)


def test_it_beats_the_rules_of_thumb():
    found = sets.simulated("often missed", seed=5)
    result = metagen.timeline(found.detections, frames=found.frames)
    assert sets.f1(result.events, found.truth) > 0.96 > sets.rules_of_thumb(*found)["tuned"]
    assert result.rates["miss"].to_numpy() == pytest.approx(0.6, abs=0.06)
    assert result.rates.eval("false_alarm_low < 0.02 < false_alarm_high").sum() >= 4


def test_a_box_that_never_moves_gets_a_question_that_settles_it(video):
    found, results = video
    asked = results[0].questions.head(10)
    post = found.detections[found.detections["category"] == "post"]
    assert results[0].summary["counts"]["fixtures"] == 2
    assert ((asked["left"] - post["x_min"].median()).abs() < 5).any()
    assert sets.f1(results[-1].events, found.truth) > 0.99
    assert "post" not in set(results[-1].cleaned["category"])
    again = results[1].questions.merge(asked, on=sets.KEYS)
    assert again.empty


def test_a_threshold_gives_what_is_expected_of_it(video):
    found, results = video
    best, there = sets.tabulate(*found)
    rates = results[-1].rates.set_index("category").sort_index()
    reported = (best > 0) & (best >= rates["threshold"].to_numpy())
    right = (reported & there).sum(axis=0)[:5]
    assert not reported[:, 5].any()
    np.testing.assert_allclose(rates["recall"][:5], right / there.sum(axis=0)[:5], atol=0.04)
    np.testing.assert_allclose(rates["precision"][:5], right / reported.sum(0)[:5], atol=0.08)


def test_the_live_filter_starts_from_what_was_taught(video):
    taught = video[1][-1].taught
    state = metagen.live.init(taught)
    # Its answers showed that what moves is real, even at a middling score.
    assert state.real[1, -1, 6] > 0.6
    np.testing.assert_allclose(state.tables.move, taught.chains.tables.move[..., :6], atol=1e-6)


def test_the_order_of_rows_does_not_matter(video):
    found, results = video
    detections, frames = (x.sample(frac=1, random_state=0) for x in found[:2])
    pd.testing.assert_frame_equal(
        metagen.timeline(detections, frames=frames).events, results[0].events
    )


def test_a_thing_that_is_always_there():
    result = metagen.timeline(seen(np.setdiff1d(range(500), range(5, 495, 7))))
    assert present(result) == [(0, 499)]
    assert result.rates.loc[0, "status"] == "always present"
    assert result.rates.loc[0, "miss"] == pytest.approx(70 / 500, abs=0.01)


def test_frames_that_were_not_analysed_are_no_misses():
    frames = np.r_[0:200, 203:400, 1000:1400]
    result = metagen.timeline(
        seen(frames[(frames >= 100) & (frames < 1200)]), frames=listed(frames)
    )
    assert present(result) == [(100, 399), (1000, 1199)]
    assert result.rates.loc[0, "miss"] < 0.005


def test_every_fifth_frame_with_clock_times():
    result = metagen.timeline(seen(np.r_[100:400:5, 900:1300:5]), fps=10)
    assert present(result, "start_time") == [("0:00:10.000", 100, 395), ("0:01:30.000", 900, 1295)]
    assert result.events["end_seconds"].tolist() == [39.6, 129.6]


def test_recordings_are_apart_and_one_may_be_empty():
    frames = pd.concat([listed(range(100), recording=x) for x in "abc"])
    boxes = pd.concat([seen(range(60, 100), recording="a"), seen(range(30), recording="b")])
    result = metagen.timeline(boxes, frames=frames)
    assert present(result, "recording") == [("a", 60, 99), ("b", 0, 29)]
    assert result.recordings["frames"].tolist() == [100] * 3


def test_two_detectors_each_with_its_own_frames():
    boxes = {
        "a": seen(range(20, 50)),
        "b": pd.concat([seen(range(40, 70)), seen(range(80, 99), "dog")]),
    }
    frames = pd.concat([listed(range(50), detector="a"), listed(range(40, 120), detector="b")])
    read, priors = read_recordings(boxes, frames=frames), metagen.Priors()
    names = inputs.make_room(read.found, nothing_yet(False), [], priors, update=True)
    expected = np.zeros((2, 2, 120), int)  # unseen, silent, detected; only b knows of dogs
    expected[0, 0, :50] = expected[1, :, 40:] = 1
    expected[0, 0, 20:50] = expected[1, 0, 40:70] = expected[1, 1, 80:99] = 2
    np.testing.assert_array_equal(lay_out(read, names, priors).tape.symbol.clip(0, 2), expected)


def test_two_people_are_two_events():
    ann, bob = seen(range(50, 200), track_id=7), seen(range(150, 300), score=0.8, track_id=9)
    early, ghost = seen([48, 49]), seen(range(100, 120), score=0.07, track_id=11)
    result = metagen.timeline(pd.concat([ann, bob, early, ghost]), frames=listed(range(400)))
    assert present(result, "track") == [("7", 48, 199), ("9", 150, 299)]
    assert len(result.cleaned) == 302


def test_an_answer_settles_its_event_and_may_add_one():
    boxes = seen(np.r_[20:80, 200:260, 300:360, 400:460])
    answers = pd.DataFrame(
        {"frame": [50, 120], "category": ["Cat", "owl"], "present": ["no", "yes"]}
    )
    result = metagen.timeline(boxes, frames=listed(range(500)), answers=answers)
    assert present(result, "category")[0] == ("owl", 120, 120)
    assert result.cleaned["frame"].min() >= 200


def test_a_yes_does_not_bring_back_a_fixture_that_was_denied():
    post = seen(range(300), score=0.7, x=50, y=50, w=20, h=40)
    answers = pd.DataFrame({"frame": [30, 200], "category": "cat", "present": [0, 1]})
    assert present(metagen.timeline(post, answers=answers)) == [(200, 200)]


def test_things_that_last_for_one_frame_are_not_taken_for_chance():
    found = sets.simulated("one frame each", seed=5)
    result = metagen.timeline(found.detections, frames=found.frames)
    assert sets.f1(result.events, found.truth) > sets.rules_of_thumb(*found)["usual"] - 0.05


def test_noise_and_faint_junk_alone_give_no_events():
    video = metagen.simulate_video(absence=1e9, fixtures=[("post", 0.3)])
    assert present(metagen.timeline(video.detections)) == []


def test_only_faint_scores_give_no_events():
    result = metagen.timeline(seen(range(50), score=0.01))
    assert result.events.empty
    assert result.questions.empty
    assert result.cleaned.empty
    assert "Nothing is judged" in metagen.report(result)


@pytest.mark.parametrize(
    ("boxes", "options", "message"),
    [
        (seen([]), {}, "has no detections"),
        (seen([]), {"frames": listed(range(9))}, "nothing was detected"),
        (seen([0.5, 0.77]), {}, "row 0: frame '0.5': expected a whole number"),
        (seen(["ann", "bob"]), {}, "are not numbered"),
        (seen([0, 1, 10**12]), {}, "over the limit"),
        (seen([0, 1]), {"first_frame": 1}, "before --first-frame"),
        (seen([0, 1]), {"fps": 0}, "fps"),
        (seen([0, 1]), {"media": "nowhere"}, "no such file"),
        (seen([0, 1]), {"answers": seen([7], present=1)}, "expected a frame of this fit"),
        (seen([0, 1]), {"answers": seen([1], present=1, recording="x")}, "a recording of this"),
        (seen([0, 1]), {"answers": seen([1], present=1, video="x")}, "a recording of this"),
        (
            seen([0, 1], cam="a"),
            {"answers": seen([1], present=1, cam="b"), "columns": {"recording": "cam"}},
            "a recording of this",
        ),
    ],
)
def test_refusals(boxes, options, message):
    with pytest.raises(ValueError, match=message):
        metagen.timeline(boxes, **options)


def test_real_people(data):
    found = sets.real(data, "people")
    assert sets.f1(metagen.timeline(found.detections).events, found.truth) > 0.95


@pytest.mark.slow
def test_real_recordings(data):
    rows = []
    for name in sets.REAL:
        found = sets.real(data, name)
        first, _, last = (sets.f1(x.events, found.truth) for x in sets.rounds(found))
        rows.append({"first": first, "last": last, **sets.rules_of_thumb(*found)})
    gains = pd.DataFrame(rows).eval("a = first - usual\nb = last - tuned")[["a", "b"]]
    assert (gains.min() > -0.02).all()
    assert (gains.mean() > 0).all()
