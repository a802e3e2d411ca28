"""From evidence and what was learned before, to judged scenes and what is learned now."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from metajax.batch import check_memory, padded_length
from metajax.metagen.audit import packing, screening, shared_errors
from metajax.metagen.audit.evidence import EVIDENT, NOTHING, Evidence
from metajax.metagen.audit.learned import Learned, array_shapes, cells
from metajax.metagen.audit.packing import Layout, Shape
from metajax.metagen.engines.gibbs import Moments, Schedule
from metajax.metagen.parts import Model, Parts
from metajax.metagen.real import kernels
from metajax.metagen.real.confusion import Answers, Confusion
from metajax.metagen.real.prevalence import AnySet, Census, OneClass, Shares
from metajax.metagen.real.scored_frames import ScoredFrames, Tally

METHODS = ("gibbs", "smc")
MOST_SWEEPS = 4096
_CHAINS = 8
_SWEEPS, _FEWEST_SWEEPS = 160, 12
# Values computed, over all chains and sweeps. One class a scene has no slow directions.
_WORK = {False: 8e7, True: 1e7}


class Outcome(NamedTuple):
    presence: Float[np.ndarray, "scene category"]
    world: Bool[np.ndarray, "scene category"]
    reports: dict[str, Moments]
    learned: Learned
    draws: int


def learn(
    key: Any, evidence: Evidence, before: Learned, *, method: str, update: bool, sweeps: int | None
) -> Outcome:
    shape = padded(before.shape())
    layout = packing.lay_out(evidence, shape)
    chains, schedule = plan(layout, shape, sweeps, update)
    stored = 10 * chains * cells(shape) + 4 * layout.blocks * layout.lanes * shape.categories
    check_memory(0, "fit fewer scenes, categories or sources at a time", host=4 * stored)
    learned = with_counts(before, evidence) if update else before
    model = model_of(learned, evidence)
    blocks: Any = jax.device_put(packing.pack(evidence, shape, layout))
    found = kernels.sample(key, model, blocks, schedule, chains)
    lowest = min(EVIDENT, shape.bins - 1)
    false_alarms = np.asarray(found.reports["detection"].mean)[0, ..., lowest]
    if (fixtures := screening.fixtures(learned, false_alarms)).any():
        known = np.array(blocks.known)
        known[:, np.flatnonzero(fixtures)] += known[:, np.flatnonzero(fixtures)] == 0
        blocks = blocks._replace(known=known)
        found = kernels.sample(key, model, blocks, schedule, chains)
    if method == "smc":
        scenes = packing.pack(evidence, shape, Layout(len(evidence.frames), 1, layout.work))
        filtered = kernels.run_filter(key, model, scenes, blocks)
        reports = {
            name: x._replace(between=found.reports[name].between)
            for name, x in filtered.reports.items()
        }
        found = filtered._replace(reports=reports)
    outcome = unpadded(found, layout, evidence, learned)
    reports, arrays = dict(outcome.reports), dict(learned.arrays)

    # The doubt that earlier scenes left fades as their share does.
    share = before.scenes / learned.scenes
    for name, x in reports.items():
        arrays[f"{name}_variance"] = x.between + share**2 * arrays[f"{name}_variance"]
        reports[name] = x._replace(between=arrays[f"{name}_variance"])
    if update:
        arrays = with_statistics(arrays, found.statistics)
        rates = reports["detection"].mean[..., lowest]
        errors = shared_errors.measure(evidence, outcome.presence, rates, lowest)
        arrays["shared_error"] = arrays["shared_error"] + errors
        learned = dataclasses.replace(learned, arrays=arrays)

    if (trust := shared_errors.trust(evidence, learned.arrays["shared_error"])) is not None:
        blocks = blocks._replace(trust=layout.by_block(trust[:, None].astype(np.float32), 1)[:, 0])
        again = plan(layout, shape, sweeps, update=False)[1]
        found = kernels.sample(key, model_of(learned, evidence), blocks, again, chains)
        outcome = unpadded(found, layout, evidence, learned)
    return Outcome(outcome.presence, outcome.world, reports, learned, chains * int(schedule.kept))


def padded(shape: Shape) -> Shape:
    categories = shape.categories if shape.one_per_scene else -(-shape.categories // 8) * 8
    return shape._replace(sources=padded_length(shape.sources), categories=categories)


def model_of(learned: Learned, evidence: Evidence) -> Model:
    shape = padded(learned.shape())
    arrays = learned.resized(shape)
    scored = np.zeros(shape.sources, bool)
    scored[: len(learned.scored)] = learned.scored

    def belief(kind: Any) -> Any:
        return kind(*(arrays[name] for name in kind._fields))

    if learned.one_per_scene:
        arrays["nothing"] = np.array([name == NOTHING for name in learned.categories], float)
        labels = np.outer(scored, 1 - arrays["nothing"])
        return Model(OneClass(belief(Shares)), Confusion(belief(Answers), labels))
    possible = np.zeros(shape.categories, bool)
    detected = screening.evident_hits(learned.arrays) > 0
    detected[evidence.pairs.category[evidence.pairs.hits[EVIDENT] > 0]] = True
    possible[: len(detected)] = detected & ~screening.screen(learned).never_there
    possible |= arrays["seen_in_known"] > 0
    if evidence.known is not None:
        possible[: evidence.known.shape[1]] |= (evidence.known > 0).any(axis=0)
    return Model(AnySet(belief(Census), possible), ScoredFrames(belief(Tally), scored))


def unpadded(
    found: kernels.Inferred, layout: Layout, evidence: Evidence, learned: Learned
) -> Outcome:
    presence, world = (
        layout.by_scene(np.asarray(x)[:, : len(learned.categories)], len(evidence.frames))
        for x in found[:2]
    )
    shapes = array_shapes(learned.shape())
    reports = {
        name: Moments._make(_cut(x, shapes[f"{name}_variance"]) for x in moments)
        for name, moments in jax.device_get(found.reports).items()
    }
    return Outcome(presence, world, reports, learned, 0)


def with_statistics(arrays: Mapping[str, np.ndarray], statistics: Parts) -> dict[str, np.ndarray]:
    added = {name: x for part in jax.device_get(statistics) for name, x in part._asdict().items()}
    return {
        name: x + np.maximum(_cut(added[name], x.shape), 0) if name in added else x
        for name, x in arrays.items()
    }


def _cut(padded: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return padded[tuple(map(slice, shape))].astype(float)


def with_counts(learned: Learned, evidence: Evidence) -> Learned:
    """Add what needs no inference."""
    categories, known = len(learned.categories), evidence.known
    counts = {
        **screening.count_repeats(evidence, learned),
        "detected": np.bincount(evidence.pairs.category, minlength=categories),
        "seen_in_known": 0 if known is None else (known > 0).sum(axis=0),
    }
    return dataclasses.replace(
        learned,
        scenes=learned.scenes + len(evidence.frames),
        known_scenes=learned.known_scenes + (0 if known is None else int((known[:, 0] != 0).sum())),
        arrays={name: x + counts.get(name, 0) for name, x in learned.arrays.items()},
    )


def plan(layout: Layout, shape: Shape, sweeps: int | None, update: bool) -> tuple[int, Schedule]:
    """Small files get many draws. Large ones need few, once a growing sample has found the way."""
    budget, fixed = _WORK[shape.one_per_scene], cells(shape)

    def affordable(blocks: int, most: int) -> int:
        return int(min(budget / (layout.work * blocks / layout.blocks + fixed), most))

    whole = affordable(layout.blocks, _CHAINS * _SWEEPS)
    chains = _CHAINS if whole >= _CHAINS * _SWEEPS else 1
    total = sweeps or max(min(whole // chains, 4 * _SWEEPS), _FEWEST_SWEEPS)
    start, used = [], 1
    while update and total < _SWEEPS and used < layout.blocks / 2:
        start += [used] * (affordable(used, 2 * _SWEEPS) // 2)
        used *= 4
    warm_up, kept = (max(total // 4, 1), total - total // 4) if update else (0, max(total // 4, 4))
    blocks = np.full(2 * MOST_SWEEPS, layout.blocks, np.int32)
    blocks[: len(start)] = start
    counts = np.int32(len(start) + warm_up), np.int32(kept), np.float32(update)
    return chains, Schedule(blocks, *counts)  # type: ignore[arg-type]
