"""A file's detections as integer arrays, with one detection of a category in a frame at most."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

from metajax.io import keys
from metajax.io.detectors import Detections
from metajax.metagen.detectors import scores
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.scores import TICKS

NOTHING = ""
"""With one class a scene: the class of an empty scene, and the label of an empty frame."""


class Views(NamedTuple):
    """A view is one detector's frames of one scene. They are in the order of scenes."""

    scene: Int[np.ndarray, " view"]
    detector: Int[np.ndarray, " view"]
    frames: Int[np.ndarray, " view"]


class Hits(NamedTuple):
    """In the order of views, categories and falling scores."""

    view: Int[np.ndarray, " hit"]
    category: Int[np.ndarray, " hit"]
    ticks: Int[np.ndarray, " hit"]


class Evidence(NamedTuple):
    views: Views
    hits: Hits
    frames: Int[np.ndarray, " scene"]
    """Over all detectors."""
    detectors: int
    categories: int

    def pair(self) -> Int[np.ndarray, " hit"]:
        """Each hit's place in a table `[scene, category]`."""
        return self.views.scene[self.hits.view] * np.int32(self.categories) + self.hits.category

    def detected(self, lowest: float = 0) -> Int[np.ndarray, "scene category"]:
        """The frames with a detection that scored `lowest` or more."""
        pair = self.pair()[self.hits.ticks >= lowest * TICKS] if lowest else self.pair()
        counts = np.bincount(pair, minlength=len(self.frames) * self.categories)
        return counts.astype(np.int32).reshape(-1, self.categories)


class Runs(NamedTuple):
    """The hits of one category in one view."""

    start: Int[np.ndarray, " run"]
    length: Int[np.ndarray, " run"]
    view: Int[np.ndarray, " run"]
    category: Int[np.ndarray, " run"]
    hits: Int[np.ndarray, " run"]
    """Those that reach the floor of scores."""
    peak: Int[np.ndarray, " run"]
    """In ticks: the best score of a few hits, and a high quantile of many."""


def names_in(found: Detections, role: str) -> pd.Index:
    return found.boxes[role].cat.categories


def codes(column: pd.Series, names: list[str]) -> Int[np.ndarray, " row"]:
    """A categorical column as places in `names`."""
    places = pd.Index(names, dtype=str).get_indexer(column.cat.categories).astype(np.int32)
    return places[column.cat.codes.to_numpy()]


def is_crowded(found: Detections) -> bool:
    """Whether any frame has several detections."""
    return bool(np.bincount(found.boxes["frame_id"].to_numpy()).max(initial=0) > 1)


def gather(
    found: Detections, categories: list[str], detectors: list[str], *, one_per_frame: bool = False
) -> Evidence:
    """Of several boxes of one category in a frame, or with `one_per_frame` of any, the best."""
    boxes, count = found.boxes, len(categories)
    scene = found.views["scene"].cat.codes.to_numpy().astype(np.int32)
    detector = codes(found.views["detector"], detectors)
    order = np.argsort(scene * np.int64(len(detectors)) + detector, kind="stable")
    views = Views(scene[order], detector[order], found.views["frames"].to_numpy(np.int32)[order])

    frame = boxes["frame_id"].to_numpy()
    view_of = np.zeros(frame.max(initial=0) + 1, np.int32)
    view_of[frame] = _views_of(boxes, views, detectors)
    category = codes(boxes["category"], categories)
    falling = TICKS - scores.ticks(boxes["score"].to_numpy())
    if is_crowded(found):
        if one_per_frame:  # labels without scores are all equal, so a frame gives its first
            best = np.lexsort((falling, frame))
            best = best[keys.firsts(frame[best])]
            frame, category, falling = frame[best], category[best], falling[best]
        else:
            rows = keys.ordered((frame, category, falling), (len(view_of), count, TICKS + 1))
            rows = rows[keys.firsts(rows // (TICKS + 1))]
            frame, category, falling = keys.split(rows, count, TICKS + 1)
    rows = keys.ordered((view_of[frame], category, falling), (len(order), count, TICKS + 1))
    view, category, falling = keys.split(rows, count, TICKS + 1)
    frames = np.bincount(views.scene, views.frames, len(names_in(found, "scene")))
    hits = Hits(view, category, (TICKS - falling).astype(np.int16))
    return Evidence(views, hits, frames.astype(np.int64), len(detectors), count)


def runs_of(evidence: Evidence, priors: Priors) -> Runs:
    """The peak is the score that one hit in `peak_of` reaches. The very best would grow with the
    length of a scene, until noise looked sure."""
    (view, category, ticks), floor = evidence.hits, priors.score_floor
    start, length = (
        x.astype(np.int32) for x in keys.runs(view * np.int64(evidence.categories) + category)
    )
    hits = np.add.reduceat(ticks >= floor * TICKS, start, dtype=np.int32) if len(start) else length
    peak = ticks[start + (np.maximum(hits - 1, 0) / priors.peak_of).astype(np.int32)]
    return Runs(start, length, view[start], category[start], hits, peak)


def _views_of(boxes: pd.DataFrame, views: Views, detectors: list[str]) -> np.ndarray:
    scene = boxes["scene"].cat.codes.to_numpy()
    if len(detectors) == 1:
        return np.searchsorted(views.scene, np.arange(views.scene[-1] + 1, dtype=np.int32))[scene]
    size = np.int64(len(detectors))
    own = scene * size + codes(boxes["detector"], detectors)
    return np.searchsorted(views.scene * size + views.detector, own)
