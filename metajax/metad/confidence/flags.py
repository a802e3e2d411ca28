"""What is unusual about tables of counts, `[table, level, stimulus, response, rating]`."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from metajax.metad import status
from metajax.numerics import normal

FEWEST_TRIALS = 10


def type_one(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """d' and c of `[..., stimulus, response, rating]`, with rates of 0 and 1 moved half a trial."""
    z = probit_of_share(counts[..., 1, :].sum(axis=-1), counts.sum(axis=(-2, -1)))
    return z[..., 1] - z[..., 0], -(z[..., 1] + z[..., 0]) / 2


def probit_of_share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return normal.quantile(np.clip(part, 0.5, whole - 0.5) / np.where(whole > 0, whole, np.nan))


def mean_over_levels(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of `[table, level]`, over the levels that have a value."""
    weights = np.where(np.isfinite(values), weights, 0)
    total = weights.sum(axis=1)
    return (weights * np.where(weights > 0, values, 0)).sum(axis=1) / np.where(total, total, np.nan)


def flags_of(counts: np.ndarray) -> pd.DataFrame:
    """Those of `metad fit`, and what makes a table sparse."""
    whole, by_stimulus = counts.sum(axis=1), counts.sum(axis=(3, 4))
    trials = by_stimulus.sum(axis=2)
    seen, errors = trials > 0, (counts[:, :, 0, 1] + counts[:, :, 1, 0]).sum(axis=2)
    flags = status.flags_of(whole, mean_over_levels(type_one(counts)[0], trials))
    lopsided, some = seen & (by_stimulus == 0).any(axis=2), seen.any(axis=1)
    flags["one_stimulus"] = some & (lopsided == seen).all(axis=1)
    return flags.assign(
        too_few_trials=some & (trials.sum(axis=1) < FEWEST_TRIALS),
        one_stimulus_level=lopsided.any(axis=1) & ~flags["one_stimulus"],
        errorless_level=(seen & (errors == 0)).any(axis=1) & ~flags["no_errors"],
        two_ratings=(whole.sum(axis=(1, 2)) > 0).sum(axis=1) == 2,
        unused_ratings=some & (whole.sum(axis=(1, 2)) == 0).any(axis=1),
        empty_cells=(seen & (counts == 0).any(axis=(2, 3, 4))).any(axis=1),
    )


def refuse_taken_names(conditions: Collection[str], results: Collection[str]) -> None:
    if clash := set(conditions) & set(results):
        raise ValueError(f"a condition cannot be named {min(clash)!r}, which is a result's name")
