"""Whether Markov chains agree, for NumPy's arrays and, under `jit`, for JAX's."""

import jax
import numpy as np

from metajax.numerics import normal


def r_hat[Draws: (np.ndarray, jax.Array)](draws: Draws) -> Draws:
    """Rank-normalised split R-hat (Vehtari et al. 2021) of `[chain, draw, ...]`, as in ArviZ.

    It is the larger of two: one for the draws, which sees chains that differ in location, and one
    for their distances from the median, which sees chains that differ in spread. It is NaN where
    no draw differs from another.
    """
    xp, half = draws.__array_namespace__(), draws.shape[1] // 2
    halves = xp.concat([draws[:, :half], draws[:, -half:]])
    distances = xp.abs(halves - xp.median(halves, axis=(0, 1), keepdims=True))
    scores = _normal_scores(xp.stack([halves, distances], axis=-1))
    within = scores.var(axis=1, ddof=1).mean(axis=0)
    between = scores.mean(axis=1).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        both = xp.sqrt(1 - 1 / half + between / within)
    return xp.where(xp.isnan(draws).any(axis=(0, 1)), np.nan, xp.fmax(both[..., 0], both[..., 1]))


def _normal_scores[Draws: (np.ndarray, jax.Array)](draws: Draws) -> Draws:
    """Each draw's rank over the first two axes, as a normal quantile. Ties share a mean rank."""
    xp, count = draws.__array_namespace__(), draws.shape[0] * draws.shape[1]
    pooled = draws.reshape(count, -1).T
    order = xp.argsort(pooled, axis=1)
    ordered, position = xp.take_along_axis(pooled, order, axis=1), xp.arange(count)[None]

    def first_of_its_ties(values: Draws) -> Draws:
        starts = xp.where(values != xp.roll(values, 1, axis=1), position, 0)
        return xp.maximum.accumulate(starts, axis=1)

    last = count - 1 - first_of_its_ties(ordered[:, ::-1])[:, ::-1]
    twice_the_rank = xp.take_along_axis(
        first_of_its_ties(ordered) + last, xp.argsort(order, axis=1), axis=1
    )
    table = normal.quantile((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    return xp.asarray(table, dtype=draws.dtype)[twice_the_rank].T.reshape(draws.shape)
