"""Maxima and intervals of log-likelihood profiles, given at sorted points along the last axis.

These take NumPy arrays or JAX arrays, and return the same kind.
"""

from typing import Any

from metajax.numerics import normal


def peak(points: Any, values: Any) -> Any:
    """Where a profile on evenly spaced `points` is highest, refined by a parabola."""
    xp = values.__array_namespace__()
    best = values.argmax(axis=-1)
    middle = xp.clip(best, 1, len(points) - 2)
    left, centre, right = (_at(values, middle + offset) for offset in (-1, 0, 1))
    bend = 2 * centre - left - right
    offset = xp.where(bend > 0, (right - left) / xp.where(bend > 0, 2 * bend, 1), best - middle)
    return points[middle] + xp.clip(offset, -1, 1) * (points[1] - points[0])


def interval(points: Any, values: Any, level: float) -> Any:
    """The outermost points, `[..., 2]`, that a likelihood-ratio test does not reject.

    Crossings are interpolated in the root of the deviance, which is linear for a parabola.
    """
    xp, limit = values.__array_namespace__(), normal.half_width(level)
    root = xp.sqrt(2 * (values.max(axis=-1, keepdims=True) - values))

    def first_crossing(points: Any, root: Any) -> Any:
        inside = (root <= limit).argmax(axis=-1)
        outside = xp.maximum(inside - 1, 0)
        rise = xp.where(inside > 0, _at(root, outside) - _at(root, inside), 1)
        share = (limit - _at(root, inside)) / rise
        return _at(points, inside) + share * (_at(points, outside) - _at(points, inside))

    ends = first_crossing(points, root), first_crossing(points[..., ::-1], root[..., ::-1])
    return xp.stack(ends, axis=-1)


def _at(values: Any, index: Any) -> Any:
    return values.__array_namespace__().take_along_axis(values, index[..., None], axis=-1)[..., 0]
