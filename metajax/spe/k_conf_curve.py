"""Fits of k_conf alone, from the whole curve of each subject's log-likelihood.

That curve is analytic in log(k_conf + offset), so a Chebyshev interpolant of a few evaluations is
the curve itself to within `_TOLERANCE`. It gives the global maximum and the interval at once.
"""

import functools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from numpy.polynomial import chebyshev

from metajax import batch
from metajax.numerics import profiles
from metajax.spe.estimates import Estimates
from metajax.spe.likelihood import Blocks, predict_at
from metajax.spe.models import Model, Parameter
from metajax.spe.packing import Group

NODES = 12
_REFINEMENTS = (1, 4, 16)
_TOLERANCE = 2e-4
_OFFSET = 0.15
_POINTS = 513


def fit_k_conf(model: Model, group: Group, level: float) -> Estimates:
    index, points = model.names.index("k_conf"), np.linspace(-1, 1, _POINTS)
    parameter, curves = model.parameters[index], coefficients(model, group)
    profile = curves @ chebyshev.chebvander(points, curves.shape[1] - 1).T
    estimates = Estimates.fixed(model, len(group.subjects))
    estimates.values[:, index] = k_conf_at(parameter, profiles.peak(points, profile))
    estimates.bounds[:, index] = k_conf_at(parameter, profiles.interval(points, profile, level))
    estimates.depth[:, index] = np.ptp(profile, axis=1)
    return estimates


def coefficients(model: Model, group: Group) -> np.ndarray:
    """`[subject, degree]`. Subjects whose last coefficients are not yet small get more nodes."""
    index, template = model.names.index("k_conf"), Estimates.fixed(model, NODES).values
    curves, open_rows = np.zeros((len(group.subjects), 0)), np.arange(len(group.subjects))
    for refinement in _REFINEMENTS:
        count = NODES * refinement
        nodes, blocks = chebyshev.chebpts1(count), group.select(open_rows).blocks
        evaluated = []
        for some in nodes.reshape(-1, NODES):
            template[:, index] = k_conf_at(model.parameters[index], some)
            evaluated.append(
                batch.each(_at_nodes, blocks, model, template, chunk=group.chunk(NODES))
            )
        values = np.hstack(evaluated)
        curves = np.pad(curves, [(0, 0), (0, count - curves.shape[1])])
        curves[open_rows] = values @ _interpolator(count)
        rounding = 10 * np.finfo(values.dtype).eps * np.abs(values).max(axis=1)
        open_rows = open_rows[np.abs(curves[open_rows, -2:]).max(axis=1) > _TOLERANCE + rounding]
        if not len(open_rows):
            break
    return curves


def k_conf_at(parameter: Parameter, point: Any) -> Any:
    """From the interpolant's variable, which runs from -1 to 1."""
    low, high = parameter.low + _OFFSET, parameter.high + _OFFSET
    return np.clip(low * (high / low) ** ((point + 1) / 2) - _OFFSET, parameter.low, parameter.high)


def evaluate(parameter: Parameter, curves: Array, k_conf: Array) -> Array:
    """Each subject's log-likelihood at their own value, by Clenshaw's recurrence."""
    low, high = parameter.low + _OFFSET, parameter.high + _OFFSET
    point = 2 * jax.numpy.log((k_conf + _OFFSET) / low) / np.log(high / low) - 1

    def step(later: Any, coefficient: Array) -> Any:
        return (coefficient + 2 * point * later[0] - later[1], later[0]), None

    last, _ = jax.lax.scan(step, (0 * point, 0 * point), curves.T, reverse=True, unroll=NODES)
    return last[0] - point * last[1]


@functools.cache
def _interpolator(count: int) -> np.ndarray:
    return np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(count), count - 1)).T


def _at_nodes(model: Model, values: Array, blocks: Blocks) -> Array:
    return jax.vmap(lambda each: predict_at(model, each, blocks).log_likelihood.sum())(values)
