"""Boxes that never move. Each is followed apart from the rest of its category, so that a poster of
a person does not hide the people who pass it, and one answer can settle it."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from metajax.io import keys

MOST = 256
# Of two boxes, by intersection over union.
_SAME_PLACE, _NEARBY = 0.7, 0.45
_FEWEST_FRAMES, _LEAST_SPAN, _LEAST_SHARE = 20, 0.25, 0.8
_GRID = 0.25


def find(
    group: Int[np.ndarray, " box"],
    time: Float[np.ndarray, " box"],
    corners: Float[np.ndarray, "box 4"],
) -> Int[np.ndarray, " box"]:
    """Each box's fixture, or -1. A `group` is a category in a recording, and `time` a share of it.

    A fixture is a place where boxes recur over a quarter of the recording or more, with few boxes
    nearby. What moves through a place leaves more boxes near it than in it.
    """
    fixture = np.full(len(group), -1, np.int32)
    size = corners[:, 2:] - corners[:, :2]
    boxes = np.flatnonzero((size > 0).all(axis=1))
    size, group, time, corners = (x[boxes] for x in (size, group, time, corners))
    centre = corners[:, :2] + size / 2
    # Boxes at one place fall in one square of a grid, or in a few that touch.
    scale = np.rint(np.log(size) / _GRID)
    square = group.astype(np.uint64)
    for digit in (*scale.T, *np.floor(centre / (_GRID * np.exp(_GRID * scale))).T):
        square = square * np.uint64(1_000_003) + digit.astype(np.int64).view(np.uint64)
    square = pd.factorize(square)[0]
    counts = np.bincount(square)
    squares = np.argsort(-counts, kind="stable")[: 2 * MOST]
    squares = squares[counts[squares] >= _FEWEST_FRAMES / 2]
    if not len(squares):
        return fixture

    fullest = np.isin(square, squares, kind="table")
    typical = pd.DataFrame(corners[fullest]).assign(group=group[fullest])
    typical = typical.groupby(square[fullest]).median().loc[squares]
    # In order of group and then from left to right, the boxes near a place are one slice.
    least, width = centre[:, 0].min(), 2 * (np.ptp(centre[:, 0]) + 1)
    across = group + (centre[:, 0] - least) / width
    order = np.argsort(across)
    across, found = across[order], 0
    for *place, own in typical.to_numpy(float):
        ends = (np.array([place[0], place[2]]) - least) / width
        near = order[slice(*np.searchsorted(across, own + ends.clip(0, 0.5)))]
        overlap = _overlap(corners[near], np.array(place, np.float32))
        same = near[(overlap >= _SAME_PLACE) & (fixture[boxes[near]] < 0)]
        frames = np.count_nonzero(keys.firsts(np.sort(time[same])))
        alone = len(same) >= _LEAST_SHARE * np.count_nonzero(overlap >= _NEARBY)
        if frames >= _FEWEST_FRAMES and alone and _span(time[same]) >= _LEAST_SPAN and found < MOST:
            fixture[boxes[same]], found = found, found + 1
    return fixture


def _span(time: Float[np.ndarray, " box"]) -> float:
    """Which a few stray boxes do not stretch."""
    return float(np.ptp(np.quantile(time, [0.1, 0.9]))) / 0.8


def _overlap(
    boxes: Float[np.ndarray, "box 4"], box: Float[np.ndarray, " 4"]
) -> Float[np.ndarray, " box"]:
    left, top, right, bottom = boxes.T
    wide = np.minimum(right, box[2]) - np.maximum(left, box[0])
    shared = wide.clip(0) * (np.minimum(bottom, box[3]) - np.maximum(top, box[1])).clip(0)
    return shared / ((right - left) * (bottom - top) + np.prod(box[2:] - box[:2]) - shared)
