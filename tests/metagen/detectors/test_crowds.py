"""One class a scene: the log joint against its equations, and fits of simulated crowds."""

import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special

from benchmarks import detector_sets as sets
from metajax import metagen, plots
from metajax.metagen.detectors import crowds

PRIORS = metagen.Priors()


def chosen(audit):
    return audit.scenes[audit.scenes["present"] == 1].astype({"scene": int, "category": int})


def test_the_log_joint_and_its_gradient_follow_the_equations():
    """Sources 0 and 1 are workers, and 2 and 3 are rules."""
    rng, classes = np.random.default_rng(0), 3
    rows = [(0, 0, 1), (0, 1, 2), (0, 2, 0), (1, 0, 0), (2, 2, 0), (2, 3, 1), (3, 1, 1)]
    item, source, label = np.array(rows).T
    shapes = 3, 1, 1, 4, (3, 3), (4, 3, 3), (4, 3), (2, 3)
    point = crowds.Parameters._make(rng.normal(0, 0.5, x) for x in shapes)
    point = point._replace(ability=point.ability + 2)
    expected, vote = rng.dirichlet(np.ones(classes), 2), np.array([1.0, 2, 3])
    rules = crowds.Rules(np.array([6, 10]), expected, np.full(2, 2.0), np.array([2, 1]) / 3)
    voice = np.array([0.5, 0.5, 0, 0])
    fired = np.array([True, False, True, False])
    scores = np.array([0.6, 1, 1, 0.3, 1, 1, 0.9])
    crowd = crowds.Crowd(
        item, source * 3 + label, np.ones(7), scores, np.ones(4), fired, None, rules, vote, voice
    )
    nothing = crowds.Tally(np.zeros((2, 3, 4, 3)), np.zeros((2, 3)), np.zeros(2))

    def by_hand(x):
        precision = special.softmax(np.log(expected) + x.precision, axis=1)
        when_fired, clear = rules.share @ precision, special.expit(x.clear_share[0])
        joint = np.where(fired[:, None], when_fired, special.softmax(x.share))[..., None]
        joint = joint * [clear, 1 - clear]

        def labels(j, k, clarity):
            seen = (x.ability + x.own_ability[j]) * (np.arange(3) == k)
            seen = seen + x.confusion[:, k] + x.own_confusion[j, :, k]
            return special.softmax(clarity * seen + x.bias[j])

        for row, k, d in np.ndindex(7, 3, 2):
            (i, j, said), score = rows[row], scores[row]
            worker = score * labels(j, k, (1, 0.05)[d])[said] + (1 - score) / 3
            joint[i, k, d] *= precision[j - 2, k] / when_fired[k] if j > 1 else worker
        normal = zip(crowds.normal_priors(PRIORS, 3), x[:-1], strict=True)
        prior = sum(-(((y - mean) / sd) ** 2).sum() / 2 for (mean, sd), y in normal)
        prior += vote @ special.log_softmax(x.share)
        prior += np.log(np.mean([labels(j, k, 1)[k] for j, k in np.ndindex(2, 3)]) - 1 / 3)
        total = joint.sum(axis=(1, 2))
        value = np.log(total).sum() + prior + (2 * expected * np.log(precision)).sum()
        return value, joint.sum(axis=2) / total[:, None]

    kernel = jax.value_and_grad(lambda x: crowds.log_joint(x, crowd, nothing, PRIORS), has_aux=True)
    both = jax.tree.map(lambda x: np.float32([x, x]), point)
    (value, posterior), gradient = jax.tree.map(
        lambda x: x[1], jax.device_get(jax.jit(jax.vmap(kernel))(both))
    )
    assert value == pytest.approx(by_hand(point)[0], rel=1e-5)
    np.testing.assert_allclose(np.exp(posterior.log_classes.T), by_hand(point)[1], atol=1e-5)
    for field, slope in gradient._asdict().items():
        step, at = rng.normal(0, 1e-5, slope.shape), getattr(point, field)
        ahead, behind = (by_hand(point._replace(**{field: at + x}))[0] for x in (step, -step))
        assert (slope * step).sum() == pytest.approx((ahead - behind) / 2, rel=1e-3), field


def test_a_crowd_with_a_liar_is_judged_better_than_by_vote():
    labels, truth = sets.crowd(tasks=300, workers=12, classes=3)
    lies = (truth["label"][labels["task"]].to_numpy() + 1) % 3
    labels["label"] = labels["label"].mask(labels["worker"] == 0, lies)
    audit = metagen.fit(labels, truth=truth, one_per_scene=True)
    own, vote = audit.accuracy["accuracy"]
    assert own > vote
    assert (audit.scenes.groupby("scene")["present"].sum() == 1).all()
    confusion = audit.confusion["probability"].to_numpy().reshape(12, 3, 3)
    np.testing.assert_allclose(confusion.sum(axis=2), 1, atol=1e-4)
    assert confusion[0].argmax(axis=1).tolist() == [1, 2, 0]
    assert len(plots.confusion(audit).axes[0].images) == 1
    assert len(plots.rates(audit).axes[0].lines[0].get_xdata()) == 12


def test_labelling_rules_are_not_worse_than_their_vote():
    found = [sets.crowd_measures(*sets.labelling_rules(3, seed=x)) for x in range(50, 56)]
    assert min(x["accuracy"] - x["vote"] for x in found) > -0.025


@pytest.mark.parametrize(
    "name",
    [
        "barely over chance",
        "one label an item",
        "workers who press one button",
        "rules with two labels",
        "rules that seldom fire, and workers",
    ],
)
def test_an_awkward_crowd_is_neither_under_its_vote_nor_sure_and_wrong(name):
    found = pd.DataFrame(sets.crowd_measures(*sets.CROWDS[name](seed=x)) for x in range(3))
    assert (found["accuracy"] - found["vote"]).mean() > -0.025
    assert found["sure_but_wrong"].sum() <= 0.05 * found["sure"].sum()


def test_rules_alone_are_never_sure():
    labels, _ = sets.CROWDS["rules that are mostly for one class"]()
    assert metagen.fit(labels, one_per_scene=True).scenes["probability"].max() < 0.95


def test_workers_with_three_labels_each_share_what_is_learned():
    rng = np.random.default_rng(0)
    truth, item = rng.integers(3, size=600), np.repeat(np.arange(600), 5)
    label = np.where(rng.random(3000) < 0.7, truth[item], rng.integers(3, size=3000))
    labels = pd.DataFrame({"item": item, "worker": rng.permutation(3000) % 1000, "label": label})
    audit = metagen.fit(labels, one_per_scene=True)
    assert audit.rates["miss"].mean() == pytest.approx(0.2, abs=4.5 * 0.4 / 3000**0.5)
    assert abs(audit.summary["correlation_between_sources"]) < 4.5 / 6000**0.5
    best = chosen(audit)
    sure = best[best["probability"] >= 0.95]
    assert len(sure) > 200
    assert (sure["category"] == truth[sure["scene"]]).mean() > 0.95


def test_answers_and_known_items_are_obeyed_and_not_asked_again():
    labels, _ = sets.crowd(120, 12, 3)
    first = metagen.fit(labels, one_per_scene=True)
    assert first.questions["probability"].mean() < chosen(first)["probability"].mean() - 0.2
    sure = chosen(first).nlargest(2, "probability")
    other = sure.assign(category=(sure["category"] + 1) % 3)
    answers = [first.questions.head(5).assign(present="no"), other[:1]]
    audit = metagen.fit(labels, one_per_scene=True, answers=answers, known=other[1:])
    present = sets.pairs(chosen(audit))
    assert sets.pairs(other).isin(present).all()
    assert not sets.pairs(answers[0]).isin(present).any()
    assert not sets.pairs(audit.questions).isin(sets.pairs(pd.concat([*answers, other]))).any()
    with pytest.raises(ValueError, match="several classes"):
        metagen.fit(labels, one_per_scene=True, answers=pd.concat([sure, other]))


def test_a_stream_of_items_learns_what_one_fit_does():
    labels, _ = sets.crowd(900, 12, 3)
    whole, learned = metagen.fit(labels, one_per_scene=True), None
    for _, batch in labels.groupby(labels["task"] // 300):
        audit = metagen.fit(batch, one_per_scene=True, learned=learned)
        learned = audit.learned
    np.testing.assert_allclose(audit.rates["miss"], whole.rates["miss"], atol=0.03)
    applied = metagen.fit(labels, learned=learned, update=False)
    both = applied.scenes.merge(whole.scenes, on=["scene", "category"])
    np.testing.assert_allclose(both["probability_x"], both["probability_y"], atol=0.1)


def test_a_detector_of_mostly_empty_scenes_and_frames():
    rng = np.random.default_rng(0)
    frames = pd.DataFrame(list(np.ndindex(120, 4)), columns=["scene", "frame"])
    held = rng.choice(["", "cat", "dog"], 120, p=[0.7, 0.15, 0.15])
    label = np.where(rng.random(480) < 0.75, held[frames["scene"]], "")
    label = np.where(false := rng.random(480) < 0.04, rng.choice(["cat", "dog"], 480), label)
    score = np.where(false, rng.beta(2, 4, 480), rng.beta(5, 2, 480))
    boxes = frames.assign(category=label, score=score)[label != ""]
    truth = pd.DataFrame({"scene": range(120), "category": held})
    audit = metagen.fit(boxes, frames=frames, truth=truth, one_per_scene=True)
    assert audit.accuracy["accuracy"][0] > 0.95
    assert audit.rates_by_score.groupby("category")["miss"].is_monotonic_increasing.all()


def test_format_1_keeps_its_counts_and_judges_by_them():
    """Release 0.2.0 wrote the file, and it must never be made again."""
    stored = Path(__file__).with_name("learned_format_1_one_per_scene.json")
    counts = np.array(json.loads(stored.read_text())["arrays"]["labels"]).sum(axis=3)
    learned = metagen.Learned.load(stored)
    np.testing.assert_allclose(learned.arrays["labels"], counts)
    accuracy = np.einsum("skk->s", counts) / counts.sum(axis=(1, 2))
    best, worst = (learned.detectors[x] for x in (accuracy.argmax(), accuracy.argmin()))
    rows = [(x, best, x % 3) for x in range(6)] + [(x, worst, (x + 1) % 3) for x in range(6)]
    labels = pd.DataFrame(rows, columns=["item", "worker", "label"])
    applied = metagen.fit(labels, learned=learned, update=False)
    assert chosen(applied)["category"].tolist() == [0, 1, 2] * 2
