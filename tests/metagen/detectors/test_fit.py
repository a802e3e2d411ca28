"""`metagen.fit` on simulated output. Most files here share one compiled program."""

import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from benchmarks import detector_sets as sets
from metajax import metagen
from metajax.metagen.detectors import inference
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


def test_intervals_cover_sure_pairs_are_right_and_ghosts_are_seldom_reported_and_never_sure():
    covered, sure, ghosts = [], [], []
    for seed in range(30):
        data = simulate(ghosts=1, scores=seed % 2, seed=seed)
        audit = fit(data)
        covered.append(np.nan_to_num(sets.covered(audit, data.rates)[:, :4]).mean(axis=1))
        sure.append(sets.measures(audit, data.truth))
        ghosts.append(len(reported(audit, "c5")) / 120)
        assert audit.scenes["probability"][audit.scenes["category"] == "c5"].max() < 0.95
    error = np.std(covered, axis=0, ddof=1) / 30**0.5
    assert (np.mean(covered, axis=0) > 0.9 - 3 * error).all()
    sure = pd.DataFrame(sure)
    assert sure["true_and_sure"].mean() > 0.15
    assert sure["sure_but_wrong"].sum() < 0.05 * sure["sure"].sum()
    assert np.mean(ghosts) < 0.05  # the model's page lists this among its failures


@pytest.mark.parametrize("name", sets.KINDS)
def test_other_kinds_of_detector_are_not_sure_and_wrong_and_answers_mend_them(name):
    tables = sets.with_junk(**sets.KINDS[name], seed=20)
    before, after = (sets.measures(x, tables[2]) for x in sets.with_answers(*tables))
    for each in (before, after):
        assert each["sure_but_wrong"] <= 0.05 * each["sure"]
    assert after["f1"] > max(0.92, before["f1"] - 0.02)
    mistaken = sets.with_answers(*tables, wrong=(2, 11))[1]
    assert sets.measures(mistaken, tables[2])["f1"] > before["f1"] - 0.05


def test_answers_are_read_as_people_write_them(data, audit, tmp_path):
    asked = audit.questions
    assert list(asked) == ["scene", "category", "probability", "present"]
    assert asked["present"].isna().all()
    words = ["Yes", "no", 1, 0, *[""] * (len(asked) - 4)]
    filled = asked.assign(present=words, category=asked["category"].str.upper())
    filled.to_csv(path := tmp_path / "answers.csv", sep=";", index=False)
    again = fit(data, answers=[path, filled.head(2)])
    assert again.summary["counts"]["answers"] == 4
    judged = again.scenes.set_index(sets.pairs(again.scenes))["present"]
    assert judged.reindex(sets.pairs(asked.head(4)), fill_value=0).tolist() == [1, 0, 1, 0]
    assert not sets.pairs(again.questions).isin(sets.pairs(asked.head(4))).any()
    pd.testing.assert_frame_equal(fit(data, answers=asked).scenes, audit.scenes)

    for wrong, message in (
        (
            filled.assign(present="maybe"),
            "column 'present': expected 0 or 1, or yes or no, found 'maybe'",
        ),
        (filled.assign(scene="attic"), "column 'scene': expected a scene of this fit"),
        ([path, filled.head(1).assign(present=0)], "answers.csv, row 2 and .* opposite answers"),
    ):
        with pytest.raises(ValueError, match=message):
            fit(data, answers=wrong)


def test_answers_carry_over_to_later_scenes_and_revise_the_rates():
    tables = sets.with_junk(**sets.KINDS["faint junk"])
    before, after = sets.with_answers(*tables)
    later = sets.with_junk(**sets.KINDS["faint junk"], seed=1)
    applied = [
        metagen.fit(later[0], frames=later[1], learned=x.learned, update=False)
        for x in (before, after)
    ]
    assert (
        sets.measures(applied[1], later[2])["f1"] > sets.measures(applied[0], later[2])["f1"] + 0.05
    )
    counted = sets.counted_rates(*tables)["miss"].to_numpy()
    assert (
        abs(after.rates["miss"] - counted).mean() < abs(before.rates["miss"] - counted).mean() / 2
    )


def test_priors_are_used_recorded_and_checked(data, audit, tmp_path):
    priors = metagen.Priors(reality=(-3, 1))
    doubting = fit(data, priors=priors)
    assert doubting.scenes["probability"].sum() < 0.8 * audit.scenes["probability"].sum()
    assert metagen.Priors(**json.loads(json.dumps(doubting.summary))["priors"]) == priors
    doubting.learned.save(path := tmp_path / "learned.json")
    assert fit(data, learned=path, update=False).summary["priors"]["reality"] == [-3, 1]
    for wrong in ({"reality": 1}, {"reality": (0, 0)}, {"answer_error": 0.5}, {"clutter": "a"}):
        with pytest.raises(ValueError, match=f"the prior {next(iter(wrong))}"):
            metagen.Priors(**wrong)


def test_a_fit_that_has_not_converged_gives_no_result(data, monkeypatch):
    monkeypatch.setattr(inference, "MOST_PASSES", 5)
    with pytest.raises(ValueError, match="did not converge"):
        fit(data)


@pytest.mark.slow
def test_on_the_papers_data_it_nears_the_filter_that_knows_the_priors():
    own, of_smc = sets.on_the_papers_data(16)
    assert_mean(of_smc - own, 0.01, bias=0.01)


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
    assert status(audit)["c5"] == "ambiguous"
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
    assert not audit.summary["identified"]
    assert audit.scenes["probability"].max() < 0.95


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
        errors.append((audit.rates["miss"] - data.rates["miss"]).mean())
    assert_mean(errors, 0, bias=0.03)


def test_a_detector_that_does_not_know_a_category_is_no_witness_against_it():
    data = simulate(detectors=2, coverage=1, frames=(2, 6))
    boxes = data.detections
    boxes = boxes[(boxes["detector"] == "d1") | (boxes["category"] != "c1")]
    alone = fit(data._replace(detections=boxes), where={"detector": "d1"})
    both = fit(data._replace(detections=boxes))
    assert len(reported(both, "c1") ^ reported(alone, "c1")) <= 0.15 * len(reported(alone, "c1"))


def test_one_long_scene_neither_outweighs_short_ones_nor_makes_noise_sure(data, audit):
    rng, frames = np.random.default_rng(0), pd.DataFrame({"scene": 120, "frame": range(20_000)})
    noise = pd.concat(
        frames.sample(frac=rate, random_state=rng).assign(category=name)
        for name, rate in data.rates[["category", "false_alarm"]].to_numpy()
    )
    noise["score"] = 1 / (1 + np.exp(-rng.normal(-2, 1, len(noise))))
    both = metagen.fit(pd.concat([data.detections, noise]), frames=pd.concat([data.frames, frames]))
    for name in data.rates["category"]:
        assert len(reported(both, name) ^ reported(audit, name)) <= 2
    np.testing.assert_allclose(both.rates["miss"], audit.rates["miss"], atol=0.02)
    assert metagen.fit(noise, frames=frames).scenes["probability"].max() < 0.8


def test_bursts_of_false_alarms_are_flagged():
    data = simulate(frames=15, scores=False)
    starts = data.frames[data.frames["frame"] < 13].sample(frac=0.012, random_state=0)
    ghost = pd.concat(starts.assign(frame=starts["frame"] + x, category="ghost") for x in range(2))
    audit = fit(data._replace(detections=pd.concat([data.detections, ghost])))
    assert status(audit)["ghost"] == "seldom seen"
    assert audit.scenes["probability"][audit.scenes["category"] == "ghost"].max() < 0.9


def test_a_list_of_frames_that_lacks_the_empty_ones_is_refused(data):
    with pytest.raises(ValueError, match="every frame in --frames has a detection"):
        metagen.fit(data.detections, frames=data.detections)
    top_class = np.random.default_rng(0).choice(["a", "b", "c"], len(data.frames))
    assert len(fit(data._replace(detections=data.frames.assign(category=top_class))).rates) == 3


def test_scenes_are_not_learned_from_twice_but_their_names_may_return(data, audit):
    with pytest.raises(ValueError, match="already learned from these scenes"):
        fit(data, learned=audit.learned)
    with pytest.raises(ValueError, match="already learned from these scenes"):
        fit(data, learned=fit(part(data, range(60))).learned)
    assert fit(simulate(seed=1), learned=audit.learned).learned.scenes == 240


def test_a_stream_learns_what_one_fit_does_in_constant_memory(tmp_path):
    data = simulate(scenes=600, miss=(0.1, 0.4))
    learned, sizes = None, set()
    for first in range(0, 600, 120):
        audit = fit(part(data, range(first, first + 120)), learned=learned)
        audit.learned.save(learned := tmp_path / "learned.json")
        sizes.add(sum(x.size for x in audit.learned.arrays.values()))
    assert len(sizes) == 1
    assert audit.learned.scenes == 600
    whole = fit(data).rates
    for name in ("false_alarm", "miss", "prevalence"):
        width = whole[f"{name}_high"] - whole[f"{name}_low"]
        for column in (name, f"{name}_low", f"{name}_high"):
            assert (abs(audit.rates[column] - whole[column]) < width / 4).all(), column


def test_what_was_learned_applies_to_one_new_scene_and_stays_as_it_was(data, audit):
    scene = data.truth["scene"].value_counts().index[0]
    applied = fit(part(data, [scene]), learned=audit.learned, update=False)
    whole = audit.scenes[audit.scenes["scene"] == str(scene)]
    np.testing.assert_allclose(applied.scenes["probability"], whole["probability"], atol=0.01)
    jax.tree.map(np.testing.assert_array_equal, applied.learned.arrays, audit.learned.arrays)


def test_a_rare_category_whose_false_alarms_score_well_is_sure_only_where_it_repeats():
    data = simulate(ghosts=1, false_alarm=(0.03, 0.03), frames=10)
    boxes = data.detections.copy()
    boxes.loc[boxes["category"] == "c5", "score"] = 0.75
    there = data.frames[(data.frames["scene"] < 3) & (data.frames["frame"] < 7)]
    audit = fit(
        data._replace(detections=pd.concat([boxes, there.assign(category="c5", score=0.75)]))
    )
    own = audit.scenes[audit.scenes["category"] == "c5"]
    assert {"0", "1", "2"} <= reported(audit, "c5")
    assert own["probability"][own["detected"] < 7].max() < 0.95


def test_what_is_detected_alike_everywhere_is_ambiguous_and_has_no_cliff(data):
    boxes, found = data.detections.drop(columns="score"), []
    for count in (500, 501):
        wall = data.frames.sample(frac=1, random_state=0).head(count).assign(category="wall")
        audit = fit(data._replace(detections=pd.concat([boxes, wall])))
        assert status(audit)["wall"] == "ambiguous"
        found.append(audit.scenes["probability"][audit.scenes["category"] == "wall"].sum())
    assert found[0] == pytest.approx(found[1], abs=1)


def test_single_frames_with_scores_infer_nothing_and_one_recording_is_believed():
    audit = fit(simulate(frames=1, categories=1, objects=0.8, miss=(0.03, 0.03)))
    assert status(audit) == {"c1": "from scores alone"}
    assert audit.inferred.empty

    calls = pd.DataFrame({"scene": 0, "frame": range(20), "category": ["owl", "wind"] * 10})
    audit = metagen.fit(calls.assign(score=[0.99, 0.1] * 10), frames_per_scene=1200)
    assert audit.scenes["present"].tolist() == [1, 0]
    assert audit.rates.select_dtypes(float).isna().all(axis=None)


def test_a_noisy_detector_is_not_taken_to_see_everything():
    for seed in range(3):
        tables = sets.varied(scenes=120, seed=seed, **sets.VARIED["no scores, much noise"])
        found = sets.measures(metagen.fit(tables[0], frames=tables[1]), tables[2])
        assert found["f1"] > 0.9


def test_empty_scenes_make_no_faint_source_more_real():
    """Without chance detections, so that layer 1 has nothing to learn from them either."""
    boxes, frames, _ = sets.varied(scenes=30, chance=0, junk=0.3)
    padded = pd.concat(frames.assign(scene=frames["scene"] + 30 * x) for x in range(4))
    few, many = (metagen.fit(boxes, frames=x).verdicts["probability"] for x in (frames, padded))
    assert (many - few).mean() < 0.02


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


def test_format_1_opens_whole_and_goes_on(tmp_path):
    """The files were written by release 0.2.0, and must never be made again."""
    stored = Path(__file__).with_name("learned_format_1.json")
    learned = metagen.Learned.load(stored)
    old = {name: np.array(x) for name, x in json.loads(stored.read_text())["arrays"].items()}
    counted = old["hits"].sum(axis=3)[:, 0] / old["frames"][:, 0]
    data = simulate(seed=5)
    renamed = data.detections["category"].cat.rename_categories({"c1": "NA", "c2": "=fox"})
    data = data._replace(detections=data.detections.assign(category=renamed))
    rates = fit(data, learned=learned, update=False).rates.head(len(learned.categories))
    np.testing.assert_allclose(rates["false_alarm"], counted[0], atol=0.003)  # Jeffreys' half
    np.testing.assert_allclose(rates["miss"], 1 - counted[1], atol=0.003)
    audit = fit(data, learned=stored)
    assert audit.rates["category"].tolist() == ["=fox", "NA", "c3", "c4", "c5"]
    assert audit.learned.scenes == 220

    (damaged := tmp_path / "learned.json").write_text(
        stored.read_text().replace('"chances"', '"x"')
    )
    with pytest.raises(ValueError, match="not a whole learned"):
        metagen.Learned.load(damaged)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:-50], "not a whole learned.json"),
        (lambda text: "[]", "not a whole learned.json"),
        (lambda text: text.replace('"scenes": 120', '"scenes": 0'), "not a whole learned.json"),
        (lambda text: text.replace('"c1", ', ""), "not a whole learned.json"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "format 3.*upgrade"),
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
        ({"method": "em"}, "is for --model paper"),
        ({"model": "paper", "method": "gibbs"}, "unknown method"),
        ({"min_score": 0.5}, "is for --model paper"),
        ({"update": False}, "needs --learned"),
        ({"model": "paper", "one_per_scene": True}, "does not take --one-per-scene"),
        ({"priors": {}}, "priors must be"),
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


def test_the_papers_model_refuses_empty_scenes():
    with pytest.raises(ValueError, match="allows no empty scene"):
        fit(simulate(objects=0.3, scores=False, miss=(0.1, 0.3)), model="paper", method="em")


@pytest.mark.slow
def test_the_papers_model_gives_what_infer_gives(data):
    model = metagen.paper_model(allow_empty=True)
    audit = fit(data, model=model, min_score=0.2)
    kept = data.detections[data.detections["score"] >= 0.2]
    detected = pd.crosstab(kept["scene"], kept["category"]).reindex(range(120), fill_value=0)
    frames = data.frames.groupby("scene").size()
    expected = metagen.infer(jax.random.key(0), model, detected, frames)
    np.testing.assert_allclose(audit.rates["false_alarm"], expected.false_alarm, rtol=1e-4)
    assert audit.scenes["present"].sum() == expected.worlds.sum()


def test_a_file_too_large_to_learn_from_whole_is_judged_as_well_as_a_small_one():
    data = simulate(scenes=14_000, categories=40, false_alarm=(0.002, 0.01), miss=(0.1, 0.4))
    audit = fit(data, truth=data.truth)
    expected = sets.counted_rates(
        data.detections.astype({"category": str}), data.frames, data.truth
    )
    errors = (audit.rates.set_index("category")[list(expected)] - expected).abs().mean()
    assert errors["false_alarm"] < 1e-3
    assert errors["miss"] < 0.015
    assert audit.accuracy["accuracy"][0] > 0.85
