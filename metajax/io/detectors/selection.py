"""`--where`: which scenes, frames, detectors and boxes are kept."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells, labels
from metajax.io.detectors.frames import Listing
from metajax.io.detectors.joined import Joined, among
from metajax.io.detectors.scenes import Scenes
from metajax.io.reader import Where, matches

_ROLES = ("scene", "frame", "detector", "category")


class Chosen(NamedTuple):
    scenes: np.ndarray
    detectors: np.ndarray
    entries: pd.DataFrame | None
    """The rows of the list of frames that count."""
    frames: np.ndarray
    boxes: np.ndarray


def split(where: Where) -> tuple[Where, Where]:
    """The conditions on what every format has, and those on a table's other columns."""
    by_role = {cells.simplify(key): x for key, x in where.items() if cells.simplify(key) in _ROLES}
    return by_role, {key: x for key, x in where.items() if cells.simplify(key) not in _ROLES}


def category_columns(notes: Mapping[str, Any]) -> set[str]:
    """The names by which `--where` picks categories, which leaves every frame in."""
    return {"category", cells.simplify(notes.get("columns", {}).get("category", "category"))}


def having(names: "pd.Series[str] | pd.Index[str]", by_role: Where, role: str) -> np.ndarray:
    if role not in by_role:
        return np.ones(len(names), bool)
    return matches(labels.encode(pd.Series(names)), by_role[role])


def choose(joined: Joined, grouped: Scenes, listing: Listing | None, where: Where) -> Chosen:
    frames, entries, (by_role, by_column) = joined.frames, joined.entries, split(where)
    for name in by_column:
        lacking = [x.name for x in joined.outputs if name not in x.filtered and len(x.frames)]
        if lacking and not (listing and name in listing.filtered):
            raise ValueError(f"--where: {lacking[0]} has no column {name!r}")
    if "frame" in by_role and grouped.sizes is not None:
        raise ValueError("--where frame=... changes the number of frames: list them with --frames")
    scene = grouped.scene.codes
    scenes = having(grouped.scene.categories, by_role, "scene")
    detectors = having(joined.detectors["name"], by_role, "detector")
    places = having(grouped.frame, by_role, "frame") & scenes[scene]
    counted = np.append(places, False)[frames["place"]] & ~frames["failed"].to_numpy()
    if entries is not None and not entries["kept"].all():
        entries = entries[entries["kept"]]
        counted &= among(frames, entries, [x for x in ("place", "detector") if x in entries])
    of_categories = set(map(cells.simplify, by_column)) <= category_columns(joined.outputs[0].notes)
    if frames["dropped"][counted].any() and not of_categories:
        # A column that never varies within a detector, or else a scene, is a property of these.
        # They are then left out, and not taken to have had no detections.
        own = frames[counted].assign(scene=scene[frames["place"][counted]])
        kept, dropped = own[own["kept"]], own[own["dropped"]]
        if not dropped["detector"].isin(kept["detector"]).any():
            detectors[dropped["detector"]] = False
        elif not dropped["scene"].isin(kept["scene"]).any():
            if listing:
                raise ValueError(
                    f"--where {', '.join(by_column)} picks whole scenes, and {listing.name} does "
                    "not say which of those without detections to keep: give it that column too"
                )
            scenes[dropped["scene"]] = False
        counted &= np.append(scenes[scene], False)[frames["place"]]
        counted &= (
            frames["kept"].to_numpy() | ~joined.detectors["complete"].to_numpy()[frames["detector"]]
        )
    counted &= detectors[frames["detector"]]
    category = pd.Categorical(joined.boxes["category"])
    boxes = counted[joined.boxes["frame"]] & joined.boxes["kept"].to_numpy()
    boxes &= having(category.categories, by_role, "category")[category.codes]
    if where and not boxes.any():
        conditions = (f"{name} is {x!r}" for name, x in {**by_role, **by_column}.items())
        raise ValueError(f"{joined.outputs[0].name} has no rows where {' and '.join(conditions)}")
    entries = None if entries is None else entries[places[entries["place"]]]
    return Chosen(scenes, detectors, entries, counted, boxes)
