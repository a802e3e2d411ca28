"""A fit of one table, run over many."""

import functools
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array

from metajax import batch
from metajax.batch import programs
from metajax.numerics.precision import best_precision

_VALUES_FOR_A_CELL = 2000


@best_precision()
def each_table[Result](
    fit: Callable[..., Result], tables: np.ndarray, *shared: np.ndarray
) -> Result:
    """`fit(*shared, table)` for each, stacked as NumPy arrays.

    A CPU takes one table at a time, since under `vmap` every search would wait for the slowest.
    """
    if jax.default_backend() == "cpu":
        return batch.each(_kept(fit), tables, *shared, chunk=1)
    chunk = batch.chunk_size(tables[0].size, _VALUES_FOR_A_CELL * tables[0].size)
    return batch.each(fit, tables, *shared, chunk=chunk)


@functools.cache
def _kept[Result](fit: Callable[..., Result]) -> Callable[..., Result]:
    def run(*arguments: Array) -> Result:
        return programs.kept(fit, f"{fit.__module__}.{fit.__name__}", arguments)(*arguments)

    return run
