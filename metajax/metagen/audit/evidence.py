"""A file's detections as integer arrays, with one detection of a category in a frame at most."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from metajax.io import keys
from metajax.io.detectors import Detections
from metajax.metagen.real.sightings import BINS, THRESHOLDS

NOTHING = ""
"""With one class a scene: the class of an empty scene, and the label of an empty frame."""
MOST_LABELS = 100_000_000
EVIDENT, LOW, HALF, HIGH = COUNTED_BINS = np.searchsorted(
    THRESHOLDS, [0.05, 0.3, 0.5, 0.6]
).tolist()


class Hits(NamedTuple):
    scene: Int[np.ndarray, " hit"]
    source: Int[np.ndarray, " hit"]
    category: Int[np.ndarray, " hit"]
    bin: Int[np.ndarray, " hit"]


class Views(NamedTuple):
    scene: Int[np.ndarray, " view"]
    source: Int[np.ndarray, " view"]
    frames: Int[np.ndarray, " view"]


class Pairs(NamedTuple):
    """The scenes and categories that have a hit, over all sources."""

    scene: Int[np.ndarray, " pair"]
    category: Int[np.ndarray, " pair"]
    hits: dict[int, Int[np.ndarray, " pair"]]
    """From each of some bins up: 0, and those of `COUNTED_BINS`."""


class Evidence(NamedTuple):
    hits: Hits
    views: Views
    pairs: Pairs
    frames: Int[np.ndarray, " scene"]
    """Over all sources."""
    known: Int[np.ndarray, "scene category"] | None
    """1 where the category is known to be present, -1 where absent, and otherwise 0."""


def names_in(found: Detections, role: str) -> "pd.Index[str]":
    return found.boxes[role].cat.categories


def codes(column: "pd.Series[Any]", names: list[str]) -> np.ndarray:
    """A categorical column as places in `names`."""
    places = pd.Index(names, dtype=str).get_indexer(column.cat.categories).astype(np.int32)
    return places[column.cat.codes.to_numpy()]


def has_empty_frames(found: Detections) -> bool:
    """Those whose scores are all faint among them."""
    ids = found.boxes["frame_id"].to_numpy()[
        ~(found.boxes["score"].to_numpy() < THRESHOLDS[EVIDENT])
    ]
    return bool(np.count_nonzero(np.bincount(ids)) < found.views["frames"].sum())


def gather(
    found: Detections,
    categories: list[str],
    detectors: list[str],
    known: pd.DataFrame | None,
    *,
    one_per_scene: bool,
) -> Evidence:
    """Of several boxes of one category in a frame, or with `one_per_scene` of any, the best."""
    boxes, count, scenes = found.boxes, len(categories), names_in(found, "scene")
    views = Views(
        found.views["scene"].cat.codes.to_numpy().astype(np.int32),
        codes(found.views["detector"], detectors),
        found.views["frames"].to_numpy(np.int64),
    )
    frame, score = boxes["frame_id"].to_numpy(), boxes["score"].to_numpy()
    scene_of, source_of = np.zeros((2, frame.max(initial=0) + 1), np.int32)
    scene_of[frame] = boxes["scene"].cat.codes.to_numpy()
    source_of[frame] = codes(boxes["detector"], detectors)
    category = codes(boxes["category"], categories)
    bins = np.full(len(score), BINS - 1, np.int8)
    for threshold in THRESHOLDS[1:]:  # several times faster than a search, and NaN stays last
        bins -= score < threshold

    def hits_of(frame: np.ndarray, category: np.ndarray, bins: np.ndarray) -> Hits:
        return Hits(scene_of[frame], source_of[frame], category, bins)

    crowded = np.bincount(frame).max(initial=0) > 1
    each = frame, category, bins
    hits = hits_of(*_best_of_each_category(*each, count) if crowded else each)
    pairs = _pairs(hits, len(scenes), count)
    if one_per_scene:
        if crowded:
            best = _best_of_each_frame(frame, score)
            hits = hits_of(*(x[best] for x in each))
        if NOTHING in categories:
            hits = _with_empty_frames(hits, views, len(detectors), categories.index(NOTHING))
    frames = np.bincount(views.scene, views.frames, len(scenes)).astype(np.int64)
    given = None if known is None else _known(known, scenes, categories, one_per_scene)
    return Evidence(hits, views, pairs, frames, given)


def _best_of_each_category(
    frame: np.ndarray, category: np.ndarray, bins: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = keys.ordered((frame, category, BINS - 1 - bins), (frame.max() + 1, count, BINS))
    frame, category, falling = keys.split(rows[keys.firsts(rows // BINS)], count, BINS)
    return frame, category, BINS - 1 - falling.astype(np.int8)


def _best_of_each_frame(frame: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Labels without scores are all equal, so a frame of several gives its first."""
    order = np.lexsort((-score, frame))
    return order[keys.firsts(frame[order])]


def _pairs(hits: Hits, scenes: int, categories: int) -> Pairs:
    rows = keys.ordered((hits.scene, hits.category, hits.bin), (scenes, categories, BINS))
    pair, bins = keys.split(rows, BINS)
    starts, lengths = keys.runs(pair)
    counts = {0: lengths.astype(np.int32)}
    for lowest in COUNTED_BINS:
        above = bins >= lowest
        counts[lowest] = (
            counts[0] if above.all() else np.add.reduceat(above, starts, dtype=np.int32)
        )
    scene, category = keys.split(pair[starts], categories)
    return Pairs(scene, category, counts)


def _with_empty_frames(hits: Hits, views: Views, sources: int, nothing: int) -> Hits:
    if (total := int(views.frames.sum())) > MOST_LABELS:
        raise ValueError(
            f"--one-per-scene takes up to {MOST_LABELS:,} frames at a time, not {total:,}: "
            "split the file, and pass what one part learned to the next"
        )
    hits = Hits(*(x[hits.bin > 0] for x in hits))
    own, of_hits = (pd.Index(x.scene.astype(np.int64) * sources + x.source) for x in (views, hits))
    labelled = np.bincount(own.get_indexer(of_hits), minlength=len(own))
    view = np.repeat(np.arange(len(own)), views.frames - labelled)
    empty = views.scene[view], views.source[view], *np.full((len(view), 2), (nothing, BINS - 1)).T
    return Hits(*(np.concatenate([x, y.astype(x.dtype)]) for x, y in zip(hits, empty, strict=True)))


def _known(
    rows: pd.DataFrame, scenes: "pd.Index[str]", categories: list[str], one_per_scene: bool
) -> np.ndarray:
    scene = scenes.get_indexer(pd.Index(rows["scene"]))
    category = pd.Index(categories, dtype=str).get_indexer(pd.Index(rows["category"]))
    known = np.zeros((len(scenes), len(categories)), np.int8)
    known[scene[scene >= 0]] = -1
    held = (scene >= 0) & (category >= 0)
    known[scene[held], category[held]] = 1
    if one_per_scene and (crowded := (known > 0).sum(axis=1) > 1).any():
        raise ValueError(
            f"the known scene {scenes[int(crowded.argmax())]!r} has several classes, "
            "and --one-per-scene allows one"
        )
    return known
