"""`--scenes`: groups frames into scenes, by a pattern on their names or by a fixed window."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metajax.io import cells
from metajax.io.detectors import birdnet, ultralytics
from metajax.io.labels import Labels, pair

MOST_WINDOWS = 10**7


class Frames(NamedTuple):
    """Distinct frames. A frame's scene is blank until it is known."""

    scene: Labels
    frame: Labels


def parse(scenes: int | str | None) -> "int | re.Pattern[str] | None":
    if scenes is None:
        return None
    if re.fullmatch(r"-?\d+", str(scenes).strip()):
        if not 1 <= int(scenes) < 2**31:
            raise ValueError(f"--scenes: expected a window of at least 1 frame, found {scenes}")
        return int(scenes)
    try:
        return re.compile(scenes)  # type: ignore[arg-type]
    except (re.error, TypeError) as error:
        raise ValueError(
            f"--scenes: {scenes!r} is neither a whole number nor a regular expression: {error}"
        ) from None


def alone(frames: Frames) -> Frames:
    """A frame that has no scene is one."""
    return Frames(_either(frames.scene.blank(), frames.frame, frames.scene), frames.frame)


def by_pattern(frames: Frames, pattern: "re.Pattern[str]") -> Frames:
    """A frame that is only a number within a video or a recording goes by the name of that."""
    numbered = ~np.isnan(cells.to_numbers(frames.frame.texts))[frames.frame.codes]
    names = _either(numbered & ~frames.scene.blank(), frames.scene, frames.frame).used()
    scenes = []
    for name in names.texts.to_pylist():
        match = pattern.search(name)
        scenes.append(match and match[min(pattern.groups, 1)])
        if not scenes[-1]:
            raise ValueError(
                f"--scenes: the pattern '{pattern.pattern}' finds no scene in {name!r}"
            )
    scene = names.renamed(scenes)
    if pd.Index(pair(scene, frames.frame)).is_unique:
        return Frames(scene, frames.frame)
    return Frames(scene, _within(frames.scene, frames.frame))


def by_rank(frames: Frames, window: int) -> Frames:
    """Every frame is listed: windows run in natural order, and restart in each scene or folder."""
    folders = frames.frame.renamed(pc.replace_substring_regex(frames.frame.texts, r"/?[^/]*$", ""))
    if len(folders.texts) == 1:
        folders = Labels.repeat("", len(folders.codes))
    group = _either(frames.scene.blank(), folders, frames.scene)
    ranks = pd.Series(frames.frame.in_order().codes).groupby(group.codes).rank(method="first")
    return Frames(
        _within(group, Labels.numbered((ranks.to_numpy(int) - 1) // window)), frames.frame
    )


def by_number(frames: Frames, window: int, step: float, formats: set[str]) -> Frames:
    """Only frames with detections are known. The windows between them are scenes without any.

    These are unused `texts` of the scenes. Ultralytics' frames are `<video>_<n>`, n from 1.
    """
    group, numbers = frames.scene, cells.to_numbers(frames.frame.texts) / step
    if formats == {ultralytics.FORMAT} and np.isnan(numbers).all():
        parts = pc.extract_regex(frames.frame.texts, ultralytics.VIDEO_FRAME)
        video, number = (each.fill_null("") for each in parts.flatten())
        group, numbers = frames.frame.renamed(video), cells.to_numbers(number) - 1
    numbers = np.where(np.abs(numbers) < 2**53, numbers, np.nan)[frames.frame.codes]
    if (odd := ~(np.abs(numbers - numbers.round()) < 1e-3)).any():
        raise ValueError(
            f"--scenes {window} cannot place the frame {frames.frame.at(odd.argmax())!r} in a "
            "window: frames are not numbered in even steps. List them all with --frames"
        )
    windows = numbers.round().astype(np.int64) // window
    spans = pd.Series(windows).groupby(group.codes).agg(["min", "max"])
    if formats == {birdnet.FORMAT} or group is not frames.scene:  # known to start at 0
        spans["min"] = spans["min"].clip(upper=0)
    counts = (spans["max"] - spans["min"] + 1).to_numpy()
    if counts.sum(dtype=float) > MOST_WINDOWS:
        raise ValueError(f"--scenes {window} makes over {MOST_WINDOWS:,} scenes: give --frames")
    offsets = np.cumsum(counts) - counts - spans["min"].to_numpy()
    every = _within(
        Labels(np.repeat(spans.index.to_numpy(), counts), group.texts),
        Labels.numbered(np.arange(counts.sum()) - np.repeat(offsets, counts)),
    )
    return Frames(
        every.take(offsets[np.searchsorted(spans.index, group.codes)] + windows), frames.frame
    )


def _either(condition: np.ndarray, first: Labels, second: Labels) -> Labels:
    if condition.all() or not condition.any():
        return first if condition.all() else second
    return Labels.of(pc.if_else(condition, _spelled(first), _spelled(second)))


def _within(outer: Labels, inner: Labels) -> Labels:
    joined = pc.binary_join_element_wise(
        _spelled(outer), _spelled(inner), pa.scalar("#", cells.TEXT)
    )
    return Labels.of(pc.if_else(outer.blank(), _spelled(inner), joined))


def _spelled(labels: Labels) -> Any:
    return labels.texts.take(labels.codes)
