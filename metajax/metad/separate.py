"""Maximum-likelihood fits of many tables, each by itself."""

import functools
from collections.abc import Callable

import numpy as np
from jaxtyping import Array

from metajax import batch
from metajax.metad.graded import Graded, averaged_type_one, fit_levels
from metajax.metad.joint import share_criteria
from metajax.metad.likelihood import TypeOne
from metajax.metad.mle import Estimate, fit_counts
from metajax.numerics.precision import best_precision


def padding_for(ratings: int, given: float | None) -> float:
    return 1 / (2 * ratings) if given is None else float(given)


@best_precision()
def sensitivities(by_level: np.ndarray, padding: float | None) -> TypeOne:
    """d' and c alone, as NumPy arrays, which spares compiling a fit."""
    options, size = (padding_for(by_level.shape[-1], padding), 1.0), by_level[0].size
    return batch.each(averaged_type_one, by_level, *options, chunk=batch.chunk_size(size, size))


@best_precision()
def fit_tables(
    by_level: np.ndarray, padding: float | None, sd_ratio: float = 1.0, response: int | None = None
) -> Graded:
    """From `[table, level, stimulus, response, rating]`, as NumPy arrays with the tables first."""
    size, (levels, _, _, ratings) = by_level[0].size, by_level.shape[1:]
    options = padding_for(ratings, padding), float(sd_ratio)
    if levels > 1:
        chunk = batch.chunk_size(2 * size * ratings, 200 * size * ratings)
        fit = _for_levels(share_criteria(by_level))
        fitted = np.array([response != 1, response != 0])
        return batch.each(fit, by_level, *options, fitted, chunk=chunk)
    chunk = batch.chunk_size(4 * size, 100 * size)
    found = batch.each(_for_response(response), by_level[:, 0], *options, chunk=chunk)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio = found.meta_d / found.d_prime
        error = np.hypot(found.meta_d_se, ratio * found.d_prime_se) / found.d_prime
    # Back from c_a, which is measured from where the two densities' z-scores are opposite.
    criterion = found.criterion - found.d_prime * (1 - sd_ratio) / (2 * (1 + sd_ratio))
    boundary = (ratio * criterion)[:, None]
    return Graded(found._replace(offsets=found.offsets[:, None]), error, boundary)


@functools.cache
def _for_levels(shared_criteria: bool) -> Callable[[Array, Array, Array, Array], Graded]:
    return lambda padding, sd_ratio, fitted, counts: fit_levels(
        counts, padding, sd_ratio, fitted, shared_criteria
    )


@functools.cache
def _for_response(response: int | None) -> Callable[[Array, Array, Array], Estimate]:
    return lambda padding, sd_ratio, counts: fit_counts(
        counts, padding=padding, sd_ratio=sd_ratio, response=response
    )
