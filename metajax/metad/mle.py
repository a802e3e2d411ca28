"""Maximum-likelihood meta-d', with the relative criterion c / d' held fixed.

The Hessian is tridiagonal but for the row of meta-d'. For a given meta-d' the likelihood is concave
in the criteria.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from metajax.metad.likelihood import distances, type_one
from metajax.metad.newton import Tridiagonal, derivatives
from metajax.numerics.layout import add_up, fold, keep_where, settle, systems_last

LARGEST_META_D = 10.0
_MOST_STEPS = 150


class Estimate(NamedTuple):
    """With unequal variances, distances are in root-mean-square standard deviations (d_a, c_a)."""

    d_prime: Float[Array, ""]
    d_prime_se: Float[Array, ""]
    criterion: Float[Array, ""]
    meta_d: Float[Array, ""]
    meta_d_se: Float[Array, ""]
    log_likelihood: Float[Array, ""]
    probabilities: Float[Array, "2 2 rating"]
    """The fitted P(rating | stimulus, response)."""
    converged: Bool[Array, ""]
    """False if the fit stalled or left +-10, if d' is 0, or if the counts are impossible."""
    offsets: Float[Array, "2 criterion"]
    """For each response, the confidence criteria's distances outward from the boundary."""


class _Point(NamedTuple):
    meta_d: Array
    offsets: Array
    height: Array
    log_probabilities: Array
    meta_d_step: Array
    offset_steps: Array
    curvature: Array
    """Of the likelihood in meta-d', with the criteria at their best."""
    promised: Array
    """Twice the gain that the Newton step expects."""


@functools.partial(jax.jit, static_argnames="response")
def fit_counts(
    counts: Float[ArrayLike, "2 2 rating"],
    *,
    padding: ArrayLike | None = None,
    sd_ratio: ArrayLike = 1.0,
    response: int | None = None,
) -> Estimate:
    """Fit one table of `[stimulus, response, rating]`, with the least confident rating first.

    Pure: `vmap` it over tables. It works in the precision of the counts, if they are floats.

    Args:
        counts: unpadded.
        padding: added to every cell; 1 / (2 * ratings) by default.
        sd_ratio: S1's standard deviation over S2's, which is the slope of the zROC.
        response: 0 or 1, to fit the ratings of that response alone.
    """
    counts = jnp.asarray(counts, jnp.result_type(counts, 1.0))
    if counts.ndim != 3 or counts.shape[:2] != (2, 2) or counts.shape[2] < 2:
        raise ValueError(
            f"counts must have the shape [2, 2, ratings > 1], not {list(counts.shape)}"
        )
    if response not in (None, 0, 1):
        raise ValueError(f"response must be None, 0 or 1, not {response!r}")
    padded = counts + (1 / (2 * counts.shape[2]) if padding is None else padding)
    kernel = systems_last(functools.partial(_fit, response=response))
    return kernel(jnp.asarray(sd_ratio, counts.dtype), jnp.where(counts >= 0, padded, jnp.nan))


def _fit(sd_ratio: Array, counts: Array, response: int | None) -> Estimate:
    d_prime, criterion, d_prime_se = type_one(counts, sd_ratio)
    if response is not None:
        counts = counts.at[:, 1 - response].set(0)
    # Two starts, side by side on the axis of tables.
    twice = jax.tree.map(lambda x: jnp.concatenate([x, x], axis=-1), (counts, criterion / d_prime))
    ends = _climb(twice[0], twice[1], sd_ratio, jnp.concatenate([d_prime, jnp.zeros_like(d_prime)]))
    first, second = (
        jax.tree.map(lambda x, i=i: jnp.split(x, 2, axis=-1)[i], ends) for i in range(2)
    )
    best = keep_where(second.height > first.height, second, first)

    rounding = jnp.finfo(counts.dtype).eps * (1 - best.height)
    converged = (best.promised < 1e-7 + 30 * rounding) & (best.curvature < 0)
    converged &= jnp.abs(best.meta_d) < LARGEST_META_D
    unit, from_crossing = reported_type_one(d_prime, criterion, sd_ratio)
    fitted = (
        best.meta_d * unit,
        lax.rsqrt(-best.curvature) * unit,
        best.height,
        jnp.exp(best.log_probabilities),
        best.offsets * unit,
    )
    meta_d, meta_d_se, height, probabilities, offsets = keep_where(
        converged, fitted, jax.tree.map(lambda x: x * jnp.nan, fitted)
    )
    return Estimate(
        d_prime * unit,
        d_prime_se * unit,
        from_crossing,
        meta_d,
        meta_d_se,
        height,
        probabilities,
        converged,
        offsets,
    )


def reported_type_one(d_prime: Array, criterion: Array, sd_ratio: Array) -> tuple[Array, Array]:
    """S1's standard deviation in root-mean-square ones, and c_a."""
    unit = sd_ratio * jnp.sqrt(2 / (1 + sd_ratio**2))
    return unit, unit * (criterion + d_prime * (1 - sd_ratio) / (2 * (1 + sd_ratio)))


def _climb(counts: Array, relative: Array, sd_ratio: Array, meta_d: Array) -> _Point:
    """Newton's method, halving any step that does not gain."""
    ratings, eps = counts.shape[2], jnp.finfo(counts.dtype).eps
    evaluate = functools.partial(_evaluate, counts, relative, sd_ratio)

    def moving(point: _Point, share: Array) -> Array:
        steep = point.promised > 1e-12 + 0.1 * eps * (1 - point.height)
        return steep & (share > 1e-4) & (jnp.abs(point.meta_d) < LARGEST_META_D)

    def step(carry: Any) -> Any:
        point, share, done = carry
        # No gap between criteria may lose more than 70% of itself, nor meta-d' move by over 1.
        closing = -jnp.diff(point.offset_steps, axis=1, prepend=0) / jnp.diff(
            point.offsets, axis=1, prepend=0
        )
        strain = jnp.maximum(
            fold(jnp.maximum, lax.collapse(closing, 0, 2)) / 0.7, jnp.abs(point.meta_d_step)
        )
        length = share / jnp.maximum(strain, 1)
        meta_d = settle(point.meta_d + length * point.meta_d_step)
        offsets = settle(point.offsets + length[None, None] * point.offset_steps)
        trial = settle(evaluate(meta_d, offsets))
        gained = trial.height > point.height - 4 * eps * (1 - point.height)
        active = moving(point, share)
        share = jnp.where(active, jnp.where(gained, jnp.minimum(2 * share, 1), share / 2), share)
        return keep_where(active & gained, trial, point), share, done + 1

    def unfinished(carry: Any) -> Array:
        return moving(*carry[:2]).any() & (carry[2] < _MOST_STEPS)

    spacing = jnp.arange(1, ratings, dtype=counts.dtype)[None, :, None] * (2 / ratings)
    start = evaluate(meta_d, jnp.broadcast_to(spacing, (2, ratings - 1, len(meta_d))))
    return lax.while_loop(unfinished, step, (start, jnp.ones_like(meta_d), 0))[0]


def _evaluate(
    counts: Array, relative: Array, sd_ratio: Array, meta_d: Array, offsets: Array
) -> _Point:
    z = distances(meta_d, relative * meta_d, offsets, sd_ratio)
    log_p, slope, diagonal, neighbour = derivatives(counts, z)
    edge = 0 * z[:, :, :1]
    row = diagonal + jnp.concatenate([neighbour, edge], 2) + jnp.concatenate([edge, neighbour], 2)

    # The distances are linear in meta-d' and in the offsets.
    by_meta_d = distances(jnp.ones_like(meta_d), relative, 0 * offsets, sd_ratio)

    def by_offsets(x: Array, power: int) -> Array:
        return (x[0] + x[1] * sd_ratio**power)[:, 1:]

    def whole(x: Array) -> Array:
        return add_up(add_up(x, axis=x.ndim - 2).reshape(-1, x.shape[-1]))

    gradient, mixed = by_offsets(slope, 1), by_offsets(row * by_meta_d, 1)
    hessian = Tridiagonal.of(by_offsets(diagonal, 2) - 1e-20, by_offsets(neighbour, 2))
    towards_best, along_ridge = hessian.solve(-gradient), hessian.solve(-mixed)
    curvature = whole(row * by_meta_d**2) + whole(mixed * along_ridge)
    ridge_slope = whole(slope * by_meta_d) + whole(mixed * towards_best)
    meta_d_step = jnp.clip(ridge_slope / jnp.abs(curvature), -1, 1)
    promised = whole(gradient * towards_best) + ridge_slope * meta_d_step
    offset_steps = towards_best + meta_d_step[None, None] * along_ridge
    return _Point(
        meta_d,
        offsets,
        whole(counts * log_p),
        log_p,
        meta_d_step,
        offset_steps,
        curvature,
        promised,
    )
