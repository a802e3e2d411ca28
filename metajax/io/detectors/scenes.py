"""`--scenes`: groups frames into scenes, by a pattern on their names or by a fixed window."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells, labels
from metajax.io.detectors import roles, windows
from metajax.io.detectors.joined import Joined

type Rule = int | re.Pattern[str] | None


class Scenes(NamedTuple):
    scene: pd.Categorical
    """Of each place. A window without detections is a category that no place has."""
    frame: "pd.Series[str]"
    """Each place's name within its scene."""
    sizes: np.ndarray | None = None
    """The frames in each scene, for the detectors whose frames nothing lists."""
    counted: str = ""
    """How these were counted."""
    warnings: Sequence[str] = ()


def parse(scenes: int | str | None) -> Rule:
    if scenes is None:
        return None
    if re.fullmatch(r"-?\d+", str(scenes).strip()):
        if not 1 <= int(scenes) < 2**31:
            raise ValueError(f"--scenes: expected a window of at least 1 frame, found {scenes}")
        return int(scenes)
    try:
        return re.compile(str(scenes))
    except re.error as error:
        raise ValueError(
            f"--scenes: {scenes!r} is neither a whole number nor a regular expression: {error}"
        ) from None


def group(joined: Joined, rule: Rule, stated: int | None, first_frame: float | None) -> Scenes:
    recording, frame = joined.places["recording"], joined.places["frame"]
    unlisted = joined.entries is None and not joined.detectors["complete"].all()
    if unlisted:
        _check_counted(joined, rule, stated)
    if rule is None:
        scenes = Scenes(labels.encode(recording.mask(recording == "", frame)), frame)
    elif not isinstance(rule, int):
        scenes = _by_pattern(recording, frame, rule)
    elif unlisted:
        scene, sizes, warnings = windows.cut(joined, rule, first_frame, count=not stated)
        scenes = Scenes(scene, frame, sizes, f"windows of {rule}", warnings)
    else:
        scenes = Scenes(_by_rank(recording, frame, rule), frame)
    if not stated:
        return scenes
    counts = np.bincount(scenes.scene.codes, minlength=len(scenes.scene.categories))
    if (counts > stated).any():
        raise ValueError(
            f"scene {scenes.scene.categories[int(counts.argmax())]!r} has {counts.max()} "
            f"distinct frames, more than --frames-per-scene {stated}"
        )
    same = scenes._replace(sizes=np.full(len(counts), stated), counted=f"{stated} in each scene")
    return same if unlisted else scenes


def _check_counted(joined: Joined, rule: Rule, stated: int | None) -> None:
    unlisted = [x for x in joined.outputs if not x.format.lists_empty_frames] or joined.outputs
    if isinstance(rule, int) and stated and stated > rule:
        raise ValueError(f"--frames-per-scene {stated} does not fit in --scenes {rule}")
    numbered = all(x.format.step or x.boxes.empty for x in unlisted)
    if not stated and not (isinstance(rule, int) and numbered):
        raise ValueError(
            f"{unlisted[0].name} does not say how many frames had no detection, and they count: "
            "list every frame with --frames FILE, or give their number with --frames-per-scene N"
        )
    for output in joined.outputs if rule is None and stated != 1 else ():
        if (output.frames["recording"] == "").any():
            advice = "group its frames with --scenes, by a pattern on their names or a window"
            if output.format.names_are_paths:
                raise ValueError(f"{output.name} names no scenes: {advice}")
            raise roles.missing(output.name, output.notes, "scene", f", or {advice}")


def _by_pattern(
    recording: "pd.Series[str]", frame: "pd.Series[str]", pattern: re.Pattern[str]
) -> Scenes:
    """A frame that is only a number within a video or a recording goes by the name of that."""
    names, within = frame, (recording != "").to_numpy()
    if within.any():
        names = frame.mask(within & ~np.isnan(cells.to_numbers(cells.arrow(frame))), recording)
    codes, distinct = pd.factorize(names)
    part = min(pattern.groups, 1)
    found = [match[part] or "" if match else "" for match in map(pattern.search, distinct.tolist())]
    if "" in found:
        name = distinct[found.index("")]
        raise ValueError(f"--scenes: the pattern '{pattern.pattern}' finds no scene in {name!r}")
    scene = labels.from_codes(codes, found)
    clash = within.any() and pd.DataFrame({"scene": scene.codes, "frame": frame}).duplicated().any()
    return Scenes(scene, windows.within(recording, frame) if clash else frame)


def _by_rank(recording: "pd.Series[str]", frame: "pd.Series[str]", window: int) -> pd.Categorical:
    """Every frame is listed: windows run in natural order, and restart in each scene or folder."""
    folder = frame.str.replace(r"/?[^/]*$", "", regex=True)
    group = recording.mask(recording == "", folder if folder.nunique() > 1 else "")
    order = pd.Series(labels.in_order(labels.encode(frame)).codes)
    ranks = order.groupby(group).rank(method="first").astype(int) - 1
    return labels.encode(windows.within(group, ranks // window))
