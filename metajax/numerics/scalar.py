"""The maximum of a costly function of one number."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

_MOST_REFINEMENTS, _TOLERANCE = 24, 1e-4
_GOLDEN, _FROM_AN_END = 0.382, 0.1


class _Visits(NamedTuple):
    points: Array
    heights: Array
    hints: Array
    next_point: Array
    next_hint: Array
    room: Array
    done: Array


def maximise_on_grid(
    function: Callable[[Array, Array], tuple[Array, Array]],
    grid: Float[np.ndarray, " point"],
    hint: Array,
) -> tuple[Array, Array]:
    """The best point between the ends of a rising `grid`, and its height.

    It visits the grid and then refines the best point by parabolas and golden sections, as Brent's
    method does. `function(point, hint)` returns its height, and a hint for points nearby.
    """
    size = len(grid) + _MOST_REFINEMENTS
    planned = jnp.asarray(np.pad(grid, (0, _MOST_REFINEMENTS + 1)))

    def visit(so_far: _Visits) -> _Visits:
        height, hint = function(so_far.next_point, so_far.next_hint)
        points, heights, hints = (
            every.at[so_far.done].set(one)
            for every, one in zip(so_far[:3], (so_far.next_point, height, hint), strict=True)
        )
        done, (refined, room) = so_far.done + 1, _refine(points, heights)
        on_grid = done < len(grid)
        return _Visits(
            points,
            heights,
            hints,
            jnp.where(on_grid, planned[done], refined),
            jnp.where(on_grid, hint, hints[heights.argmax()]),
            jnp.where(on_grid, jnp.inf, room),
            done,
        )

    def unfinished(so_far: _Visits) -> Array:
        return (so_far.room > 3 * _TOLERANCE) & (so_far.done < size)

    blank, hints = jnp.zeros(size, grid.dtype), jnp.broadcast_to(hint, (size, *hint.shape))
    first = _Visits(
        blank + jnp.nan, blank - jnp.inf, hints, planned[0], hint, blank[0] + 1, jnp.zeros((), int)
    )
    last = lax.while_loop(unfinished, visit, first)
    return last.points[last.heights.argmax()], last.heights.max()


def _refine(points: Array, heights: Array) -> tuple[Array, Array]:
    """The point to try next, and the width of the bracket around the best."""
    best = heights.argmax()
    offsets, drops = points - points[best], heights[best] - heights
    sides = jnp.stack([-offsets, offsets])
    gaps = jnp.where(sides > 0, sides, jnp.inf)
    left, right = jnp.nan_to_num(gaps.min(axis=1), posinf=0)

    # The parabola goes through the two nearest points, on whichever side they lie.
    distances = gaps.min(axis=0)
    first = distances.argmin()
    second = distances.at[first].set(jnp.inf).argmin()
    a, b, drop_a, drop_b = offsets[first], offsets[second], drops[first], drops[second]
    vertex = (a * a * drop_b - b * b * drop_a) / (2 * (a * drop_b - b * drop_a))

    wider = jnp.where(right > left, right, -left)
    at_an_end = jnp.minimum(left, right) == 0
    inside = (vertex > _TOLERANCE / 2 - left) & (vertex < right - _TOLERANCE / 2)
    move = jnp.where(inside, vertex, wider * jnp.where(at_an_end, _FROM_AN_END, _GOLDEN))
    move = jnp.where(jnp.abs(move) < _TOLERANCE, jnp.sign(wider) * _TOLERANCE, move)
    return points[best] + move, left + right
