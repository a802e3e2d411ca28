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
_MISSING_CODES = (-9999, -999, -99, -9, -1, 9, 99, 999, 9999)
_MOST_TYPOS, _FEWEST_ROWS_TO_TELL = 0.01, 20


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
    return confidence


def refuse_strays(table: Table, role: str, confidence: np.ndarray, *, typos: bool) -> None:
    """Codes for no answer and `typos` would be ratings, and would change everybody's scale."""
    levels, rows = np.unique(confidence, return_counts=True)
    stray = _missing_codes(levels)
    if typos and not stray.any():
        stray = _off_the_scale(levels, rows)
    advice = (
        "If it means no answer, give it to --missing; if it is a rating, list all in --ratings or "
        "give --edges"
    )
    if stray.any():
        expected = f"a rating like the others, from {levels[~stray][0]:g} to {levels[~stray][-1]:g}"
        table.refuse(role, np.isin(confidence, levels[stray]), expected, advice)


def _missing_codes(levels: np.ndarray) -> np.ndarray:
    """Customary codes that lie apart from the other levels, or are the only negative ones."""
    suspect = np.isin(levels, _MISSING_CODES)
    others = levels[~suspect]
    if len(others) < 2:
        return np.zeros(len(levels), bool)
    reach = max(1.5 * np.diff(others).max(), np.ptp(others) / 10)
    negative = (levels < 0) & (others[0] >= 0) & (len(others) > 2)
    return suspect & (negative | (levels < others[0] - reach) | (levels > others[-1] + reach))


def _off_the_scale(levels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of a scale of even steps: rare values that are no step of it, and an end far from it."""
    few = max(1, _MOST_TYPOS * rows.sum()) if rows.sum() >= _FEWEST_ROWS_TO_TELL else 0
    by_rarity = np.argsort(rows, kind="stable")
    common = np.ones(len(levels), bool)
    common[by_rarity[rows[by_rarity].cumsum() <= few]] = False
    scale = levels[common]
    if not 2 <= len(scale) <= MOST_LEVELS_AS_THEY_ARE + 1:
        return np.zeros(len(levels), bool)
    for end, rest in ((scale[0], scale[1:]), (scale[-1], scale[:-1])):
        even = len(rest) > 2 and np.allclose(np.diff(rest), rest[1] - rest[0])
        if even and np.abs(rest - end).min() > np.ptp(rest):
            return levels == end
    steps = (levels - scale[0]) / np.diff(scale).min()
    on_a_step = np.abs(steps - steps.round()) < 0.05
    if not on_a_step[common].all():
        return np.zeros(len(levels), bool)
    # Rare ratings at the ends are real if no step is skipped on the way to them.
    low, high, used = 0, round(steps[common][-1]), set(steps[on_a_step].round())
    while low - 1 in used:
        low -= 1
    while high + 1 in used:
        high += 1
    return ~on_a_step | (steps.round() < low) | (steps.round() > high)


def quantile_bins(
    group: np.ndarray, values: np.ndarray, weight: np.ndarray, count: int
) -> np.ndarray:
    """Each value's quantile in its group, from 0. Ties go together, to where their middle lies."""
    ties = pd.Series(weight).groupby([group, values])
    sizes = ties.sum()
    each = sizes.groupby(level=0)
    middle = ((each.cumsum() - sizes / 2) / each.transform("sum")).fillna(0).to_numpy()
    return np.minimum(middle * count, count - 1).astype(int)[ties.ngroup()]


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

    count = check_count("bins", DEFAULT_BINS if bins is None else bins, least=2, most=MOST_RATINGS)
    subject = trials["subject"].cat.codes.to_numpy()
    rating = quantile_bins(subject, confidence, trials["count"].to_numpy(), count)
    ranges = trials.assign(rating=rating + 1).groupby(["subject", "rating"], observed=True)
    table = ranges["confidence"].agg(lowest="min", highest="max").reset_index()
    rule = f"{count} quantiles of each subject's own confidence, with ties kept together"
    return Ratings(rating, count, {"bins": rule}, table)


def turned_round(rated: Ratings, confidence: np.ndarray) -> tuple[Ratings, np.ndarray]:
    """For a scale on which a low number means sure. Confidence is mirrored within its range."""
    report = {name: x[::-1] if isinstance(x, list) else x for name, x in rated.report.items()}
    bins = rated.bins
    if bins is not None:
        bins = bins.assign(rating=rated.levels + 1 - bins["rating"])
    turned = Ratings(rated.levels - 1 - rated.rating, rated.levels, report, bins)
    return turned, confidence.min() + confidence.max() - confidence
