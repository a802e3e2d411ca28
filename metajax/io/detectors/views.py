"""Counts the frames in which each detector saw each scene."""

import numpy as np
import pandas as pd

from metajax.io import keys
from metajax.io.detectors.joined import Joined
from metajax.io.detectors.scenes import Scenes
from metajax.io.detectors.schema import number_rows
from metajax.io.detectors.selection import Chosen

MOST_VIEWS = 5 * 10**7


def count(joined: Joined, grouped: Scenes, chosen: Chosen, *, named_by_files: bool) -> pd.DataFrame:
    """`scene` and `detector` as positions, and the number of `frames`."""
    complete, scene = joined.detectors["complete"].to_numpy(), grouped.scene.codes
    others, entries = np.flatnonzero(chosen.detectors & ~complete), chosen.entries
    frames = joined.frames
    own = np.flatnonzero(chosen.frames & complete[frames["detector"]])
    own = own[number_rows(frames["id"].to_numpy()[own])[1]]
    place, detector = (frames[name].to_numpy()[own] for name in ("place", "detector"))
    if entries is not None and "detector" in entries:
        listed = entries[["place", "detector"]][entries["detector"].isin(others)].drop_duplicates()
        place, detector = np.append(place, listed["place"]), np.append(detector, listed["detector"])
    pairs = keys.ordered((scene[place], detector), (len(grouped.scene.categories), len(complete)))
    starts, counts = keys.runs(pairs)
    of_scene, detector = keys.split(pairs[starts], len(complete))
    views = pd.DataFrame({"scene": of_scene, "detector": detector, "frames": counts}, copy=False)
    if len(others) and (entries is None or "detector" not in entries):
        if named_by_files:
            _refuse_strangers(joined, grouped, chosen)
        sizes = np.zeros(0) if grouped.sizes is None else grouped.sizes * chosen.scenes
        if entries is not None:
            sizes = np.bincount(scene[entries["place"].unique()])
        views = pd.concat([views, _seen_by_all(sizes, others)], ignore_index=True)
    if views.empty:
        failed = any(output.notes.get("failed") for output in joined.outputs)
        cause = "lists only files that failed" if failed else "has no detections"
        raise ValueError(f"{joined.outputs[0].name} {cause}, and no --frames names a scene")
    return views


def _seen_by_all(sizes: np.ndarray, detectors: np.ndarray) -> pd.DataFrame:
    scenes = np.flatnonzero(sizes)
    if len(scenes) * len(detectors) > MOST_VIEWS:
        raise ValueError(
            f"{len(detectors):,} detectors that each saw all {len(scenes):,} scenes is over the "
            f"limit of {MOST_VIEWS:,} views: say who saw what in a detector column of --frames"
        )
    scene = np.repeat(scenes, len(detectors))
    return pd.DataFrame(
        {"scene": scene, "detector": np.tile(detectors, len(scenes)), "frames": sizes[scene]}
    )


def _refuse_strangers(joined: Joined, grouped: Scenes, chosen: Chosen) -> None:
    """Files that share no scene may be parts of one output; each would seem to miss the rest."""
    frames = joined.frames.take(joined.boxes["frame"][chosen.boxes].unique())
    pairs = (
        frames[["detector"]].assign(scene=grouped.scene.codes[frames["place"]]).drop_duplicates()
    )
    if pairs["detector"].nunique() > 1 and pairs["scene"].is_unique:
        raise ValueError(
            f"{', '.join(x.name for x in joined.outputs)[:300]} share no scene. If they are parts "
            "of one detector's output, give the folder that holds them; if they are several "
            "detectors, say which frames each saw in a detector column of --frames"
        )
