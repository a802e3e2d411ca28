"""Maximum likelihood for tables of counts, by Fisher scoring in a box.

Maxima often lie on a wall, such as a noise of zero. A transformed parameter would approach it for
ever, and these steps land on it.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from metajax.numerics.layout import keep_where, settle

_MOST_STEPS = 200
_PASSES_FOR_WALLS = 3
_FIRST_DAMPING, _LEAST_DAMPING = 1e-2, 1e-10
_NEGLIGIBLE_GAIN, _ACCEPTABLE_GAIN = 1e-7, 1e-3

type Vector = Float[Array, " axis"]
type Matrix = Float[Array, "axis axis"]


class Maximum(NamedTuple):
    point: Vector
    log_likelihood: Float[Array, ""]
    log_probabilities: Float[Array, "row cell"]
    converged: Bool[Array, ""]


class _Place(NamedTuple):
    point: Vector
    height: Array
    log_probabilities: Array
    slope: Vector
    information: Matrix


class _Search(NamedTuple):
    best: _Place
    trial: Vector
    promised: Array
    damping: Array
    steps: Array


def maximise(
    log_probabilities: Callable[[Vector], Float[Array, "row cell"]],
    counts: Float[Array, "row cell"],
    start: Vector,
    lower: Vector,
    upper: Vector,
) -> Maximum:
    """A local maximum of the likelihood, where each row of `counts` is multinomial.

    Steps are damped as in Levenberg and Marquardt's method. Equal bounds fix an axis.
    """
    trials, eps = counts.sum(axis=1, keepdims=True), jnp.finfo(start.dtype).eps
    rounding = 4 * eps * counts.sum()

    def evaluate(point: Vector) -> _Place:
        def along(direction: Vector) -> tuple[Array, Array]:
            return jax.jvp(log_probabilities, (point,), (direction,))

        directions = jnp.eye(len(point), dtype=point.dtype)
        cells, scores = settle(jax.vmap(along, out_axes=(None, 0))(directions))
        scores = scores.reshape(len(point), -1)
        weighted = scores * settle(jnp.sqrt(trials * jnp.exp(cells))).reshape(1, -1)
        slope = jnp.dot(scores, counts.ravel(), precision="highest")
        information = jnp.dot(weighted, weighted.T, precision="highest")
        return _Place(point, (counts * cells).sum(), cells, slope, information)

    def step(search: _Search) -> _Search:
        trial = evaluate(search.trial)
        gain = trial.height - search.best.height
        gained = (gain >= 0) & jnp.isfinite(trial.information.sum() + trial.slope.sum())
        best = keep_where(gained, trial, search.best)
        quality = jnp.where(search.steps == 0, 0.5, gain / search.promised)
        factor = jnp.where(gained, jnp.maximum(1 - (2 * quality - 1) ** 3, 0.1), 8)
        damping = jnp.maximum(search.damping * factor, max(_LEAST_DAMPING, 10 * eps))
        point = _propose(best, damping, lower, upper)
        move = point - best.point
        promised = (move * (best.slope - (best.information * move[None]).sum(axis=1) / 2)).sum()
        return _Search(best, point, promised, damping, search.steps + 1)

    def unfinished(search: _Search) -> Array:
        moving = jnp.abs(search.promised) > _NEGLIGIBLE_GAIN + rounding
        return moving & (search.steps < _MOST_STEPS)

    start, zero = jnp.clip(start, lower, upper), jnp.zeros((), start.dtype)
    nowhere = _Place(start, zero - jnp.inf, counts * jnp.nan, 0 * start, jnp.diag(0 * start))
    first = _Search(nowhere, start, zero + jnp.inf, zero + _FIRST_DAMPING, jnp.zeros((), int))
    best, _, promised, damping, _ = lax.while_loop(unfinished, step, first)
    # Heavy damping makes any slope promise little.
    level = jnp.abs(promised) * (1 + damping) < _ACCEPTABLE_GAIN + 100 * rounding
    converged = level & jnp.isfinite(best.height)
    return Maximum(best.point, best.height, best.log_probabilities, converged)


def _propose(place: _Place, damping: Array, lower: Vector, upper: Vector) -> Vector:
    """The damped step's end. An axis that would cross a wall stops there, and the rest adjust."""
    point, slope = place.point, place.slope
    curvature = place.information + jnp.diag(damping * (jnp.diag(place.information) + 1))
    identity = jnp.eye(len(point), dtype=point.dtype)

    def adjust(_: Array, carry: tuple[Array, Vector]) -> tuple[Array, Vector]:
        held, end = carry
        matrix = jnp.where(held[:, None], identity, curvature)
        free_end = point + _solve(matrix, jnp.where(held, end - point, slope))
        end = jnp.where(held, end, jnp.clip(free_end, lower, upper))
        return held | (end != free_end), end

    held = ((point <= lower) & (slope <= 0)) | ((point >= upper) & (slope >= 0))
    return lax.fori_loop(0, _PASSES_FOR_WALLS, adjust, (held, point))[1]


def _solve(matrix: Matrix, side: Vector) -> Vector:
    """Gauss-Jordan elimination without pivoting, which a positive definite matrix does not need.

    At this size it is quicker than a call to LAPACK, and the same on every device.
    """
    rows = jnp.arange(len(side))[:, None]

    def eliminate(axis: Array, system: Array) -> Array:
        column = lax.dynamic_slice_in_dim(system, axis, 1, axis=1)
        row = settle(lax.dynamic_slice_in_dim(system, axis, 1) / column[axis, 0])
        return jnp.where(rows == axis, row, system - settle(column) * row)

    return lax.fori_loop(0, len(side), eliminate, jnp.column_stack([matrix, side]))[:, -1]
