"""`--where`: which scenes, frames, detectors and boxes are kept."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metajax.io import cells
from metajax.io.detectors.merged import Merged
from metajax.io.detectors.placing import Placed
from metajax.io.labels import Labels
from metajax.io.reader import matches

_ROLES = ("scene", "frame", "detector", "category")


class Chosen(NamedTuple):
    scenes: np.ndarray
    detectors: np.ndarray
    entries: np.ndarray
    """The entries of the list of frames that count."""
    rows: np.ndarray
    """The rows whose frames count."""
    boxes: np.ndarray


def split(where: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The conditions on what every format has, and those on a table's other columns."""
    by_role = {cells.simplify(key): x for key, x in where.items() if cells.simplify(key) in _ROLES}
    return by_role, {key: x for key, x in where.items() if cells.simplify(key) not in _ROLES}


def category_columns(notes: Mapping[str, Any]) -> set[str]:
    """The names by which `--where` picks categories, which leaves every frame in."""
    return {"category", cells.simplify(notes.get("columns", {}).get("category", "category"))}


def having(labels: Labels, by_role: Mapping[str, Any], role: str) -> np.ndarray:
    return matches(labels, by_role[role]) if role in by_role else np.ones(len(labels.codes), bool)


def choose(
    merged: Merged, placed: Placed, by_role: Mapping[str, Any], by_column: Mapping[str, Any]
) -> Chosen:
    rows, listing, scene = merged.rows, merged.listing, placed.frames.scene
    for name in by_column:
        lacking = [x.name for x in merged.outputs if name not in x.filtered and len(x.rows.row)]
        if lacking and not (listing and name in listing.filtered):
            raise ValueError(f"--where: {lacking[0]} has no column {name!r}")
    if "frame" in by_role and placed.stated:
        raise ValueError("--where frame=... changes the number of frames: list them with --frames")
    scenes = having(_each(scene), by_role, "scene")
    detectors = having(_each(rows.detector), by_role, "detector")
    frames = having(placed.frames.frame, by_role, "frame") & scenes[scene.codes]
    entries = frames[placed.entry] & (listing.kept if listing else True)
    counted = np.append(frames, False)[placed.row] & ~rows.failed
    if listing and not listing.kept.all():
        counted &= _among_entries(merged, placed, entries)
    if not rows.kept.all() and not set(map(cells.simplify, by_column)) <= category_columns(
        merged.outputs[0].notes
    ):
        scenes, detectors = _by_columns(merged, placed, by_column, scenes, detectors, counted)
        counted &= np.append(scenes[scene.codes], False)[placed.row]
        counted &= rows.kept | ~merged.complete[rows.detector.codes]
        entries &= scenes[scene.codes][placed.entry]
    counted &= detectors[rows.detector.codes]
    boxes = (
        counted & rows.kept & ~rows.category.blank() & having(rows.category, by_role, "category")
    )
    if (by_role or by_column) and not boxes.any():
        conditions = (f"{name} is {x!r}" for name, x in {**by_role, **by_column}.items())
        raise ValueError(f"{merged.outputs[0].name} has no rows where {' and '.join(conditions)}")
    return Chosen(scenes, detectors, entries, counted, boxes)


def _each(labels: Labels) -> Labels:
    return Labels(np.arange(len(labels.texts)), labels.texts)


def _among_entries(merged: Merged, placed: Placed, entries: np.ndarray) -> np.ndarray:
    if not merged.listing or not merged.listing.detector:
        return np.isin(placed.row, placed.entry[entries])
    theirs = merged.listing.detector.places_in(merged.rows.detector.texts).astype(np.int64)
    ours, count = merged.rows.detector.codes.astype(np.int64), len(placed.entry)
    return np.isin(ours * count + placed.row, (theirs * count + placed.entry)[entries])


def _by_columns(
    merged: Merged,
    placed: Placed,
    by_column: Mapping[str, Any],
    scenes: np.ndarray,
    detectors: np.ndarray,
    counted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """A column that never varies within a detector, or else a scene, is a property of these.

    They are then left out, and not taken to have had no detections.
    """
    kept = merged.rows.kept[counted]
    if kept.all():
        return scenes, detectors
    detector = merged.rows.detector.codes[counted]
    if not np.isin(detector[~kept], detector[kept]).any():
        return scenes, detectors & ~np.isin(np.arange(len(detectors)), detector[~kept])
    scene = placed.frames.scene.codes[placed.row[counted]]
    if np.isin(scene[~kept], scene[kept]).any():
        return scenes, detectors
    if merged.listing:
        raise ValueError(
            f"--where {', '.join(by_column)} picks whole scenes, and {merged.listing.name} does "
            "not say which of those without detections to keep: give it that column too"
        )
    return scenes & ~np.isin(np.arange(len(scenes)), scene[~kept]), detectors
