"""What `interfaces` runs. A new command needs a line in `COMMANDS`, and perhaps one in `TABLES`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from metajax import batch, metad, metagen, spe


class Command(NamedTuple):
    line: str
    """`{n}` is the size, and any other `{name}` is a file of `TABLES[name](n)`."""
    size: int
    similar: int | None = None
    """Marks a small fit, whose second run has a target. This size must compile nothing."""
    large: int | None = None
    """Run at this size, and at ten times it."""


class Call(NamedTuple):
    job: Callable[[int], Callable[[], Any]]
    """Makes the input of a size, and returns the call to time."""
    size: int
    grows: bool = False
    """Also run at ten times the size."""


def _ragged_spe(n):
    trials = spe.simulate(n_subjects=n, blocks=120).trials
    blocks = np.geomspace(2, 120, n)[trials["subject"].cat.codes]
    return trials[trials["block"] <= blocks]


def _ragged_metad(n):
    trials = metad.simulate(n_subjects=n, trials=2000).trials
    return trials[trials.index % 2000 < np.geomspace(10, 2000, n)[trials["subject"] - 1]]


def _slider(n):
    trials = metad.simulate(n_subjects=n, trials=400).trials
    return trials.assign(confidence=trials["confidence"] + np.random.default_rng(0).random(400 * n))


@functools.lru_cache(1)
def _detector(n, categories=6):
    return metagen.simulate_detections(scenes=n, categories=categories, objects=1)


def _audit(categories):
    def job(n):
        data = _detector(n, categories)
        return functools.partial(metagen.fit, data.detections, frames=data.frames)

    return job


TABLES = {
    "detections": lambda n: _detector(n).detections,
    "frames": lambda n: _detector(n).frames,
    "video": lambda n: metagen.simulate_video(frames=n).detections,
    "spe": lambda n: spe.simulate(n_subjects=n).trials,
    "ragged_spe": _ragged_spe,
    "metad": lambda n: metad.simulate(n_subjects=n).trials,
    "ragged_metad": _ragged_metad,
    "two_ratings": lambda n: metad.simulate(n_subjects=n, criteria=[1]).trials,
    "slider": _slider,
}

COMMANDS = [
    Command("spe fit {spe}", 28, similar=41, large=500),
    Command("metad fit {metad}", 46, similar=71, large=1000),
    Command("metagen fit {detections} --frames {frames}", 90, similar=120, large=5000),
    Command("metagen timeline {video}", 3000),
    Command("metagen study --systems {n}", 2000),
    Command("metagen sweep --method em --frames 2:6 --frames 5:15 --systems {n}", 2000),
    Command("spe simulate --n-subjects {n}", 28),
    Command("spe predict {spe} --set k_conf=0.01", 28),
    Command("spe fit {spe} --hierarchical", 28),
    Command("spe compare {spe} --model paper --model feedback", 28),
    Command("spe recover --experiments {n}", 10),
    Command("spe recency {spe}", 28),
    Command("metad simulate --n-subjects {n}", 46),
    Command("metad fit {metad} --method hierarchical", 46),
    Command("metad recover --experiments {n}", 10),
    Command("metad measures {metad}", 46),
    Command("metad compare {metad}", 46),
    Command("metad simulate-model --n-subjects {n}", 20),
    Command("metad recover-models --model SDT --model WEV --experiments {n}", 10),
    Command("metad power --slope 0.1 --n-subjects 40 --trials 100 --experiments {n}", 20),
]


def _on(table, call, **options):
    return lambda n: functools.partial(call, TABLES[table](n), **options)


def _sized(call, size, **options):
    return lambda n: functools.partial(call, **{size: n}, **options)


TABLE_CALLS = {
    "metagen.fit": Call(_audit(6), 5000, grows=True),
    "metagen.fit, 1 category": Call(_audit(1), 5),
    "metagen.fit, 200 categories": Call(_audit(200), 5000),
    "metagen.simulate_detections": Call(
        _sized(metagen.simulate_detections, "scenes"), 5000, grows=True
    ),
    "metagen.study": Call(_sized(metagen.study, "systems"), 2000, grows=True),
    "metagen.sweep": Call(_sized(metagen.sweep, "systems", method="em"), 2000, grows=True),
    "spe.simulate": Call(_sized(spe.simulate, "n_subjects"), 200, grows=True),
    "spe.load": Call(_on("spe", spe.load), 200, grows=True),
    "spe.fit": Call(_on("spe", spe.fit), 200, grows=True),
    "spe.fit, 2 to 120 blocks each": Call(_on("ragged_spe", spe.fit), 28),
    "spe.predict": Call(_on("spe", spe.predict, values={"k_conf": 0.01}), 200, grows=True),
    "spe.compare": Call(_on("spe", spe.compare, models=["paper", "feedback"]), 28),
    "spe.recover": Call(_sized(spe.recover, "experiments"), 2, grows=True),
    "spe.recency": Call(_on("spe", spe.recency), 200, grows=True),
    "metad.simulate": Call(_sized(metad.simulate, "n_subjects"), 1000, grows=True),
    "metad.load": Call(_on("metad", metad.load), 1000, grows=True),
    "metad.fit": Call(_on("metad", metad.fit), 1000, grows=True),
    "metad.fit, 10 to 2,000 trials each": Call(_on("ragged_metad", metad.fit), 46),
    "metad.fit, 2 ratings": Call(_on("two_ratings", metad.fit), 46),
    "metad.fit, 20 ratings": Call(_on("slider", metad.fit, bins=20), 46, grows=True),
    "metad.recover": Call(_sized(metad.recover, "experiments"), 2, grows=True),
}

KEY = np.zeros(2, np.uint32)  # a raw key, since JAX must not start on import
MODEL, SPE = metagen.paper_model(), spe.model()


def _detections(scenes, categories):
    """Made in NumPy, since `simulate` would compile for each shape."""
    rng = np.random.default_rng(0)
    present = np.arange(categories) == rng.integers(categories, size=(scenes, 1))
    frames = rng.integers(5, 16, scenes)
    return rng.binomial(frames[:, None], np.where(present, 0.85, 0.15)), frames


def _simulate(n):
    each = jax.jit(jax.vmap(lambda key: metagen.simulate(key, MODEL)))
    return functools.partial(each, jax.random.split(KEY, n))


def _infer(method, categories):
    return lambda n: functools.partial(
        metagen.infer, KEY, MODEL, *_detections(n, categories), method
    )


def _steps(n):
    scenes = list(zip(*_detections(n, 5), strict=True))

    def job():
        state = metagen.init(KEY, MODEL, categories=5)
        for detected, frames in scenes:
            state, _ = metagen.step(MODEL, state, detected, frames)
        return state

    return job


def _over_subjects(function):
    def job(n):
        blocks = spe.load(TABLES["spe"](n)).groups[0].blocks
        return functools.partial(jax.jit(jax.vmap(function)), blocks)

    return job


def _learn_and_choose(key):
    percept = spe.perceive(key, 0.017, 0.01, np.tile([60, 24], (10, 1)))
    alpha, beta = spe.trajectory(percept.confidence)
    return spe.p_task1(spe.Belief(alpha[-1, 0], beta[-1, 0]), spe.Belief(alpha[-1, 1], beta[-1, 1]))


def _fit_counts(n):
    counts = metad.load(TABLES["metad"](n)).counts
    return functools.partial(jax.jit(jax.vmap(metad.fit_counts)), counts)


ARRAY_CALLS = {
    "metagen.simulate": Call(_simulate, 256),
    "metagen.infer, 1 category": Call(_infer("smc", 1), 75),
    "metagen.infer, 200 categories": Call(_infer("smc", 200), 75),
    "metagen.infer, few scenes": Call(_infer("smc", 5), 5),
    "metagen.infer, many scenes": Call(_infer("smc", 5), 500, grows=True),
    "metagen.infer, paper, 200 categories": Call(_infer("paper", 200), 5),
    "metagen.infer, em, many scenes": Call(_infer("em", 5), 5000),
    "metagen.init and step": Call(_steps, 75, grows=True),
    "spe.fit_k_conf": Call(_over_subjects(lambda x: spe.fit_k_conf(SPE, x)), 28),
    "spe.log_likelihood": Call(_over_subjects(lambda x: spe.log_likelihood(SPE, {}, x)), 28),
    "spe.sample_beliefs": Call(
        _over_subjects(lambda x: spe.sample_beliefs(KEY, SPE, {}, x, runs=1000)), 28
    ),
    "metad.fit_counts": Call(_fit_counts, 1000),
    "batch.total of perceive, trajectory and p_task1": Call(
        lambda n: functools.partial(batch.total, _learn_and_choose, KEY, n), 10_000, grows=True
    ),
}
