"""A detector's output with a known truth, and with the faults that real ones have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_count, check_number, check_seed
from metajax.metagen.validation import MOST_CELLS


class SimulatedDetections(NamedTuple):
    """Tables that `fit` reads, and the rates behind them."""

    detections: pd.DataFrame
    frames: pd.DataFrame
    truth: pd.DataFrame
    rates: pd.DataFrame


def simulate_detections(
    *,
    scenes: int = 200,
    categories: int | Sequence[str] = 5,
    frames: int | tuple[int, int] = (5, 15),
    detectors: int = 1,
    coverage: float = 1.0,
    objects: float = 1.5,
    ghosts: int = 0,
    false_alarm: tuple[float, float] = (0.005, 0.08),
    miss: tuple[float, float] = (0.1, 0.7),
    correlation: float = 0.25,
    scores: bool = True,
    seed: int = 0,
) -> SimulatedDetections:
    """Scenes that may be empty, uneven categories, and objects that stay out of view.

    Args:
        scenes: how many.
        categories: how many, or their names.
        frames: of a scene for each detector: a number, or the least and the most.
        detectors: each has rates of its own.
        coverage: the chance that a detector sees a scene. One always does.
        objects: the mean number of categories in a scene.
        ghosts: so many of the last categories are never there.
        false_alarm: the range of the rates.
        miss: the same.
        correlation: between two frames' detections of one object.
        scores: whether detections have them.
        seed: the same seed gives the same tables.
    """
    rng = np.random.default_rng(check_seed(seed))
    if not isinstance(categories, Sequence):
        categories = [f"c{i + 1}" for i in range(check_count("categories", categories, most=10**5))]
    names, count = pd.Index(categories, dtype=str), check_count("categories", len(categories))
    check_count("scenes x categories", check_count("scenes", scenes) * count, most=2 * MOST_CELLS)
    fewest, most = frames if isinstance(frames, Sequence) else (frames, frames)
    check_count("the most frames", most, least=check_count("frames", fewest))
    check_number("coverage", coverage, 0, 1)
    for lowest, highest in (false_alarm, miss):
        check_number("a rate", lowest, 0, 1)
        check_number("a rate", highest, 0, 1)
    size = 1 / check_number("correlation", correlation, 1e-6, 0.999) - 1

    weights = rng.gamma(3, size=count) * (
        np.arange(count)[::-1] >= check_count("ghosts", ghosts, least=0, most=count - 1)
    )
    prevalence = np.minimum(
        check_number("objects", objects, 0, count) * weights / weights.sum(), 0.9
    )
    present = rng.random((scenes, count), np.float32) < prevalence
    seen = rng.random((check_count("detectors", detectors), scenes)) < coverage
    seen[rng.integers(detectors, size=scenes), np.arange(scenes)] |= ~seen.any(axis=0)

    tables: list[tuple[pd.DataFrame, ...]] = []
    for index, scene in enumerate(map(np.flatnonzero, seen)):
        false_alarms, misses = rng.uniform(*false_alarm, count), rng.uniform(*miss, count)
        length, there = rng.integers(fewest, most + 1, len(scene)), present[scene]
        chance = np.tile(false_alarms.astype(np.float32), (len(scene), 1))
        missing = np.clip(misses[np.nonzero(there)[1]], 1e-6, 1 - 1e-6)
        chance[there] = rng.beta(size * (1 - missing), size * missing)
        hits = rng.binomial(length[:, None], chance)
        view, category = np.nonzero(hits)
        runs = hits[view, category]
        start = rng.integers(length[view])
        level = np.where(
            there[view, category], 1 - misses[category] + rng.normal(0, 0.6, len(view)), -2
        )
        view, category, start = (np.repeat(x, runs) for x in (view, category, start))
        level = np.repeat(level, runs)
        columns = {
            "scene": scene[view],
            "frame": (start + _count_up(runs)) % length[view],
            "category": pd.Categorical.from_codes(category, names),
        }
        if scores:
            columns["score"] = (1 / (1 + np.exp(-rng.normal(level, 1)))).round(4)
        own = (
            pd.DataFrame(columns),
            pd.DataFrame({"scene": np.repeat(scene, length), "frame": _count_up(length)}),
            pd.DataFrame(
                {
                    "category": names,
                    "false_alarm": false_alarms,
                    "miss": misses,
                    "prevalence": prevalence,
                }
            ),
        )
        tables.append(
            tuple(x.assign(detector=f"d{index + 1}") if detectors > 1 else x for x in own)
        )
    found, listed, rates = (pd.concat(x, ignore_index=True) for x in zip(*tables, strict=True))
    scene, category = np.nonzero(present)
    truth = pd.DataFrame({"scene": scene, "category": names[category]})
    return SimulatedDetections(found, listed, truth, rates)


def _count_up(lengths: np.ndarray) -> np.ndarray:
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
