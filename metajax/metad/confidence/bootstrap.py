"""Intervals for the measures, from trials resampled within each stimulus and difficulty."""

from collections.abc import Callable, Mapping

import numpy as np

from metajax.metad.confidence import battery
from metajax.numerics import normal

_LEAST_SHARE_DEFINED = 0.9
_TABLES_AT_A_TIME = 4000
_CORRECTED = ("meta_i", "decoder_meta_i")


def intervals(
    by_level: np.ndarray,
    estimates: Mapping[str, np.ndarray],
    resamples: int,
    level: float,
    seed: int,
    progress: Callable[[float], None] | None,
) -> dict[str, np.ndarray]:
    """Each measure's `_low` and `_high`, and meta-I without its bias as `_corrected`.

    An interval is NaN if its measure is undefined in the table or in over a tenth of the resamples.
    """
    step = max(_TABLES_AT_A_TIME // (resamples * by_level.shape[1]), 1)
    blocks = []
    for start in range(0, len(by_level), step):
        ids = range(len(by_level))[start : start + step]
        tables = [_resample(by_level[i], resamples, np.random.default_rng([seed, i])) for i in ids]
        block: dict[str, np.ndarray] = {}
        for name, draws in battery.score(np.concatenate(tables), estimates).values.items():
            estimate, draws = estimates[name][ids], draws.reshape(len(ids), resamples)
            ends = np.array(
                [_ends(name, *each, level) for each in zip(estimate, draws, strict=True)]
            )
            block |= {f"{name}_low": ends[:, 0], f"{name}_high": ends[:, 1]}
            if name in _CORRECTED:
                block[f"{name}_corrected"] = 2 * estimate - draws.mean(axis=1)
        blocks.append(block)
        if progress:
            progress(100 * ids.stop / len(by_level))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _resample(table: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    rows = table.reshape(*table.shape[:2], -1)
    trials = rows.sum(axis=2)
    shares = rows / np.maximum(trials, 1)[..., None]
    drawn = random.multinomial(trials.astype(int), shares, (count, *trials.shape))
    return drawn.reshape(count, *table.shape).astype(float)


def _ends(name: str, estimate: float, draws: np.ndarray, level: float) -> np.ndarray:
    """Efron's bias-corrected percentile interval, or for information the percentiles, shifted.

    Resampling adds the upward bias of information again, which is more than Efron's rule removes.
    """
    from scipy.special import ndtr  # the other commands should not wait for this import

    defined = draws[~np.isnan(draws)]
    if np.isnan(estimate) or len(defined) < _LEAST_SHARE_DEFINED * len(draws):
        return np.full(2, np.nan)
    if name in battery.INFORMATION:
        percentiles = np.quantile(defined, [(1 - level) / 2, (1 + level) / 2])
        return np.maximum(percentiles - 2 * (defined.mean() - estimate), 0)
    below = (defined < estimate).sum() + (defined == estimate).sum() / 2
    bias = normal.quantile((below + 0.5) / (len(defined) + 1))
    return np.quantile(defined, ndtr(2 * bias + np.array([-1, 1]) * normal.half_width(level)))
