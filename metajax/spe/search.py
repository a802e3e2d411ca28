"""Fits of several parameters: L-BFGS from several starts, then profile-likelihood intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from metajax import batch
from metajax.numerics import profiles
from metajax.numerics.optimise import maximise
from metajax.spe.estimates import Estimates
from metajax.spe.likelihood import Blocks, predict_at
from metajax.spe.models import Model
from metajax.spe.packing import Group

type Climb = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""(unit, start, free), a row for each problem -> each one's maximum and its log-likelihood.

Points are positions from 0 to 1 in each parameter's range.
"""

_STARTS = 8
_TOWARDS_A_BOUND = np.array([0.01, 0.04, 0.12, 0.3, 0.6, 1])
_WORTH_ANOTHER_CLIMB = 1e-2
_PROBLEMS_AT_A_TIME = 4096


def each_subject(model: Model, group: Group) -> Climb:
    """A unit is a subject of the group."""

    def climb(unit: np.ndarray, start: np.ndarray, free: np.ndarray) -> Any:
        results = []
        for first in range(0, len(unit), _PROBLEMS_AT_A_TIME):
            some = slice(first, first + _PROBLEMS_AT_A_TIME)
            problems = start[some], free[some], group.select(unit[some]).blocks
            chunk = 1 if jax.default_backend() == "cpu" else group.chunk(8)
            results.append(batch.each(_climb_subject, problems, model.structure(), chunk=chunk))
        return jax.tree.map(lambda *parts: np.concatenate(parts), *results)

    return climb


def pooled(model: Model, groups: Sequence[Group], folds: np.ndarray) -> Climb:
    """Unit `f` is all subjects together, without the blocks that `folds` puts in fold `f`."""
    data = [_padded(group, folds) for group in groups]

    def climb(unit: np.ndarray, start: np.ndarray, free: np.ndarray) -> Any:
        return batch.each(_climb_pooled, (start, free, unit), model.structure(), data, chunk=1)

    return climb


def best_of_starts(model: Model, free: Sequence[str], climb: Climb, units: int) -> tuple[Any, Any]:
    """Each unit's best point and its log-likelihood, over several starts."""
    mask = np.isin(model.names, free)
    own = own_point(model)
    rng = np.random.default_rng(0)
    spread = np.transpose([rng.permutation(np.linspace(0.1, 0.9, _STARTS - 1)) for _ in own])
    starts = np.vstack([own, np.where(mask, spread, own)])
    unit = np.repeat(np.arange(units), _STARTS)
    points, heights = climb(unit, np.tile(starts, (units, 1)), np.tile(mask, (len(unit), 1)))
    return _highest(points.reshape(units, _STARTS, -1), heights.reshape(units, _STARTS))


def estimate(
    model: Model, free: Sequence[str], climb: Climb, units: int, level: float
) -> Estimates:
    """Profiles explore the whole range, so a fit starts again from any higher point on one."""
    mask = np.isin(model.names, free)
    best, height = best_of_starts(model, free, climb, units)
    estimates, unit = Estimates.fixed(model, units), np.arange(units)
    for attempts_left in (2, 1, 0):
        grid, points, profile = _profile(climb, unit, best[unit], mask)
        flat_points = points.reshape(len(unit), -1, len(mask))
        challenger, its_height = _highest(flat_points, profile.reshape(len(unit), -1))
        middle = len(_TOWARDS_A_BOUND)
        profile = np.insert(profile, middle, height[unit, None], axis=-1)
        grid = np.insert(grid, middle, best[unit][:, mask], axis=-1)
        estimates.bounds[unit[:, None], np.flatnonzero(mask)] = profiles.interval(
            grid, profile, level
        )
        estimates.depth[unit[:, None], np.flatnonzero(mask)] = np.ptp(profile, axis=-1)
        beaten = its_height > height[unit] + _WORTH_ANOTHER_CLIMB
        if not (beaten.any() and attempts_left):
            break
        unit = unit[beaten]
        best[unit], height[unit] = climb(unit, challenger[beaten], np.tile(mask, (len(unit), 1)))
    for index in np.flatnonzero(mask):
        estimates.values[:, index] = model.parameters[index].at(best[:, index].astype(float))
        estimates.bounds[:, index] = model.parameters[index].at(estimates.bounds[:, index])
    return estimates


def own_point(model: Model) -> list[float]:
    return [parameter.position_of(float(parameter.value)) for parameter in model.parameters]


def values_at(model: Model, point: Any) -> Any:
    """The parameters' values at a point, on a new first axis."""
    return [parameter.at(point[..., index]) for index, parameter in enumerate(model.parameters)]


def _profile(climb: Climb, unit: np.ndarray, best: np.ndarray, mask: np.ndarray) -> Any:
    """`[unit, free parameter, step]`: where each is held, and the maximum over the others."""
    centre = best[:, mask, None]
    below, above = centre * (1 - _TOWARDS_A_BOUND[::-1]), centre + (1 - centre) * _TOWARDS_A_BOUND
    grid = np.concatenate([below, above], axis=-1)
    held = np.eye(len(mask), dtype=bool)[mask][None, :, None]
    starts = np.where(held, grid[..., None], best[:, None, None])
    free = np.broadcast_to(mask & ~held, starts.shape).reshape(-1, len(mask))
    points, heights = climb(np.repeat(unit, grid[0].size), starts.reshape(free.shape), free)
    return grid, points.reshape(starts.shape), heights.reshape(grid.shape)


def _highest(points: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best = np.arange(len(heights)), np.nan_to_num(heights, nan=-np.inf).argmax(axis=1)
    return points[best], heights[best]


def _padded(group: Group, folds: np.ndarray) -> tuple[Blocks, np.ndarray, np.ndarray]:
    count = len(group.subjects)
    rows = np.arange(batch.padded_length(count))
    group = group.select(np.minimum(rows, count - 1))
    return group.blocks, folds[group.rows], (rows < count)[:, None] & (group.rows >= 0)


def _climb_subject(model: Model, problem: tuple[Array, Array, Blocks]) -> tuple[Array, Array]:
    start, free, blocks = problem

    def height(point: Array) -> Array:
        return predict_at(model, values_at(model, point), blocks).log_likelihood.sum()

    return maximise(height, start, free)


def _climb_pooled(model: Model, data: Any, problem: tuple[Array, ...]) -> tuple[Array, Array]:
    start, free, left_out = problem

    def height(point: Array) -> Array:
        total = jnp.zeros((), point.dtype)
        for blocks, fold, real in data:
            each = jax.vmap(predict_at, (None, None, 0))(model, values_at(model, point), blocks)
            total += each.log_likelihood.sum(where=real & (fold != left_out))
        return total

    return maximise(height, start, free)
