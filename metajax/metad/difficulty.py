"""Levels of difficulty. Pooling them would inflate the M-ratio (Rahnev and Fleming 2019)."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.table import Table
from metajax.metad.ratings import quantile_bins

ROLE = "difficulty"
MOST_LEVELS = 16
_FEW_LEVELS, _MOST_QUANTILES, _TRIALS_IN_A_LEVEL, _TRIALS_IN_A_QUANTILE = 4, 6, 20, 60
_USUAL_NAME = re.compile(
    r"difficult|contrast|coheren|^coh(level)?$|dots?diff|strength|intensity|velocity|^snr|^soa"
    r"|^ease$|^noise(level)?$|^(stim|stimulus|diff|signal|evidence)level$"
).search
# What follows from the answer predicts accuracy without being a condition.
_OUTCOME = re.compile(
    r"^rt|rt$|time|laten|rating|resp|conf|perceived|subjective|correct|^acc|error|feedback|score"
    r"|point|reward"
).search
_SURE = 4.0
"""In standard errors. A file has many columns, and a note that is often idle goes unread."""
_LEAST_SHARE_OF_VARIANCE = 0.005


class Levels(NamedTuple):
    level: np.ndarray
    """For each row, from 0."""
    names: list[str]
    column: str | None = None
    rule: str = "none"


def levels_of(
    table: Table,
    strength: np.ndarray | None,
    index: np.ndarray,
    stimulus: np.ndarray,
    right: np.ndarray,
    weight: np.ndarray,
    *,
    search: bool,
    taken: Collection[str],
) -> Levels:
    """Each row's level, from the named column, a signed stimulus, or a column with a usual name.

    Args:
        table: the rows that are counted.
        strength: the size of each row's signed stimulus, if it is one.
        index: each row's subject and condition.
        stimulus: 0 or 1.
        right: whether each answer was right.
        weight: the trials in each row.
        search: whether to look for a column, if none was named.
        taken: the columns whose conditions are counted apart.
    """
    if ROLE in table:
        return _cut(_values(table, ROLE), str(table.columns[ROLE].name), index, stimulus, weight)
    found = []
    if search and strength is not None:
        name = f"{table.columns['stimulus'].name} (its size)"
        found.append(_cut(pd.Series(strength), name, index, stimulus, weight))
    elif search:
        for name, values in _free_columns(table, taken, usual=True).items():
            each = values.groupby([index, stimulus]).nunique(dropna=False)
            if each.max() > 1 and (_is_numeric(values) or values.nunique() < MOST_LEVELS):
                found.append(_cut(values, name, index, stimulus, weight))
    none = Levels(np.zeros(len(table), int), [""])
    return max(found, key=lambda x: _evidence(x.level, index, right, weight), default=none)


def pooled_conditions(
    table: Table, strata: np.ndarray, right: np.ndarray, weight: np.ndarray, taken: Collection[str]
) -> list[str]:
    """The other columns that predict accuracy within a subject, condition and level."""
    found = []
    for name, values in _free_columns(table, taken, usual=False).items():
        if values.nunique() <= MOST_LEVELS:
            level = pd.factorize(values, use_na_sentinel=False)[0]
        elif _is_numeric(values):
            level = quantile_bins(strata, values.fillna(0).to_numpy(), weight, _FEW_LEVELS)
        else:
            continue
        if _evidence(level, strata, right, weight) > _SURE:
            found.append(name)
    return found


def _free_columns(table: Table, taken: Collection[str], *, usual: bool) -> dict[str, pd.Series]:
    filters = [x for role, x in table.columns.items() if role.startswith("where ")]
    busy = {cells.simplify(x.name) for role, x in table.columns.items() if "where " not in role}
    busy |= set(map(cells.simplify, taken))
    found = {}
    for column in (*filters, *(x for _, x in table.others.items())):
        name = cells.simplify(column.name)
        if name and name not in busy and not _OUTCOME(name) and (_USUAL_NAME(name) or not usual):
            alone = Table(table.name, {ROLE: column}, table.others[[]])
            try:
                found[str(column.name)] = _values(alone, ROLE)
            except ValueError:  # a broken cell matters only in a column that is used
                if usual:
                    raise
    return found


def _values(table: Table, role: str) -> pd.Series:
    """Numbers, if all that is not missing is one; otherwise text."""
    numbers = table.numbers(role, strict=False)
    if not (worded := np.isnan(numbers)).any():
        return pd.Series(numbers)
    words = table.select(worded).texts(role, required=False)
    if words.categories.str.lower().isin(cells.MISSING)[words.codes].all():
        return pd.Series(numbers)
    texts = pd.Series(table.texts(role, required=False)).astype(str)
    return texts.mask(texts.str.lower().isin(cells.MISSING))


def _is_numeric(values: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(values)


def _cut(
    values: pd.Series, column: str, index: np.ndarray, stimulus: np.ndarray, weight: np.ndarray
) -> Levels:
    """Rows without a value, such as those with no target, are a level of their own."""
    known = values.notna().to_numpy()
    values, index, stimulus, weight = values[known], index[known], stimulus[known], weight[known]
    if _is_numeric(values):
        signs = np.sign(values.to_numpy()) * (2 * stimulus - 1)
        if values.min() < 0 < values.max() and (signs.min() >= 0 or signs.max() <= 0):
            values = values.abs()
        level, names, rule = _cut_numbers(values.round(9), index, weight)
    else:
        names, rule = cells.natural_order(values.unique()), "its levels"
        if len(names) > MOST_LEVELS:
            raise ValueError(
                f"column {column!r} has {len(names):,} labels, and a difficulty may have up to "
                f"{MOST_LEVELS}: give numbers, which are cut into quantiles"
            )
        level = pd.Index(names).get_indexer(pd.Index(values))
    every = np.full(len(known), len(names))
    every[known] = level
    return Levels(every, names + ["missing"] * (not known.all()), column, rule)


def _cut_numbers(
    values: pd.Series, index: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, list[str], str]:
    if not len(values):
        return np.zeros(0, int), [], "its levels"
    own = values.groupby(index)
    most, trials = own.nunique().max(), pd.Series(weight).groupby(index).sum().median()
    if most <= _FEW_LEVELS or most <= min(MOST_LEVELS, trials / _TRIALS_IN_A_LEVEL):
        distinct, level = np.unique(values, return_inverse=True)
        if len(distinct) <= MOST_LEVELS:
            return level, [f"{x:g}" for x in distinct], "its levels"
        level, count, rule = own.rank("dense").to_numpy(int) - 1, most, "each subject's own levels"
    else:
        count = int(np.clip(trials // _TRIALS_IN_A_QUANTILE, 3, _MOST_QUANTILES))
        level = quantile_bins(index, values.to_numpy(), weight, count)
        rule = f"{count} quantiles within each subject"
    return level, [str(x + 1) for x in range(count)], rule


def _evidence(
    level: np.ndarray, strata: np.ndarray, right: np.ndarray, weight: np.ndarray
) -> float:
    """That accuracy differs between levels within strata, in standard errors.

    This is the Cochran-Mantel-Haenszel statistic without its covariances, made normal by Wilson and
    Hilferty's cube root. It is 0 if the levels explain too little of the variance to matter.
    """
    strata = pd.factorize(strata)[0]
    size = np.maximum(np.bincount(strata, weight), 1)
    accuracy = (np.bincount(strata, weight * right) / size)[strata]
    surplus = np.bincount(level, weight * (right - accuracy))
    variance = np.bincount(level, weight * accuracy * (1 - accuracy))
    if (freedom := np.count_nonzero(variance) - 1) < 1:
        return 0.0
    chi_square = (surplus[variance > 0] ** 2 / variance[variance > 0]).sum()
    if chi_square < _LEAST_SHARE_OF_VARIANCE * weight.sum():
        return 0.0
    spread = 2 / (9 * freedom)
    return float(((chi_square / freedom) ** (1 / 3) - 1 + spread) / np.sqrt(spread))
