"""Gives each row its frame, and each frame its scene."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from metajax.io.detectors import plain, scenes, ultralytics
from metajax.io.detectors.listing import Listing, locate
from metajax.io.detectors.merged import Merged
from metajax.io.detectors.scenes import Frames
from metajax.io.labels import Labels, pair


class Placed(NamedTuple):
    frames: Frames
    row: np.ndarray
    """Each row's frame. It is -1 for the mere mention of one that the list lacks."""
    entry: np.ndarray
    """The frame of each entry of the list."""
    stated: int | None
    """The frames in every scene, for the detectors whose frames nothing lists."""


def place(merged: Merged, rule: "int | re.Pattern[str] | None", stated: int | None) -> Placed:
    if merged.listing:
        frames, row, entry = _listed(merged, merged.listing, grouped=rule is not None)
    else:
        frames, row = _distinct(merged.rows.scene, merged.rows.frame)
        entry = row[:0]
    _refuse_repeats(merged, row, len(frames.frame.codes))
    unlisted = not merged.listing and not merged.complete.all()
    if unlisted:
        stated = _stated(merged, rule, stated)
    if rule is None:
        if unlisted and stated != 1 and frames.scene.blank().any():
            raise _no_scenes(merged)
        frames = scenes.alone(frames)
    elif not isinstance(rule, int):
        frames = scenes.by_pattern(frames, rule)
    elif unlisted:
        steps = {output.step for output in merged.outputs if output.step}
        formats = {output.format for output in merged.outputs}
        frames = scenes.by_number(frames, rule, max(steps, default=1), formats)
    else:
        frames = scenes.by_rank(frames, rule)
    if not (unlisted and isinstance(rule, int)):
        frames = frames._replace(scene=frames.scene.used())
    if stated:
        _refuse_more_frames(frames, stated)
    return Placed(frames, row, entry, int(stated) if stated and unlisted else None)


def _distinct(scene: Labels, frame: Labels) -> tuple[Frames, np.ndarray]:
    places, keys = pd.factorize(pair(scene, frame))
    scenes, frames = (x.astype(np.int32) for x in np.divmod(keys, max(len(frame.texts), 1)))
    return Frames(Labels(scenes, scene.texts), Labels(frames, frame.texts)), places.astype(np.int32)


def _listed(
    merged: Merged, listing: Listing, *, grouped: bool
) -> tuple[Frames, np.ndarray, np.ndarray]:
    rows, name = merged.rows, listing.frame
    if listing.scene.blank().all() and not rows.scene.blank().all() and not grouped:
        raise plain.missing(listing.name, listing.notes, "scene", ": the detections have scenes")
    loosely = any(output.format != "table" for output in merged.outputs)
    found = locate(rows, listing, loosely=loosely)
    if listing.image and not listing.scene.blank().any() and rows.scene.blank().all() and loosely:
        name = listing.frame if listing.image.blank().any() else listing.image
    frames, entry = _distinct(listing.scene, name)
    row = np.append(entry, np.int32(-1))[found]
    if listing.detector:
        theirs = listing.detector.places_in(rows.detector.texts).astype(np.int64)
        seen = (theirs * len(entry) + entry)[theirs >= 0]
        ours = rows.detector.codes.astype(np.int64) * len(entry) + row
        row[~pd.Series(ours).isin(seen).to_numpy()] = -1

    def absent(at: int) -> str:
        scene = f" of scene {rows.scene.at(at)!r}" if rows.scene.at(at) else ""
        detector = f" for {rows.detector.at(at)!r}" if listing.detector else ""
        return (
            f"a detection in frame {rows.frame.at(at)!r}{scene}, which --frames ({listing.name}) "
            f"does not list{detector}"
            + ("" if scene else ", or lists in several scenes or folders")
        )

    merged.refuse((row < 0) & ~rows.category.blank(), absent)
    if loosely or rows.scene.blank().any():
        names = {
            "detector": rows.detector.codes,
            "frame": row,
            "name": pair(rows.scene, rows.frame),
        }
        distinct = pd.DataFrame(names)[row >= 0].drop_duplicates()
        twice = np.zeros(len(row), bool)
        twice[distinct.index] = distinct.duplicated(["detector", "frame"])
        merged.refuse(
            twice,
            lambda at: (
                f"{rows.scene.at(at) or rows.frame.at(at)!r} and another name are the same entry "
                f"of {listing.name}: list each with its folder"
            ),
        )
    return frames, row, entry


def _refuse_repeats(merged: Merged, row: np.ndarray, frames: int) -> None:
    """Two files about one frame are two detectors, or the same output twice."""
    names = [name for x in merged.outputs for name in x.rows.detector.texts.to_pylist() if name]
    if len(names) == len(set(names)):
        return
    files = merged.by_row(list(range(len(merged.outputs))))
    counted = (row >= 0) & ~merged.rows.failed
    keys = merged.rows.detector.codes.astype(np.int64) * frames + row
    first = pd.Series(np.arange(len(row))).groupby(np.where(counted, keys, -1)).transform("first")
    merged.refuse(
        counted & (files != files[first]),
        lambda at: (
            f"this frame is also in {merged.place(int(first[at]))}. If these files are from two "
            "detectors, give them separately and with different names"
        ),
    )


def _stated(merged: Merged, rule: "int | re.Pattern[str] | None", stated: int | None) -> int:
    unlisted = [output for output in merged.outputs if not output.complete]
    if isinstance(rule, int):
        if stated and stated > rule:
            raise ValueError(f"--frames-per-scene {stated} does not fit in --scenes {rule}")
        numbered = (
            x.step or x.format == ultralytics.FORMAT or x.rows.category.blank().all()
            for x in unlisted
        )
        stated = stated or (rule if all(numbered) else None)
    if not stated:
        raise ValueError(
            f"{(unlisted or merged.outputs)[0].name} does not say how many frames had no "
            "detection, and they count: list every frame with --frames FILE, or give their number "
            "with --frames-per-scene N"
        )
    return stated


def _no_scenes(merged: Merged) -> ValueError:
    output = next(x for x in merged.outputs if x.rows.scene.blank().any())
    advice = "group its frames with --scenes, by a pattern on their names or a window"
    if output.format == "table":
        return plain.missing(output.name, output.notes, "scene", f", or {advice}")
    return ValueError(f"{output.name} names no scenes: {advice}")


def _refuse_more_frames(frames: Frames, stated: int) -> None:
    counts = np.bincount(frames.scene.codes)
    if (counts > stated).any():
        scene = int((counts > stated).argmax())
        raise ValueError(
            f"scene {frames.scene.texts[scene].as_py()!r} has {counts[scene]} distinct frames, "
            f"more than --frames-per-scene {stated}"
        )
