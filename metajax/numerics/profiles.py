"""Maxima and intervals of log-likelihood profiles, given at sorted points along the last axis."""

from statistics import NormalDist

import numpy as np


def peak(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where a profile on evenly spaced `points` is highest, refined by a parabola."""
    best = values.argmax(axis=-1)
    middle = np.clip(best, 1, len(points) - 2)
    left, centre, right = (_at(values, middle + offset) for offset in (-1, 0, 1))
    bend = 2 * centre - left - right
    offset = np.divide(right - left, 2 * bend, out=(best - middle) * 1.0, where=bend > 0)
    return points[middle] + np.clip(offset, -1, 1) * (points[1] - points[0])


def interval(points: np.ndarray, values: np.ndarray, level: float) -> np.ndarray:
    """The outermost points, `[..., 2]`, that a likelihood-ratio test does not reject.

    Crossings are interpolated in the root of the deviance, which is linear for a parabola.
    """
    limit = NormalDist().inv_cdf((1 + level) / 2)
    root = np.sqrt(2 * (values.max(axis=-1, keepdims=True) - values))
    points = np.broadcast_to(points, values.shape)

    def first_crossing(points: np.ndarray, root: np.ndarray) -> np.ndarray:
        inside = (root <= limit).argmax(axis=-1)
        outside = np.maximum(inside - 1, 0)
        rise = np.where(inside > 0, _at(root, outside) - _at(root, inside), 1)
        share = (limit - _at(root, inside)) / rise
        return _at(points, inside) + share * (_at(points, outside) - _at(points, inside))

    ends = first_crossing(points, root), first_crossing(points[..., ::-1], root[..., ::-1])
    return np.stack(ends, axis=-1)


def _at(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, index[..., None], axis=-1)[..., 0]
