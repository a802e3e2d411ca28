"""Tables for a paper: conditions, criteria, the predictive check and reliability."""

from collections.abc import Iterator, Sequence

import jax
import numpy as np
import pandas as pd

from metajax.io.cells import natural_order
from metajax.metad import status
from metajax.metad.counting import Counted
from metajax.metad.model_free import model_free
from metajax.metad.separate import fit_tables
from metajax.numerics import normal

_SPLITS, _FEWEST_SUBJECTS = 20, 5


def each_condition(table: pd.DataFrame) -> Iterator[tuple[dict[str, str], np.ndarray]]:
    """The values and the row positions of each combination of the table's columns, in order."""
    if table.columns.empty:
        yield {}, np.arange(len(table))
        return
    ordered = {x: pd.Categorical(own, natural_order(own.unique())) for x, own in table.items()}
    for values, rows in pd.DataFrame(ordered).groupby(list(table), observed=True):
        yield dict(zip(map(str, table), map(str, values), strict=True)), rows.index.to_numpy()


def criteria(
    keys: pd.DataFrame, data: Counted, boundary: np.ndarray, offsets: np.ndarray, fitted: np.ndarray
) -> pd.DataFrame:
    """Where each rating begins on the axis of evidence.

    `offsets` is `[table, level, response, rating]`, and `boundary` has its first two axes.
    """
    seen = fitted[:, None] & data.by_level.any(axis=(2, 3, 4))
    table, level, response, rating = np.nonzero(seen[..., None, None] & np.isfinite(offsets))
    distance = offsets[table, level, response, rating]
    levels = pd.Categorical.from_codes(level, pd.Index(data.difficulties))
    columns = {
        **({"difficulty_level": levels} if data.difficulties[1:] else {}),
        "response": pd.Categorical.from_codes(response, pd.Index(["S1", "S2"])),
        "rating": rating + 2,
        "criterion": boundary[table, level] + (2 * response - 1) * distance,
        "criterion_distance": distance,
    }
    return keys.take(table).reset_index(drop=True).assign(**columns)


def predictive_check(
    conditions: pd.DataFrame, counts: np.ndarray, probabilities: np.ndarray, level: float
) -> pd.DataFrame:
    """Each rating's share of the right and of the wrong answers, observed and replicated.

    `probabilities` are those at each of some draws. A replicated count's variance is that
    between draws plus the multinomial's.
    """

    def by_answer(x: np.ndarray) -> np.ndarray:
        right, wrong = x[..., 0, 0, :] + x[..., 1, 1, :], x[..., 0, 1, :] + x[..., 1, 0, :]
        return np.stack([right, wrong], axis=-2)

    predicted = probabilities * counts.sum(axis=-1, keepdims=True)
    noise = predicted * (1 - probabilities)
    parts = []
    for values, rows in each_condition(conditions):
        observed = by_answer(counts[rows].sum(axis=0))
        expected = by_answer(predicted[:, rows].sum(axis=1))
        variance = expected.var(axis=0) + by_answer(noise[:, rows].sum(axis=1)).mean(axis=0)
        mean, reach = expected.mean(axis=0), normal.half_width(level) * np.sqrt(variance.clip(0))
        total = observed.sum(axis=1, keepdims=True)
        answer, rating = np.indices(observed.shape).reshape(2, -1)
        ends = {"observed": observed, "predicted": mean, "low": mean - reach, "high": mean + reach}
        unit = np.where(total > 0, total, np.nan)
        shares = {name: (x / unit).clip(0, 1).ravel() for name, x in ends.items()}
        names = {"answer": np.array(["right", "wrong"])[answer], "rating": rating + 1}
        parts.append(pd.DataFrame({**values, **names, **shares}))
    return pd.concat(parts, ignore_index=True)


def m_ratio_by_condition(
    subjects: pd.DataFrame, conditions: Sequence[str], level: float
) -> pd.DataFrame:
    """The median of separate fits, which a few wild ratios cannot move, with its interval.

    The ends are order statistics, from the binomial distribution of values below the median.
    """
    found = []
    for values, rows in each_condition(subjects[list(conditions)]):
        ratios = np.sort(subjects["m_ratio"].iloc[rows].dropna())
        count = len(ratios)
        outside = round((count - normal.half_width(level) * np.sqrt(count)) / 2) - 1
        low, high = (ratios[outside], ratios[-1 - outside]) if outside >= 0 else (np.nan, np.nan)
        middle = np.median(ratios) if count else np.nan
        found.append({**values, "subjects": count, "m_ratio": middle, "low": low, "high": high})
    return pd.DataFrame(found)


def split_half(
    conditions: pd.DataFrame,
    by_level: np.ndarray,
    padding: float | None,
    sd_ratio: float,
    seed: int,
) -> pd.DataFrame:
    """How well half of each subject's trials agree with the other half, over random splits."""
    rng, splits = np.random.default_rng(seed), []
    for _ in range(_SPLITS):
        first = _half_of(by_level.astype(np.int64), rng)
        splits.append([_measures(x, padding, sd_ratio) for x in (first, by_level - first)])
    found = []
    for values, rows in each_condition(conditions):
        for measure in splits[0][0]:
            pairs = [pd.DataFrame([x[measure][rows] for x in each]).T.dropna() for each in splits]
            mean = pd.Series(
                [x.corr(min_periods=_FEWEST_SUBJECTS).iloc[0, 1] for x in pairs]
            ).mean()
            found.append(
                {
                    **values,
                    "measure": measure,
                    "correlation": mean,
                    "spearman_brown": 2 * mean / (1 + abs(mean)),
                    "subjects": min(map(len, pairs)),
                }
            )
    return pd.DataFrame(found)


def _half_of(by_level: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random half of the trials of each level and stimulus, drawn cell by cell."""
    cells = by_level.reshape(*by_level.shape[:3], -1)
    left = cells.sum(axis=-1)
    wanted, half = (left + rng.integers(2, size=left.shape)) // 2, np.zeros(cells.shape)
    for index, cell in enumerate(np.moveaxis(cells, -1, 0)):
        left = left - cell
        half[..., index] = taken = rng.hypergeometric(cell, left, wanted)
        wanted = wanted - taken
    return half.reshape(by_level.shape)


def _measures(
    by_level: np.ndarray, padding: float | None, sd_ratio: float
) -> dict[str, np.ndarray]:
    counts = by_level.sum(axis=1)
    found = jax.device_get(fit_tables(by_level, padding, sd_ratio).estimate)
    undefined = status.undefined(status.flags_of(counts, found.d_prime), counts, found.d_prime)
    d_prime = np.where(undefined["type_one"], np.nan, found.d_prime)
    meta_d = np.where(undefined["meta_d"], np.nan, found.meta_d)
    return {
        "d_prime": d_prime,
        "meta_d": meta_d,
        "m_ratio": meta_d / np.where(undefined["m_ratio"], np.nan, d_prime),
        "auroc2": np.where(undefined["ratings"], np.nan, model_free(counts)["auroc2"]),
    }
