"""`metagen.fit` on simulated output. Most files here share one compiled program."""

import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from benchmarks import detector_sets as sets
from metajax import metagen, plots
from tests.support import assert_mean

SMALL = {"scenes": 120, "frames": (4, 10)}


def simulate(**options):
    return metagen.simulate_detections(**SMALL | options)


def fit(data, **options):
    return metagen.fit(data.detections, frames=data.frames, **options)


def part(data, scenes):
    return data._replace(
        **{
            name: x[x["scene"].isin(scenes)]
            for name, x in zip(data._fields[:3], data, strict=False)
        }
    )


def status(audit):
    return dict(zip(audit.rates["category"], audit.rates["status"], strict=True))


def reported(audit, category):
    return set(
        audit.scenes["scene"][
            (audit.scenes["category"] == category) & (audit.scenes["present"] == 1)
        ]
    )


@pytest.fixture(scope="module")
def data():
    return simulate(ghosts=1)


@pytest.fixture(scope="module")
def audit(data):
    return fit(data, truth=data.truth)


def test_intervals_cover_probabilities_are_calibrated_and_ghosts_stay_away():
    covered, excess, ghosts = [], [], []
    for seed in range(40):
        data = simulate(ghosts=1, scores=seed % 2, seed=seed)
        audit = fit(data, truth=data.truth)
        covered.append(sets.covered(audit, data.rates)[:, :4].mean(axis=1))
        table = audit.calibration.dropna()
        excess.append(np.average(table["probability"] - table["present"], weights=table["pairs"]))
        ghosts.append(audit.scenes["present"][audit.scenes["category"] == "c5"].sum() / 120)
    assert_mean(covered, 0.9)
    assert_mean(excess, 0, bias=0.01)
    assert np.mean(ghosts) < 0.005


def test_on_the_papers_data_it_nears_the_filter_that_knows_the_priors():
    own, of_smc = sets.on_the_papers_data(32)
    assert_mean(of_smc - own, 0.0075, bias=0.0075)


def test_the_tables_agree_with_each_other_and_with_the_file(data, audit):
    scenes = audit.scenes.astype({"scene": int, "category": str}).set_index(["scene", "category"])
    boxes = data.detections.astype({"category": str})
    hits = boxes.groupby(["scene", "category"]).size()
    assert scenes["detected"][scenes["detected"] > 0].to_dict() == hits.to_dict()
    kept = scenes["present"][pd.MultiIndex.from_frame(boxes[["scene", "category"]])] == 1
    assert ((audit.verdicts["verdict"] == "kept") == kept.to_numpy()).all()
    assert audit.review["expected_errors"].is_monotonic_decreasing
    assert sorted(audit.review["scene"].astype(int)) == list(range(120))

    wrong = set(scenes.index[scenes["present"] == 1]) ^ set(
        data.truth.itertuples(index=False, name=None)
    )
    own, majority = audit.accuracy["accuracy"][:2]
    assert own == pytest.approx(1 - len({scene for scene, _ in wrong}) / 120)
    assert own > majority + 0.2
    assert status(audit)["c5"] == "detected at random"
    assert audit.rates["miss"].isna().tolist() == [False] * 4 + [True]
    json.dumps(audit.summary, allow_nan=False)


def test_the_order_of_rows_and_repeated_boxes_change_nothing(data, audit):
    weaker = data.detections.assign(score=data.detections["score"] / 2)
    boxes = pd.concat([data.detections, weaker]).sample(frac=1, random_state=0)
    again = fit(data._replace(detections=boxes, frames=data.frames[::-1]))
    pd.testing.assert_frame_equal(again.scenes, audit.scenes)
    pd.testing.assert_frame_equal(again.rates, audit.rates)


def test_a_similar_file_of_another_size_compiles_nothing(audit, caplog):
    with jax.log_compiles():
        fit(simulate(scenes=70, categories=7, scores=False))
    assert not [line for line in caplog.messages if line.startswith("Compiling")]


def test_known_scenes_are_obeyed_and_give_the_counted_rates(data):
    empty = pd.DataFrame({"scene": range(120), "category": ""})
    audit = fit(data, known=pd.concat([data.truth, empty]))
    assert set(audit.scenes["probability"]) == {0, 1}
    assert audit.scenes["present"].sum() == len(data.truth)
    expected = sets.counted_rates(
        data.detections.astype({"category": str}), data.frames, data.truth
    )
    found = audit.rates[["false_alarm", "miss"]]
    np.testing.assert_allclose(found, expected, atol=0.015)  # Jeffreys' half a count


def test_single_frames_without_scores_identify_nothing():
    data = simulate(frames=1, scores=False)
    audit = fit(data)
    assert set(audit.rates["status"]) == {"not identified"}
    assert audit.rates.select_dtypes(float).isna().all(axis=None)
    assert audit.scenes["probability"].isna().all()
    assert audit.scenes["present"].sum() == len(data.detections)
    assert audit.learned is None


def test_categories_that_say_nothing_are_named(data):
    faint = data.frames.head(30).assign(category="faint", score=0.01)
    known = pd.DataFrame({"scene": [0], "category": ["hidden"]})
    boxes = pd.concat([data.detections.astype({"category": str}), faint])
    names = [f"c{i}" for i in range(1, 6)] + ["faint", "unused"]
    boxes["category"] = boxes["category"].map(names.index)
    audit = fit(data._replace(detections=boxes), classes=names, known=known)
    assert (status(audit)["faint"], status(audit)["unused"]) == (
        "only faint scores",
        "never detected",
    )
    assert "hidden" in audit.inferred["category"].tolist()


def test_frames_that_a_source_never_saw_are_no_misses():
    errors = []
    for seed in range(8):
        data = simulate(detectors=3, coverage=0.4, frames=(2, 6), seed=seed)
        audit = fit(data)
        assert audit.summary["correlation_between_sources"] < 0.25
        errors.append((audit.rates["miss"] - data.rates["miss"]).mean())
    assert_mean(errors, 0, bias=0.02)


def test_copies_of_one_source_make_it_no_surer():
    data = simulate(frames=(2, 4), scores=False)
    copies = metagen.fit(dict.fromkeys("abc", data.detections), frames=data.frames)
    assert copies.summary["correlation_between_sources"] > 0.95
    assert copies.review["expected_errors"].mean() > 0.1


def test_a_crowd_with_a_liar_is_judged_better_than_by_vote():
    answers, truth = sets.crowd(tasks=120, workers=12, classes=3)
    answers.loc[answers["worker"] == 0, "label"] = (
        truth["label"][answers["task"]].to_numpy()[answers["worker"] == 0] + 1
    ) % 3
    audit = metagen.fit(answers, truth=truth, one_per_scene=True)
    own, vote = audit.accuracy["accuracy"]
    assert own > vote
    assert (audit.scenes.groupby("scene")["present"].sum() == 1).all()
    confusion = audit.confusion["probability"].to_numpy().reshape(12, 3, 3)
    np.testing.assert_allclose(confusion.sum(axis=2), 1, atol=1e-4)
    assert confusion[0].argmax(axis=1).tolist() == [1, 2, 0]
    assert len(plots.confusion(audit).axes[0].images) == 1
    assert len(plots.rates(audit).axes[0].lines[0].get_xdata()) == 12


def test_a_stream_learns_what_one_fit_does_in_constant_memory(tmp_path):
    data = simulate(scenes=600, miss=(0.1, 0.4))
    learned, sizes = None, set()
    for first in range(0, 600, 120):
        audit = fit(part(data, range(first, first + 120)), learned=learned)
        audit.learned.save(learned := tmp_path / "learned.json")
        sizes.add(sum(x.size for x in audit.learned.arrays.values()))
    assert len(sizes) == 1
    assert audit.learned.scenes == 600
    expected = sets.counted_rates(
        data.detections.astype({"category": str}), data.frames, data.truth
    )
    for name in expected:
        half = (audit.rates[f"{name}_high"] - audit.rates[f"{name}_low"]) / 2
        assert (abs(audit.rates[name] - expected[name].to_numpy()) < 2 * half).all()


def test_what_was_learned_applies_to_one_new_scene_and_stays_as_it_was(data, audit):
    scene = data.truth["scene"].value_counts().index[0]
    applied = fit(part(data, [scene]), learned=audit.learned, update=False)
    whole = audit.scenes[audit.scenes["scene"] == str(scene)]
    np.testing.assert_allclose(applied.scenes["probability"], whole["probability"], atol=0.1)
    jax.tree.map(np.testing.assert_array_equal, applied.learned.arrays, audit.learned.arrays)


def test_a_rare_category_whose_false_alarms_score_well_stays_rare():
    data = simulate(ghosts=1, false_alarm=(0.03, 0.03), frames=10)
    boxes = data.detections.copy()
    boxes.loc[boxes["category"] == "c5", "score"] = 0.75
    there = data.frames[(data.frames["scene"] < 3) & (data.frames["frame"] < 7)]
    audit = fit(
        data._replace(detections=pd.concat([boxes, there.assign(category="c5", score=0.75)]))
    )
    assert reported(audit, "c5") == {"0", "1", "2"}


def test_scores_that_are_all_alike_say_no_more_than_none():
    data = simulate(scores=False)
    alike = fit(data._replace(detections=data.detections.assign(score=1.0)), truth=data.truth)
    none = fit(data, truth=data.truth)
    assert alike.accuracy["brier"][0] == pytest.approx(none.accuracy["brier"][0], abs=0.003)


def test_what_is_detected_in_most_frames_of_every_scene_is_always_there(data):
    fixture = data.frames.sample(frac=0.6, random_state=0).assign(category="wall")
    audit = fit(
        data._replace(detections=pd.concat([data.detections.drop(columns="score"), fixture]))
    )
    assert len(reported(audit, "wall")) == 120
    assert status(audit)["wall"] == "always present"


def test_single_frames_with_scores_infer_nothing_and_one_recording_is_believed():
    audit = fit(simulate(frames=1, categories=1, objects=0.8, miss=(0.03, 0.03)))
    assert status(audit) == {"c1": "from scores alone"}
    assert audit.inferred.empty

    calls = pd.DataFrame({"scene": 0, "frame": range(20), "category": ["owl", "wind"] * 10})
    audit = metagen.fit(calls.assign(score=[0.99, 0.1] * 10), frames_per_scene=1200)
    assert audit.scenes["present"].tolist() == [1, 0]
    assert audit.rates.select_dtypes(float).isna().all(axis=None)


def test_each_source_is_screened_at_its_own_rate():
    data = simulate(detectors=3, coverage=0, ghosts=1, frames=8)
    own = data.frames[data.frames["detector"] == "d1"].sample(frac=0.15, random_state=0)
    ghost = own.assign(category="ghost", score=0.8)
    audit = fit(data._replace(detections=pd.concat([data.detections, ghost])))
    assert status(audit)["ghost"] == "detected at random"
    assert not reported(audit, "ghost")


def test_one_class_a_scene_with_mostly_empty_scenes_and_frames():
    rng, frames = np.random.default_rng(0), simulate(frames=4).frames
    held = rng.choice(["", "cat", "dog"], 120, p=[0.7, 0.15, 0.15])
    label = np.where(rng.random(480) < 0.75, held[frames["scene"]], "")
    label = np.where(false := rng.random(480) < 0.04, rng.choice(["cat", "dog"], 480), label)
    boxes = frames.assign(
        category=label, score=np.where(false, rng.beta(2, 4, 480), rng.beta(5, 2, 480))
    )
    truth = pd.DataFrame({"scene": range(120), "category": held})
    audit = metagen.fit(boxes[label != ""], frames=frames, truth=truth, one_per_scene=True)
    assert audit.accuracy["accuracy"][0] > 0.95


def test_known_files_are_read_as_meant(data, audit):
    corrected = audit.scenes.head(12).assign(present=lambda x: 1 - x["present"])
    again = fit(data, known=corrected).scenes.merge(corrected, on=["scene", "category"])
    assert again["present_x"].tolist() == corrected["present"].tolist()
    with pytest.raises(ValueError, match="review table"):
        fit(data, known=audit.review)
    (warning,) = fit(data, known=data.truth.head(9).replace("c1", "cl")).summary["warnings"]
    assert "spelling of 'cl'" in warning
    one = fit(data, truth=data.truth, where={"category": "c1"})
    assert one.accuracy["recall"][0] > 0.8


def test_format_1_opens_whole_and_goes_on(data, tmp_path):
    """The files were written by release 0.2.0, and must never be made again."""
    stored = Path(__file__).with_name("learned_format_1.json")
    learned = metagen.Learned.load(stored)
    for name, values in json.loads(stored.read_text())["arrays"].items():
        np.testing.assert_array_equal(learned.arrays[name], values)
    renamed = data.detections["category"].cat.rename_categories({"c1": "NA", "c2": "=fox"})
    audit = fit(data._replace(detections=data.detections.assign(category=renamed)), learned=stored)
    assert audit.rates["category"].tolist() == ["=fox", "NA", "c3", "c4", "c5"]
    assert audit.learned.scenes == 220

    stored = stored.with_stem("learned_format_1_one_per_scene")
    applied = metagen.fit(sets.crowd(120, 12, 3, seed=1)[0], learned=stored, update=False)
    for name, values in json.loads(stored.read_text())["arrays"].items():
        np.testing.assert_array_equal(applied.learned.arrays[name], values)
    assert applied.scenes["present"].sum() == 120


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-50], "not a whole learned.json"),
        (lambda text: "[]", "not a whole learned.json"),
        (lambda text: text.replace('"scenes": 120', '"scenes": 0'), "not a whole learned.json"),
        (lambda text: text.replace('"c1", ', ""), "not a whole learned.json"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*upgrade"),
    ],
)
def test_a_damaged_or_later_file_is_refused(audit, tmp_path, edit, message):
    audit.learned.save(path := tmp_path / "learned.json")
    path.write_text(edit(path.read_text()))
    with pytest.raises(ValueError, match=message):
        metagen.Learned.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "other"}, "unknown model"),
        ({"method": "em"}, "unknown method"),
        ({"min_score": 0.5}, "is for --model paper"),
        ({"update": False}, "needs --learned"),
        ({"model": "paper", "one_per_scene": True}, "does not take --one-per-scene"),
        ({"sweeps": 1}, "sweeps must be"),
        ({"learned": 3}, "learned must be"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **options)


def test_scores_cannot_come_or_go_in_a_stream(audit):
    with pytest.raises(ValueError, match="gives no scores here"):
        fit(simulate(scores=False), learned=audit.learned)


@pytest.mark.slow
def test_long_scenes_keep_objects_and_drop_short_bursts():
    data = simulate(scenes=100, categories=3, frames=1000, objects=1, false_alarm=(0, 0))
    rng = np.random.default_rng(0)
    bursts = [
        (scene, frame, category, score)
        for scene, category, start, score in zip(
            rng.integers(100, size=150),
            rng.choice(["c1", "c2", "c3"], 150),
            rng.integers(900, size=150),
            rng.beta(2, 4, 150),
            strict=True,
        )
        for frame in range(start, start + rng.geometric(1 / 8))
    ]
    boxes = pd.concat([data.detections, pd.DataFrame(bursts, columns=data.detections.columns)])
    assert fit(data._replace(detections=boxes), truth=data.truth).accuracy["accuracy"][0] > 0.9


def test_the_particle_filter_runs_on_the_same_model(data, audit):
    filtered = fit(data, truth=data.truth, method="smc")
    assert filtered.accuracy["accuracy"][0] > audit.accuracy["accuracy"][0] - 0.1
    assert not filtered.scenes["probability"].equals(audit.scenes["probability"])


@pytest.mark.slow
def test_the_papers_model_gives_what_infer_gives(data):
    audit = fit(data, model="paper", min_score=0.2)
    kept = data.detections[data.detections["score"] >= 0.2]
    detected = pd.crosstab(kept["scene"], kept["category"]).reindex(range(120), fill_value=0)
    frames = data.frames.groupby("scene").size()
    expected = metagen.infer(jax.random.key(0), metagen.paper_model(), detected, frames)
    np.testing.assert_allclose(audit.rates["false_alarm"], expected.false_alarm, rtol=1e-4)
    assert audit.scenes["present"].sum() == expected.worlds.sum()


def test_a_file_of_many_blocks_is_judged_as_well_as_a_small_one():
    data = simulate(scenes=20_000, categories=40, false_alarm=(0.002, 0.01), miss=(0.1, 0.4))
    audit = fit(data, truth=data.truth, sweeps=8)
    expected = sets.counted_rates(
        data.detections.astype({"category": str}), data.frames, data.truth
    )
    errors = (audit.rates.set_index("category")[list(expected)] - expected).abs().mean()
    assert errors["false_alarm"] < 3e-4
    assert errors["miss"] < 0.015
    assert audit.accuracy["accuracy"][0] > 0.85
