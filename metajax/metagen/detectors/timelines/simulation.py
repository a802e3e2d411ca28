"""A detector's output on a video in which things come and go, with the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_count, check_number, check_seed
from metajax.metagen.detectors.reality import logit, sigmoid

_WIDTH, _HEIGHT, _BOX = 1280, 720, (90, 160)
_MOST_CELLS = 10**8


class SimulatedVideo(NamedTuple):
    detections: pd.DataFrame
    """With the columns that supervision's `CSVSink` writes."""
    frames: pd.DataFrame
    events: pd.DataFrame
    """`category, start, end` of each true visit. Those of a category do not overlap."""


def simulate_video(
    *,
    frames: int = 3000,
    categories: int | Sequence[str] = 5,
    stay: float = 100.0,
    absence: float = 300.0,
    miss: float = 0.2,
    false_alarm: float = 0.02,
    score: float = 0.8,
    false_score: float = 0.25,
    fixtures: Sequence[tuple[str, float]] = (),
    tracks: bool = False,
    seed: int = 0,
) -> SimulatedVideo:
    """Things cross the picture, and a detector misses some frames and invents others.

    Args:
        frames: the video's length.
        categories: their number or their names.
        stay: the mean number of frames for which a thing is there.
        absence: the mean number between two things of a category.
        miss: the share of a thing's frames without a detection.
        false_alarm: the probability of a stray box, for each frame and category.
        score: a typical thing's score. Things differ, and their scores wander.
        false_score: a stray box's typical score.
        fixtures: the category and typical score of each false box that never moves.
        tracks: whether the boxes of things have a tracker's id.
        seed: the same seed gives the same video.
    """
    if isinstance(categories, int):
        categories = [f"class {x}" for x in range(check_count("categories", categories))]
    check_count("frames", frames, most=_MOST_CELLS // max(len(categories), 1))
    for name, mean in {"stay": stay, "absence": absence}.items():
        check_number(name, mean, 1, 1e12)
    shares = {"miss": miss, "false_alarm": false_alarm, "score": score, "false_score": false_score}
    for name, share in (*shares.items(), *(("a fixture's score", x) for _, x in fixtures)):
        check_number(name, share, 0, 1)
    rng = np.random.default_rng(check_seed(seed))
    names = list(dict.fromkeys([*categories, *(name for name, _ in fixtures)]))
    corner = np.array([_WIDTH, _HEIGHT]) - _BOX
    parts, events = [], []

    def add(kind: int, frame: np.ndarray, x: np.ndarray, place: np.ndarray, track: float) -> None:
        parts.append(np.column_stack(np.broadcast_arrays(frame, kind, x, track, *place.T)))

    for kind, name in enumerate(categories):
        start = 0 if rng.random() < stay / (stay + absence) else rng.geometric(1 / absence)
        while start < frames:
            frame = np.arange(start, min(start + rng.geometric(1 / stay), frames))
            events.append((name, start, frame[-1]))
            wander = 0.5 * np.sin(frame / rng.uniform(5, 30) + rng.uniform(0, 2 * np.pi))
            x = (
                logit(np.array(score))
                + rng.normal(0, 0.5)
                + wander
                + rng.normal(0, 0.6, len(frame))
            )
            path = np.linspace(rng.uniform(0, corner), rng.uniform(0, corner), len(frame))
            seen = rng.random(len(frame)) >= miss
            add(kind, frame[seen], x[seen], path[seen], len(events) if tracks else np.nan)
            start = int(frame[-1]) + 1 + rng.geometric(1 / absence)
        frame = np.flatnonzero(rng.random(frames) < false_alarm)
        x = logit(np.array(false_score)) + rng.normal(0, 1, len(frame))
        add(kind, frame, x, rng.uniform(0, corner, (len(frame), 2)), np.nan)
    for name, typical in fixtures:
        frame = np.flatnonzero(rng.random(frames) >= miss)
        x = logit(np.array(typical)) + rng.normal(0, 0.3, len(frame))
        place = rng.uniform(0, corner) + rng.normal(0, 1, (len(frame), 2))
        add(names.index(name), frame, x, place, np.nan)

    rows = np.concatenate(parts)
    frame, kinds, x, track, left, top = rows[np.argsort(rows[:, 0], kind="stable")].T
    box = {"x_min": left, "y_min": top, "x_max": left + _BOX[0], "y_max": top + _BOX[1]}
    detections = (
        pd.DataFrame(box)
        .round(1)
        .assign(
            class_id=kinds.astype(int),
            confidence=sigmoid(x).round(4),
            tracker_id=pd.array(track, "Int64"),
            class_name=pd.Categorical.from_codes(kinds.astype(int), pd.Index(names)),
            frame_index=frame.astype(int),
        )
    )
    truth = pd.DataFrame(events, columns=["category", "start", "end"])
    return SimulatedVideo(detections, pd.DataFrame({"frame": np.arange(frames)}), truth)
