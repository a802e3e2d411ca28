"""Counts the frames in which each detector saw each scene."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io.detectors.merged import Merged
from metajax.io.detectors.placing import Placed
from metajax.io.detectors.selection import Chosen
from metajax.io.keys import runs
from metajax.io.labels import Labels

MOST_VIEWS = 5 * 10**7


class Views(NamedTuple):
    table: pd.DataFrame
    scenes: Any
    """A Categorical with an element for each code of a scene; NaN if no detector saw it."""
    detectors: Any


def count(merged: Merged, placed: Placed, chosen: Chosen) -> Views:
    listing, detector, scene = merged.listing, merged.rows.detector, placed.frames.scene.codes
    others = chosen.detectors & ~merged.complete
    own = chosen.rows & merged.complete[detector.codes]
    views = [_of_frames(scene, placed.row[own], detector.codes[own], len(others))]
    if listing and listing.detector:
        theirs = listing.detector.places_in(detector.texts)
        entries = chosen.entries & np.append(others, False)[theirs]
        views.append(_of_frames(scene, placed.entry[entries], theirs[entries], len(others)))
    elif others.any():
        _refuse_strangers(merged, placed, chosen, others)
        listed = np.zeros(len(scene), bool)
        listed[placed.entry[chosen.entries]] = True
        frames = np.bincount(scene[listed], minlength=len(chosen.scenes))
        views.append(
            _of_everyone(chosen.scenes * placed.stated if placed.stated else frames, others)
        )
    seen = pd.concat(views, ignore_index=True)
    if seen.empty:
        failed = any(output.notes.get("failed") for output in merged.outputs)
        cause = "lists only files that failed" if failed else "has no detections"
        raise ValueError(f"{merged.outputs[0].name} {cause}, and no --frames names a scene")
    scene, source, frames = (seen[name].to_numpy() for name in ("scene", "detector", "frames"))
    scenes, detectors = _seen(scene, placed.frames.scene.texts), _seen(source, detector.texts)
    keys = scenes.codes[scene].astype(np.int64) * len(detectors) + detectors.codes[source]
    order = np.argsort(keys, kind="stable")
    table = {"scene": scenes.take(scene[order]), "detector": detectors.take(source[order])}
    return Views(pd.DataFrame({**table, "frames": frames[order]}, copy=False), scenes, detectors)


def _seen(codes: np.ndarray, texts: Any) -> Any:
    used = np.bincount(codes, minlength=len(texts)) > 0
    labels = Labels(np.flatnonzero(used), texts).categorical()
    return labels.take(np.where(used, np.cumsum(used) - 1, -1), allow_fill=True)


def _of_frames(
    scene: np.ndarray, frame: np.ndarray, detector: np.ndarray, detectors: int
) -> pd.DataFrame:
    keys, _ = _distinct(frame.astype(np.int64) * detectors + detector)
    frame = keys // detectors
    keys, frames = _distinct(scene[frame].astype(np.int64) * detectors + keys - frame * detectors)
    return pd.DataFrame(
        {"scene": keys // detectors, "detector": keys % detectors, "frames": frames}
    )


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with counts. Files are nearly in order, which only a stable sort gains from."""
    keys = np.sort(keys, kind="stable")
    starts, lengths = runs(keys)
    return keys[starts], lengths


def _of_everyone(frames: np.ndarray, chosen: np.ndarray) -> pd.DataFrame:
    scenes, detectors = np.flatnonzero(frames), np.flatnonzero(chosen)
    if len(scenes) * len(detectors) > MOST_VIEWS:
        raise ValueError(
            f"{len(detectors):,} detectors that each saw all {len(scenes):,} scenes is over the "
            f"limit of {MOST_VIEWS:,} views: say who saw what in a detector column of --frames"
        )
    scene = np.repeat(scenes, len(detectors))
    return pd.DataFrame(
        {"scene": scene, "detector": np.tile(detectors, len(scenes)), "frames": frames[scene]}
    )


def _refuse_strangers(merged: Merged, placed: Placed, chosen: Chosen, others: np.ndarray) -> None:
    """Files that share no scene may be parts of one output; each would seem to miss the rest."""
    if merged.named_by != "file" or others.sum() < 2:
        return
    detector, scenes = merged.rows.detector.codes[chosen.boxes], len(chosen.scenes)
    scene = placed.frames.scene.codes[placed.row[chosen.boxes]]
    pairs = pd.unique(detector.astype(np.int64) * scenes + scene)
    if len(pd.unique(pairs // scenes)) > 1 and len(pd.unique(pairs % scenes)) == len(pairs):
        raise ValueError(
            f"{', '.join(x.name for x in merged.outputs)[:300]} share no scene. If they are parts "
            "of one detector's output, give the folder that holds them; if they are several "
            "detectors, say which frames each saw in a detector column of --frames"
        )
