"""Each table's likelihood as a curve in its M-ratio, which is all that a group's model needs.

With the criteria out of the way, the sampler moves one number for each table in place of up to 59.
A curve is a Chebyshev series in log(1 + M), from 0 to an M-ratio that no posterior reaches.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev

from metajax import batch
from metajax.metad import joint
from metajax.metad.marginal import Marginal, marginal
from metajax.metad.separate import padding_for
from metajax.numerics.precision import best_precision

_POINTS = chebyshev.chebpts1(14)
_TYPICAL_M_RATIO, _ROUNDS = 0.8, 5
_LEAST_D_PRIME = 0.25


class Curves(NamedTuple):
    series: Float[np.ndarray, "degree table"]
    end: Float[np.ndarray, " table"]
    """log(1 + M) at the end of the series."""

    def at(self, log_m_ratio: Float[Array, " table"]) -> Float[Array, " table"]:
        """Beyond its end a curve goes straight on."""
        beyond = 2 * jax.nn.softplus(log_m_ratio) / self.end - 2
        point = jnp.minimum(beyond, 0) + 1
        later = last = 0 * point
        for coefficient in self.series[::-1]:  # Clenshaw's recurrence
            later, last = last, coefficient + 2 * point * last - later
        slope = (self.series * np.arange(len(_POINTS))[:, None] ** 2).sum(axis=0)
        return last - point * later + slope * jnp.maximum(beyond, 0)

    def padded(self, length: int) -> "Curves":
        spare = (0, length - len(self.end))
        return Curves(np.pad(self.series, [(0, 0), spare]), np.pad(self.end, spare, "edge"))


class Nodes(NamedTuple):
    """What the model gives at the few M-ratios that fix each curve, as `[table, node, ...]`."""

    end: np.ndarray
    log_likelihood: np.ndarray
    probabilities: np.ndarray
    """P(rating | stimulus, response)."""
    boundary: np.ndarray
    """Of each level."""
    offsets: np.ndarray
    """`[level, response, criterion]`: the criteria's distances outward from the boundary."""

    def curves(self) -> Curves:
        heights = self.log_likelihood.T
        series = chebyshev.chebfit(_POINTS, heights - heights.max(axis=0), len(_POINTS) - 1)
        return Curves(series, self.end)

    def between(self, values: np.ndarray, m_ratios: np.ndarray) -> np.ndarray:
        """`values`, which is one of the fields, at each row of `m_ratios[row, table]`."""
        points = np.minimum(2 * np.log1p(m_ratios) / self.end - 1, 1)
        at_points, at_nodes = (
            chebyshev.chebvander(x, len(_POINTS) - 1) for x in (points.T, _POINTS)
        )
        found = at_points @ np.linalg.inv(at_nodes) @ values.reshape(*values.shape[:2], -1)
        return found.swapaxes(0, 1).reshape(*m_ratios.shape, *values.shape[2:])


@best_precision()
def with_known_d_prime(counts: np.ndarray, d_prime: np.ndarray, criterion: np.ndarray) -> Nodes:
    """HMeta-d's likelihood of `[table, stimulus, response, rating]`, integrated over the criteria.

    Their prior's one parameter is found by EM, since every criterion of every table informs it.
    """

    def evaluate(m_ratios: np.ndarray, mean: float) -> Marginal:
        table = np.indices(m_ratios.shape)[0].ravel()
        items = counts[table], m_ratios.ravel() * d_prime[table], criterion[table]
        chunk = batch.chunk_size(2 * counts[0].size, 100 * counts[0].size)
        found = batch.each(_marginal, items, np.float64(mean), chunk=chunk)
        return jax.tree.map(lambda x: x.reshape(*m_ratios.shape, *x.shape[1:]), found)

    mean, (end, m_ratios) = 1.0, _nodes(d_prime)
    for _ in range(_ROUNDS):
        typical = evaluate(np.full((len(counts), 1), _TYPICAL_M_RATIO), mean).offsets
        mean = float(typical.sum() + 1) / (typical.size + 1)
    heights, offsets, shares = map(np.asarray, evaluate(m_ratios, mean))
    boundary = (criterion[:, None] + 0 * heights)[..., None]
    return Nodes(end, heights, shares, boundary, offsets[:, :, None])


@best_precision()
def with_fitted_d_prime(by_level: np.ndarray, d_prime: np.ndarray, padding: float | None) -> Nodes:
    """The profile likelihood of `[table, level, stimulus, response, rating]`: see `joint.py`.

    `d_prime` only sets how far the curves reach.
    """
    (end, m_ratios), size = _nodes(d_prime), by_level[0].size * by_level.shape[-1]
    profile, chunk = (
        _profile(joint.share_criteria(by_level)),
        batch.chunk_size(16 * size, 200 * size),
    )
    padded = np.float64(padding_for(by_level.shape[-1], padding))
    return Nodes(end, *batch.each(profile, (by_level, m_ratios), padded, chunk=chunk))


def _nodes(d_prime: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    end = np.log1p(3 + 2 / np.maximum(d_prime, _LEAST_D_PRIME))
    return end, np.expm1(np.outer(end, (_POINTS + 1) / 2))


def _marginal(criteria_mean: Array, item: tuple[Array, Array, Array]) -> Marginal:
    return marginal(*item, criteria_mean)


@functools.cache
def _profile(shared_criteria: bool) -> Callable[[Array, tuple[Array, Array]], tuple[Array, ...]]:
    def profile(padding: Array, item: tuple[Array, Array]) -> tuple[Array, ...]:
        counts, m_ratios = item
        one = jnp.ones_like(padding)
        observed = joint.Observed.of(counts, padding, one, jnp.ones(2, bool))

        def at(last: Array, m_ratio: Array) -> tuple[Array, tuple[Array, ...]]:
            best = joint.maximise(observed, last.at[:, 0].set(m_ratio), shared_criteria, hold=True)
            _, criterion, offsets, _ = jax.vmap(joint.unpack)(best.parameters)
            found = best.height, best.probabilities(observed), m_ratio * criterion, offsets
            return best.parameters, found

        return lax.scan(at, joint.first_guess(counts, padding, one, shared_criteria), m_ratios)[1]

    return profile
