"""Whether files that name no recording are about one: two detectors of a video agree over time."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.detectors.schema import Output

# A category counts as there in a stretch of frames if a few of them have a sure detection. Single
# frames would not do: two detectors miss different frames of something that is always there.
_STRETCH, _FRAMES_THAT_SHOW_IT, _SURE = 10, 3, 0.5
_LEAST_KAPPA_OF_DETECTORS, _MOST_KAPPA_OF_RECORDINGS = 0.5, 0.2
_FEWEST_TELLING_STRETCHES, _LEAST_TELLING_SHARE = 2, 0.1


def files_are(groups: Iterable[list[Output]]) -> str | None:
    """Different "detectors" or "recordings", if each group says so of the next."""
    sightings = (pd.concat(map(_sightings, outputs)) for outputs in groups)
    verdicts = itertools.starmap(_compare, itertools.pairwise(sightings))
    first = next(verdicts)
    return first if first and all(verdict == first for verdict in verdicts) else None


def _sightings(output: Output) -> pd.DataFrame:
    frames, boxes = output.frames, output.boxes
    sure = boxes[~(boxes["score"] < _SURE)].drop_duplicates(["frame", "category"])
    number = cells.to_numbers(cells.arrow(frames["frame"]))
    found = {"recording": frames["recording"].array, "number": number}
    return (
        pd.DataFrame(found)
        .take(sure["frame"].to_numpy())
        .assign(category=sure["category"].astype(str).array)
    )


def _compare(first: pd.DataFrame, second: pd.DataFrame) -> str | None:
    """By Cohen's kappa over stretches and categories. None if that does not tell."""
    if first.empty or second.empty:
        return None
    every = pd.concat([first, second], keys=[0, 1], names=["file"]).reset_index("file")
    step = np.diff(np.unique(every["number"])).min(initial=np.inf)
    every["stretch"] = every["number"] // (step * _STRETCH)
    counts = every.groupby(["category", "recording", "stretch", "file"]).size()
    there = (counts >= _FRAMES_THAT_SHOW_IT).unstack(fill_value=False)
    ends = every.groupby("recording")["stretch"].agg(["min", "max"])
    each = there.groupby("category").sum()
    by_chance = (each[0] * each[1]).sum() / (ends["max"] - ends["min"] + 1).sum()
    possible = (each[0].sum() + each[1].sum()) / 2
    telling = possible - by_chance
    if telling < max(_FEWEST_TELLING_STRETCHES, _LEAST_TELLING_SHARE * possible):
        return None
    kappa = ((there[0] & there[1]).sum() - by_chance) / telling
    if kappa >= _LEAST_KAPPA_OF_DETECTORS:
        return "detectors"
    return "recordings" if kappa <= _MOST_KAPPA_OF_RECORDINGS else None
