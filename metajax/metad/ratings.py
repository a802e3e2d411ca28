"""Confidence as ratings: its own levels if they are few, and otherwise bins."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_count
from metajax.io import cells
from metajax.io.table import Table
from metajax.metad.coding import canonical, refuse_answers_in_words, spelled, values_of

MOST_LEVELS_AS_THEY_ARE, MOST_RATINGS, DEFAULT_BINS = 12, 30, 4


class Ratings(NamedTuple):
    rating: np.ndarray
    """For each row, from 0."""
    levels: int
    report: dict[str, Any]
    bins: pd.DataFrame | None = None


def confidence_of(
    table: Table, role: str, order: Sequence[Any] | None, missing: Collection[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's confidence as a number, NaN if missing; and the levels, if `order` lists them."""
    if order is None:
        return _as_numbers(table, role, missing), None
    listed = list(map(canonical, order.split(",") if isinstance(order, str) else order))
    values = values_of(table, role, missing, listed)
    if not 2 <= len(set(listed)) == len(listed) <= MOST_RATINGS:
        raise ValueError(f"ratings must list 2 to {MOST_RATINGS} different levels, not {order!r}")
    place = np.concatenate([pd.Index(listed).get_indexer(values.categories), [-1]])[values.codes]
    table.refuse(role, (place < 0) & (values.codes >= 0), f"one of the ratings {', '.join(listed)}")
    levels = np.array([cells.to_number(text) for text in listed])
    if not (np.diff(levels) > 0).all():  # words, or a scale that runs backwards
        levels = np.arange(1.0, len(listed) + 1)
    return np.where(place < 0, np.nan, levels[place]), levels


def _as_numbers(table: Table, role: str, missing: Collection[str]) -> np.ndarray:
    """Only words are looked at one by one, since a slider has as many values as rows."""
    numbers, unknown = table.numbers(role, strict=False), np.zeros(len(table), bool)
    if (worded := np.isnan(numbers)).any():  # such as a keypad's num_1
        texts = cells.arrow(spelled(table.select(worded), role))
        numbers = numbers.copy()
        numbers[worded] = cells.to_numbers(texts)
    codes = [cells.to_number(canonical(value)) for value in missing]
    confidence = np.where(np.isin(numbers, codes), np.nan, numbers)
    levels = np.unique(confidence[~np.isnan(confidence)])
    if (worded := np.isnan(numbers)).any():
        words = values_of(table.select(worded), role, missing)
        unknown[worded] = words.codes >= 0
        if unknown.any() and len(levels) < 2:
            raise ValueError(
                f"{table.name}: column {table.columns[role].name!r} holds words "
                f"({', '.join(words.categories[:8])}). Give --ratings, from least to most "
                "confident, as in --ratings low,medium,high"
            )
    refuse_answers_in_words(table, role, unknown)
    advice = "If it means no answer, give it to --missing; if not, give --ratings"
    table.refuse(role, np.isin(confidence, levels[_missing_codes(levels)]), "a rating", advice)
    return confidence


def _missing_codes(levels: np.ndarray) -> np.ndarray:
    """Customary codes for no answer, where they lie well outside the other levels."""
    suspect = np.isin(levels, (-9999, -999, -99, -9, -1, 9, 99, 999, 9999))
    others = levels[~suspect]
    if len(others) < 2:
        return np.zeros(len(levels), bool)
    reach = max(1.5 * np.diff(others).max(), np.ptp(others) / 2)
    return suspect & ((levels < others[0] - reach) | (levels > others[-1] + reach))


def to_ratings(
    trials: pd.DataFrame, levels: np.ndarray | None, bins: int | None, edges: Sequence[float] | None
) -> Ratings:
    """`trials` has the usable rows' subject, confidence and count."""
    confidence = trials["confidence"].to_numpy()
    if edges is not None:
        cuts = np.ravel(np.asarray(edges, float))
        if bins is not None or not (0 < len(cuts) < MOST_RATINGS and (np.diff(cuts) > 0).all()):
            raise ValueError(f"edges must be 1 to {MOST_RATINGS - 1} rising numbers, without bins")
        return Ratings(np.searchsorted(cuts, confidence), len(cuts) + 1, {"edges": cuts.tolist()})
    distinct = np.unique(confidence) if levels is None else levels
    if bins is None and (levels is not None or len(distinct) <= MOST_LEVELS_AS_THEY_ARE):
        return Ratings(
            np.searchsorted(distinct, confidence),
            max(len(distinct), 2),
            {"levels": distinct.tolist()},
        )

    # A value goes to the quantile in which the middle of its ties lies, so ties stay together.
    count = check_count("bins", DEFAULT_BINS if bins is None else bins, least=2, most=MOST_RATINGS)
    ties = trials.groupby(["subject", "confidence"], observed=True)
    sizes = ties["count"].sum()
    each = sizes.groupby(level="subject", observed=True)
    quantile = (
        ((each.cumsum() - sizes / 2) / each.transform("sum") * count)
        .fillna(0)
        .astype(int)
        .clip(upper=count - 1)
    )
    ranges = (
        quantile.add(1).rename("rating").reset_index().groupby(["subject", "rating"], observed=True)
    )
    table = ranges["confidence"].agg(lowest="min", highest="max").reset_index()
    rule = f"{count} quantiles of each subject's own confidence, with ties kept together"
    return Ratings(quantile.to_numpy()[ties.ngroup()], count, {"bins": rule}, table)
