"""Fits of k_conf alone, from the whole curve of a subject's log-likelihood.

That curve is analytic in log(k_conf + offset), so a Chebyshev interpolant of a few evaluations is
the curve itself to within `_TOLERANCE`. It gives the global maximum and the interval at once.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from numpy.polynomial import chebyshev

from metajax import batch
from metajax.numerics import profiles
from metajax.spe.likelihood import Blocks, log_likelihood
from metajax.spe.models import Model
from metajax.spe.packing import Group

_NODES = (12, 48, 192)
_TOLERANCE = 2e-4
_OFFSET = 0.15


class KConfFit(NamedTuple):
    k_conf: Float[Array, ""]
    interval: Float[Array, "2"]
    depth: Float[Array, ""]
    """How far the log-likelihood falls over the whole range."""
    resolved: Bool[Array, ""]
    """False if the curve needs more `nodes`, as that of very long blocks does."""
    curve: Float[Array, " degree"]


@functools.partial(jax.jit, static_argnames=("interval", "nodes"))
def fit_k_conf(
    model: Model, blocks: Blocks, *, interval: float = 0.95, nodes: int = _NODES[0]
) -> KConfFit:
    """One subject's most likely k_conf, and its likelihood-ratio interval."""
    low, high = _range(model)

    def k_conf_at(point: Any) -> Array:
        scaled = jnp.clip(low * (high / low) ** ((point + 1) / 2), low, high)
        return (scaled - _OFFSET) / blocks.mean_level

    def height(point: Array) -> Array:
        return log_likelihood(model, {"k_conf": k_conf_at(point)}, blocks)

    points, fine = chebyshev.chebpts1(nodes), np.linspace(-1, 1, 16 * nodes + 1)
    heights = jax.lax.map(height, jnp.asarray(points), batch_size=_NODES[0])
    interpolate = np.linalg.inv(chebyshev.chebvander(points, nodes - 1))
    curve = jnp.matmul(interpolate, heights - heights.max(), precision="highest")
    profile = jnp.matmul(chebyshev.chebvander(fine, nodes - 1), curve, precision="highest")
    rounding = 10 * jnp.finfo(heights.dtype).eps * jnp.abs(heights).max()
    # On a plateau that reaches a bound, the highest point is only a ripple of the interpolant.
    at_a_bound = jnp.maximum(profile[0], profile[-1]) > profile.max() - _TOLERANCE
    bound = jnp.where(profile[0] >= profile[-1], -1.0, 1.0)
    return KConfFit(
        k_conf=k_conf_at(jnp.where(at_a_bound, bound, profiles.peak(jnp.asarray(fine), profile))),
        interval=k_conf_at(profiles.interval(jnp.asarray(fine), profile, interval)),
        depth=jnp.ptp(heights),
        resolved=jnp.abs(curve[-2:]).max() < _TOLERANCE + rounding,
        curve=curve,
    )


def fit_group(model: Model, group: Group, level: float = 0.95) -> KConfFit:
    """Every subject's fit, as NumPy arrays. Those that are not resolved get more nodes."""
    fits: Any = batch.each(
        _with(level, _NODES[0]), group.blocks, model, chunk=group.chunk(_NODES[0])
    )
    for nodes in _NODES[1:]:
        if len(rows := np.flatnonzero(~fits.resolved)):
            fits = fits._replace(
                curve=np.pad(fits.curve, [(0, 0), (0, nodes - fits.curve.shape[1])])
            )
            finer = batch.each(_with(level, nodes), group.select(rows).blocks, model, chunk=1)
            for whole, part in zip(fits, finer, strict=True):
                whole[rows] = part
    return fits


def evaluate(model: Model, curves: Array, k_conf: Array) -> Array:
    """Each curve at its own k_conf times the mean dot difference, by Clenshaw's recurrence."""
    low, high = _range(model)
    point = 2 * jnp.log((k_conf + _OFFSET) / low) / np.log(high / low) - 1

    def step(later: Any, coefficient: Array) -> Any:
        return (coefficient + 2 * point * later[0] - later[1], later[0]), None

    last, _ = jax.lax.scan(step, (0 * point, 0 * point), curves.T, reverse=True, unroll=_NODES[0])
    return last[0] - point * last[1]


def _range(model: Model) -> tuple[float, float]:
    parameter = model.parameter("k_conf")
    return parameter.low + _OFFSET, parameter.high + _OFFSET


@functools.cache
def _with(level: float, nodes: int) -> Any:
    return functools.partial(fit_k_conf, interval=level, nodes=nodes)
