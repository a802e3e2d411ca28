"""Detectors' output and crowds' labels with a known truth, and how a fit of them is measured."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from metajax import metagen

SCENE_SETS = {
    "rooms, RetinaNet": ("rooms", "retinanet"),
    "rooms, Faster R-CNN": ("rooms", "faster_rcnn"),
    "camera traps": ("camera_traps", "detections"),
    "sound events": ("sound_events", "detections"),
    "birdsong, BirdNET": ("birdsong", "birdnet"),
    "birdsong, HawkEars": ("birdsong", "hawkears"),
}
TWO_DETECTORS = {
    "rooms, both": ("rooms", "retinanet", "faster_rcnn"),
    "birdsong, both": ("birdsong", "birdnet", "hawkears"),
}
# Kinds of detector for `with_junk`. Scores are logits: a mean, and its spread between sources.
KINDS = {
    "junk that scores .85": {"junk": 0.8, "junk_score": (0.2, 1.2), "real_score": (7, 2)},
    "faint junk": {"junk": 0.3, "junk_score": (-2, 0.5), "real_score": (1.2, 0.8)},
    "faint objects": {"junk": 0, "junk_score": (-2, 0), "real_score": (-1, 0.8)},
    "widely spread scores": {"junk": 0, "junk_score": (-1, 0), "real_score": (3, 2.2)},
}
# For `varied`.
VARIED = {
    "ordinary": {},
    "twelve scenes": {"scenes": 12},
    "one category": {"categories": 1, "prevalence": 0.5},
    "one frame": {"frames": 1, "visible": (9, 1), "chance": 0.1},
    "80 categories": {"categories": 80, "prevalence": 0.03, "junk": 0.02, "chance": 0.005},
    "no scores": {"scores": False, "cut": 0.3},
    "no scores, much noise": {"scores": False, "chance": 0.2, "visible": (8, 2), "junk": 0},
    "cut at 0.5": {"cut": 0.5, "junk": 0.15, "levels": (3, 0, -2)},
    "all scores high": {"junk": 0.15, "levels": (5, 2, 1)},
    "a score for every class in every frame": {"chance": 5, "levels": (1, -1, -2.5), "cut": 0},
    "rare objects, more junk": {"prevalence": 0.03, "junk": 0.08, "levels": (2, 0, -2)},
}
SURE = 0.95


def real(data, name):
    """The detections, frames and truth of a published set in the folder of reference data."""
    folder, *files = (SCENE_SETS | TWO_DETECTORS)[name]

    def read(file):
        return pd.read_csv(Path(data, "detectors", folder, f"{file}.csv"))

    detections = {file: read(file) for file in files} if len(files) > 1 else read(*files)
    return detections, read("frames"), read("truth")


def real_crowd(data, name):
    folder = Path(data, "detectors", "crowd", name)
    return pd.read_csv(folder / "labels.csv"), pd.read_csv(folder / "truth.csv")


def peers(data):
    return pd.read_csv(Path(data, "detectors", "crowd", "peers.csv"))


def with_junk(junk, junk_score, real_score, scenes=120, seed=0):
    """Three categories in 20 frames a scene. A share `junk` of pairs has a false source."""
    rng, size = np.random.default_rng(seed), (scenes, 3, 1)
    real = rng.random(size) < np.array([0.7, 0.35, 0.2])[:, None]
    sources = (
        (real * rng.beta(4, 1, size), rng.normal(*real_score, size)),
        ((rng.random(size) < junk) * rng.beta(1, 3, size), rng.normal(*junk_score, size)),
        (0.02, np.full(size, junk_score[0] - 1)),
    )
    boxes = []
    for rate, level in sources:
        scene, category, frame = np.nonzero(rng.random((scenes, 3, 20)) < rate)
        score = 1 / (1 + np.exp(-rng.normal(level[scene, category, 0], 0.8)))
        columns = {"scene": scene, "frame": frame, "category": category, "score": score}
        boxes.append(pd.DataFrame(columns))
    frames = pd.DataFrame(list(np.ndindex(scenes, 20)), columns=["scene", "frame"])
    truth = pd.DataFrame(np.argwhere(real[..., 0]), columns=["scene", "category"])
    return pd.concat(boxes, ignore_index=True), frames, truth


def varied(
    *,
    scenes=200,
    categories=6,
    frames=10,
    prevalence=0.2,
    visible=(2, 1.5),
    junk=0.03,
    chance=0.02,
    levels=(1, -1, -2),
    cut=0.05,
    scores=True,
    seed=0,
):
    """Uneven categories. `levels` are the mean logits of objects, steady junk and chance."""
    rng, pair, each = np.random.default_rng(seed), (scenes, categories, 1), (categories, 1)
    size, weight = (scenes, categories, frames), rng.gamma(2, size=each)
    real = rng.random(pair) < prevalence * weight / weight.mean()
    steady = rng.random(pair) < junk * rng.exponential(size=each)
    best = np.full(size, -50.0)
    for rate, level in (
        (real * rng.beta(*visible, pair), rng.normal(levels[0], 1.2, pair)),
        (steady * rng.beta(1, 3, pair), rng.normal(levels[1], 0.8, pair)),
        (chance * rng.gamma(2, 0.5, each), levels[2]),
    ):
        best = np.where(rng.random(size) < rate, best.clip(min=rng.normal(level, 0.8, size)), best)
    score = 1 / (1 + np.exp(-best))
    kept = score > max(cut, 1e-3)
    boxes = pd.DataFrame(np.argwhere(kept), columns=["scene", "category", "frame"])
    return (
        boxes.assign(score=score[kept]) if scores else boxes,
        pd.DataFrame(list(np.ndindex(scenes, frames)), columns=["scene", "frame"]),
        pd.DataFrame(np.argwhere(real[..., 0]), columns=["scene", "category"]),
    )


def usual_rule(detections, frames, truth):
    """F1 of "any frame at 0.5 or more", or without scores, of majority vote."""
    if "score" in detections:
        kept = pairs(detections[detections["score"] >= 0.5]).unique()
    else:
        hits = detections.groupby(["scene", "category"], as_index=False)["frame"].nunique()
        kept = pairs(hits[2 * hits["frame"] > hits["scene"].map(frames["scene"].value_counts())])
    return 2 * kept.isin(pairs(truth)).sum() / (len(kept) + len(truth))


def pairs(table):
    return pd.MultiIndex.from_frame(table[["scene", "category"]].astype(str))


def measures(audit, truth):
    """F1 over pairs, and how many were given 95% or more."""
    true, sure = pairs(audit.scenes).isin(pairs(truth)), audit.scenes["probability"] >= SURE
    present = audit.scenes["present"] == 1
    return {
        "f1": 2 * (true & present).sum() / (len(truth) + present.sum()),
        "sure": sure.sum(),
        "sure_but_wrong": (sure & ~true).sum(),
        "true_and_sure": (sure & true).sum() / len(truth),
    }


def with_answers(detections, frames, truth, wrong=()):
    """The fits before and after two rounds of ten answers, of which those in `wrong` are false."""
    audits, answers = [metagen.fit(detections, frames=frames)], []
    for first in (0, 10):
        asked = audits[-1].questions.head(10)
        false = np.isin(first + np.arange(len(asked)), wrong)
        answers.append(asked.assign(present=pairs(asked).isin(pairs(truth)) ^ false))
        audits.append(metagen.fit(detections, frames=frames, answers=answers))
    return audits[0], audits[-1]


def rules_of_thumb(detections, frames, truth):
    """F1 of "any frame at 0.5 or more", and of the cut-off and share that suit the truth."""
    best = detections.groupby(["scene", "category", "frame"], observed=True)["score"].max()
    length, f1 = frames.groupby("scene").size(), {}
    for cut in np.arange(20) / 20:
        hits = (best >= cut).groupby(["scene", "category"], observed=True).sum().reset_index()
        share = hits["score"].to_numpy() / length[hits["scene"]].to_numpy()
        true = pairs(hits).isin(pairs(truth))
        for least in np.arange(20) / 20:
            kept = share > least
            f1[cut, least] = 2 * (kept & true).sum() / (kept.sum() + len(truth))
    return {"usual": f1[0.5, 0], "tuned": max(f1.values())}


def counted_rates(detections, frames, truth):
    """One detector's rates, counted from the truth."""
    hits = detections.groupby(["scene", "category"], observed=True)["frame"].nunique().unstack()
    length = frames.groupby("scene").size()
    hits = hits.reindex(length.index).fillna(0)
    present = pd.crosstab(truth["scene"], truth["category"]).reindex_like(hits) > 0
    rate = [(hits * x).sum() / x.mul(length, axis=0).sum() for x in (~present, present)]
    return pd.DataFrame({"false_alarm": rate[0], "miss": 1 - rate[1]})


def covered(audit, rates):
    """Whether each interval holds the true rate: `[rate, category]`. NaN where either is blank."""
    keys = list({"detector", "category"} & set(rates))
    table = audit.rates.merge(
        rates.astype(dict.fromkeys(keys, str)), on=keys, suffixes=("", "_true")
    )
    return np.array(
        [
            table[f"{x}_true"]
            .between(table[f"{x}_low"], table[f"{x}_high"])
            .astype(float)
            .where(table[[x, f"{x}_true"]].notna().all(axis=1))
            for x in ("false_alarm", "miss")
        ]
    )


def on_the_papers_data(systems):
    """Each system's accuracy under `fit`'s default, and under `smc` with the true priors."""
    model, keys = metagen.paper_model(), jax.random.split(jax.random.key(0), systems)

    def simulate_and_infer(key):
        data = metagen.simulate(key, model)
        worlds = metagen.infer(jax.random.fold_in(key, 1), model, data.detected, data.frames).worlds
        return data.detected, data.frames, data.worlds, (worlds == data.worlds).all(axis=1).mean()

    *data, of_smc = jax.device_get(jax.jit(jax.vmap(simulate_and_infer))(keys))
    own = []
    for detected, frames, worlds in zip(*data, strict=True):
        frame = np.arange(frames.max())
        tables = (
            pd.DataFrame(np.argwhere(marked), columns=names)
            for marked, names in (
                (frame < detected[..., None], ["scene", "category", "frame"]),
                (frame < frames[:, None], ["scene", "frame"]),
                (worlds, ["scene", "category"]),
            )
        )
        audit = metagen.fit(next(tables), frames=next(tables), truth=next(tables))
        own.append(audit.accuracy["accuracy"][0])
    return np.array(own), of_smc


def crowd(tasks, workers, classes, each=5, seed=0):
    """Answers of workers whose accuracy is uniform on 0.5 to 0.95, and the truth."""
    rng = np.random.default_rng(seed)
    truth, accuracy = rng.integers(classes, size=(tasks, 1)), rng.uniform(0.5, 0.95, workers)
    step = rng.integers(1, workers // each + 1, size=(tasks, 1))
    worker = (rng.integers(workers, size=(tasks, 1)) + step * np.arange(each)) % workers
    wrong = (truth + rng.integers(1, classes, worker.shape)) % classes
    label = np.where(rng.random(worker.shape) < accuracy[worker], truth, wrong)
    answers = {
        "task": np.arange(tasks).repeat(each),
        "worker": worker.ravel(),
        "label": label.ravel(),
    }
    return pd.DataFrame(answers), pd.DataFrame({"task": range(tasks), "label": truth[:, 0]})


def labelling_rules(classes, workers=0, items=1000, seed=0):
    """Rules that give one label or abstain, some of them alike, and perhaps a few workers."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(classes, rng.choice([1.5, 10]))) + 0.03
    shares /= shares.sum()
    truth, shape = rng.choice(classes, items, p=shares), rng.choice([2, 50])
    wordy, chance, rows = rng.gamma(shape, 1 / shape, items), rng.random(items), []
    for rule in range(rng.integers(6, 25)):
        label = rule if rule < classes else rng.integers(classes)
        right, coverage = rng.uniform(0.55, 0.95), rng.uniform(0.02, 0.3)
        fires = np.where(truth == label, right / shares[label], (1 - right) / (1 - shares[label]))
        fires *= min(coverage, 0.8 / fires.max())
        chance = chance if rng.random() < 0.3 else rng.random(items)
        rows += [(item, rule, label) for item in np.flatnonzero(chance < fires * wordy)]
    for worker in range(100, 100 + workers):
        wrong = (truth + rng.integers(1, classes, items)) % classes
        label = np.where(rng.random(items) < rng.uniform(0.55, 0.9), truth, wrong)
        rows += [(item, worker, label[item]) for item in np.flatnonzero(rng.random(items) < 0.3)]
    labels = pd.DataFrame(rows, columns=["item", "annotator", "label"])
    return labels, pd.DataFrame({"item": range(items), "label": truth})


def workers(classes, each, accuracy, count=20, pressers=0, seed=0):
    """600 items. The first `pressers` workers always say 0."""
    rng = np.random.default_rng(seed)
    truth, skill = rng.integers(classes, size=(600, 1)), rng.uniform(*accuracy, count)
    worker = rng.random((600, count)).argsort(axis=1)[:, :each]
    wrong = (truth + rng.integers(1, classes, worker.shape)) % classes
    label = np.where(rng.random(worker.shape) < skill[worker], truth, wrong) * (worker >= pressers)
    labels = {"item": np.arange(600).repeat(each), "worker": worker.ravel(), "label": label.ravel()}
    return pd.DataFrame(labels), pd.DataFrame({"item": range(600), "label": truth[:, 0]})


def rules(shares, knows, precision=(0.6, 0.95), coverage=(0.02, 0.3), workers=0, seed=0):
    """1,000 items, and a rule for each tuple of labels in `knows`."""
    rng, shares = np.random.default_rng(seed), np.divide(shares, sum(shares))
    truth, rows = rng.choice(len(shares), 1000, p=shares), []
    for rule, labels in enumerate(knows):
        said = np.full(1000, -1)
        for label in labels:
            right, share = rng.uniform(*precision), shares[label]
            fires = np.where(truth == label, right / share, (1 - right) / (1 - share))
            said[rng.random(1000) < fires * min(rng.uniform(*coverage), 0.8 / fires.max())] = label
        rows += [(item, rule, said[item]) for item in np.flatnonzero(said >= 0)]
    for worker in range(100, 100 + workers):
        wrong = (truth + rng.integers(1, len(shares), 1000)) % len(shares)
        said = np.where(rng.random(1000) < rng.uniform(0.6, 0.9), truth, wrong)
        rows += [(item, worker, said[item]) for item in np.flatnonzero(rng.random(1000) < 0.3)]
    labels = pd.DataFrame(rows, columns=["item", "annotator", "label"])
    return labels, pd.DataFrame({"item": range(1000), "label": truth})


_EVEN, _ONE_SIDED = [(0,), (1,)] * 6, [(0,)] * 10 + [(1,)] * 2
CROWDS = {
    "barely over chance": partial(workers, 2, 9, (0.52, 0.68)),
    "one label an item": partial(workers, 3, 1, (0.6, 0.9)),
    "two labels a worker": partial(workers, 2, 3, (0.6, 0.9), count=1000),
    "workers who press one button": partial(workers, 2, 5, (0.6, 0.9), pressers=6),
    "rules with two labels": partial(rules, (3, 2, 1), [(0, 1), (1, 2), (2, 0)] * 4),
    "rules that seldom fire, and workers": partial(
        rules, (1, 1, 1), [(0,), (1,), (2,)] * 9, coverage=(0.003, 0.02), workers=3
    ),
    "poor rules, and workers": partial(rules, (1, 1), _EVEN, precision=(0.5, 0.7), workers=4),
    "rules that are mostly for one class": partial(rules, (1, 1), _ONE_SIDED),
    "the same, and two workers": partial(rules, (1, 1), _ONE_SIDED, workers=2),
}


def crowd_measures(labels, truth):
    """Of the items with a label and a truth. The vote's ties share credit.

    `scenes` omits a class that nobody gave and that is under 0.1, so each item's omitted classes
    share its remaining probability evenly.
    """
    labels, truth = (x.rename(columns={"task": "item"}).astype(str) for x in (labels, truth))
    truth = truth[truth["item"].isin(labels["item"])]
    asked = pd.MultiIndex.from_frame(truth[["item", "label"]])
    scenes = metagen.fit(labels, one_per_scene=True).scenes.astype({"scene": str, "category": str})
    listed = scenes.set_index(["scene", "category"]).reindex(asked)
    rest = scenes.groupby("scene")["probability"].agg(["sum", "size"]).loc[truth["item"]]
    rest = (1 - rest["sum"]) / (labels["label"].nunique() - rest["size"]).clip(lower=1)
    probability = np.where(listed["probability"].isna(), rest, listed["probability"])
    votes = labels.groupby(["item", "label"]).size()
    best = votes == votes.groupby("item").transform("max")
    return {
        "accuracy": listed["present"].fillna(0).mean(),
        "log_loss": -np.log(probability.clip(min=1e-6)).mean(),
        "sure": (sure := scenes["scene"][scenes["probability"] >= SURE].isin(truth["item"]).sum()),
        "sure_but_wrong": sure - (listed["probability"] >= SURE).sum(),
        "vote": (best / best.groupby("item").transform("sum")).reindex(asked).fillna(0).mean(),
    }
