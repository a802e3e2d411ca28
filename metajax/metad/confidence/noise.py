"""Rahnev's two measures of noise, each from one unpadded table `[stimulus, response, rating]`."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from metajax.metad.confidence import coordinates, families, integrals
from metajax.metad.likelihood import type_one
from metajax.numerics import fisher, normal
from metajax.numerics.scalar import maximise_on_grid

_SIGMAS = np.array([0, 0.2, 0.45, 0.75, 1.15, 1.7, 2.5, 3.6, 5])
_AS_GOOD_AS_NONE = 1e-3
"""The likelihood depends on the square of a small sigma, so a search cannot place it closer."""
_FARTHEST_LOG_MEDIAN, _MOST_STEPS = 60.0, 60

_NODES = normal.quantile((np.arange(100) + 0.5) / 100)
_LAPSE, _LARGEST_GAIN, _LARGEST_BIAS, _LARGEST_STEP = 1e-5, 10.0, 3.0, 5.0
_VARIANCES = math.log1p(0.01**2), math.log1p(5**2)
_FIRST_VARIANCES = np.array([0.05, 1.5])


class Noise(NamedTuple):
    sigma: Float[Array, ""]
    log_likelihood: Float[Array, ""]
    on_bound: Bool[Array, ""]
    converged: Bool[Array, ""]


@jax.jit
def meta_noise(counts: Float[Array, "2 2 rating"]) -> Noise:
    """The sigma of logN, fitted in stages (Shekhar and Rahnev 2021).

    d' and c come from the rates. For a given sigma, each criterion is fitted alone to the answers
    beyond it. Sigma, from 0 to 5, then maximises the likelihood of the whole table.
    """
    d_prime, criterion, _ = type_one(counts)
    h, counts = families.margins(d_prime[None], criterion), counts[..., None]
    outward = lax.cumsum(counts, axis=2, reverse=True)
    trials, beyond = counts.sum(axis=(1, 2), keepdims=True), outward[:, :, 1:]
    # A criterion with no answer on one side of it lies at an end of its range.
    nobody, everybody = beyond.sum(axis=0) == 0, (beyond == outward[:, :, :1]).all(axis=0)
    pinned = (nobody | everybody)[None]
    start = _FARTHEST_LOG_MEDIAN * (nobody.astype(counts.dtype) - (everybody & ~nobody))[None]

    def height(sigma: Array, log_medians: Array) -> tuple[Array, Array]:
        log_medians, split = _place_criteria(h, sigma, log_medians, pinned, beyond, trials)
        return (counts * families.from_split(h, split)).sum(), log_medians

    sigma, best = maximise_on_grid(height, _SIGMAS.astype(counts.dtype), start)
    sigma = jnp.where(sigma < _AS_GOOD_AS_NONE, 0, sigma)
    return Noise(sigma, best, (sigma == 0) | (sigma == _SIGMAS[-1]), jnp.isfinite(best))


class _Placing(NamedTuple):
    at: Array
    low: Array
    high: Array
    split: integrals.Split
    moved: Array
    steps: Array


def _place_criteria(
    h: Array, sigma: Array, start: Array, pinned: Array, beyond: Array, trials: Array
) -> tuple[Array, integrals.Split]:
    """Fisher scoring on each criterion's log median, with bisection where it leaves its bracket."""
    tiny, tolerance = jnp.finfo(h.dtype).tiny, jnp.finfo(h.dtype).eps ** (1 / 3) * 10

    def step(now: _Placing) -> _Placing:
        split, change = jax.jvp(
            lambda at: integrals.lognormal(h, jnp.exp(at), sigma),
            (now.at,),
            (jnp.ones_like(now.at),),
        )
        weight = change.above / (split.above * (1 - split.above) + tiny)
        slope = (weight * (beyond - trials * split.above)).sum(axis=0, keepdims=True)
        information = (weight * trials * change.above).sum(axis=0, keepdims=True)
        low, high = jnp.where(slope > 0, now.at, now.low), jnp.where(slope > 0, now.high, now.at)
        reach = 0.5 + sigma
        # Far beyond all the evidence the slope underflows, and the way back is down.
        move = jnp.where(information > 0, jnp.clip(slope / information, -reach, reach), -reach)
        at = jnp.where(
            (low <= now.at + move) & (now.at + move <= high), now.at + move, low / 2 + high / 2
        )
        move = jnp.where(pinned, 0, at - now.at)
        split = jax.tree.map(lambda x, slope: x + slope * move, split, change)
        return _Placing(now.at + move, low, high, split, jnp.abs(move).max(), now.steps + 1)

    def unfinished(now: _Placing) -> Array:
        return (now.moved > tolerance) & (now.steps < _MOST_STEPS)

    far, unknown = jnp.full_like(start, _FARTHEST_LOG_MEDIAN), integrals.Split(beyond, beyond)
    first = _Placing(start, -far, far, unknown, far.max(), jnp.zeros((), int))
    last = lax.while_loop(unfinished, step, first)
    return last.at, last.split


@jax.jit
def meta_uncertainty(counts: Float[Array, "2 2 rating"]) -> Noise:
    """The sigma of CASANDRE (Boundy-Singer et al. 2023), as Rahnev (2025) fits it.

    Both responses share their criteria. The bounds, the lapse rate and the 100 nodes are his.
    """
    ratings, dtype = counts.shape[-1], counts.dtype
    nodes = jnp.asarray(_NODES, dtype)[None, None, None, None]
    weights = jnp.full_like(nodes, 1 / len(_NODES))

    def log_probabilities(point: Array) -> Array:
        gain, bias, variance = point[:3]
        h = families.margins(gain[None], gain * (bias - 0.5))
        medians = coordinates.running_sum(point[3:]) * jnp.exp(-variance / 2)
        split = integrals.averaged(
            h, medians[None, None, :, None], jnp.sqrt(variance), nodes, weights
        )
        cells = jnp.exp(families.from_split(h, split)).reshape(2, -1)
        return jnp.log((1 - _LAPSE) * cells + _LAPSE / (2 * ratings))

    step = coordinates.smallest_step(dtype), _LARGEST_STEP
    box = [(0, _LARGEST_GAIN), (-_LARGEST_BIAS, _LARGEST_BIAS), _VARIANCES, *[step] * (ratings - 1)]
    lower, upper = jnp.asarray(np.transpose(box), dtype)
    d_prime, criterion, _ = type_one(counts + 0.5 / ratings)
    gain, steps = jnp.maximum(d_prime, 0.1), jnp.full(ratings - 1, 2 / ratings, dtype)

    def search(variance: Array) -> fisher.Maximum:
        start = jnp.r_[gain, 0.5 + criterion / gain, variance, steps]
        return fisher.maximise(log_probabilities, counts.reshape(2, -1), start, lower, upper)

    found = lax.map(search, _FIRST_VARIANCES.astype(dtype))
    best = jax.tree.map(lambda x: x[found.log_likelihood.argmax()], found)
    variance = best.point[2]
    on_bound = (variance <= lower[2]) | (variance >= upper[2])
    return Noise(jnp.sqrt(jnp.expm1(variance)), best.log_likelihood, on_bound, best.converged)
