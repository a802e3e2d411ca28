"""Confidence and ratings, from the user's scale to probabilities."""

import re
from typing import Any

import numpy as np

from metajax.io.table import Table

_NAMED = {"probability": 1, "percent": 100}
# People who report a probability of being right do sometimes notice an error, but seldom.
_MOST_BELOW_CHANCE, _MOST_BELOW_CHANCE_IN_A_SUBJECT = 0.02, 0.15
# A Beta density is 0 or infinite at the ends of the scale.
_RATING_MARGIN = 0.005
_ASK = (
    "Give --confidence-scale GUESSING:CERTAIN, such as 50:100, 1:6 or 0:1; or `probability` or "
    "`percent` if the values are chances of being right"
)


def confidence(table: Table, scale: Any, subject: np.ndarray) -> np.ndarray:
    """The probability of being right."""
    values = table.numbers("confidence")
    if scale is None:
        table.refuse("confidence", (values < 0) | (values > 1), "a probability", advice=_ASK)
        low, given = (np.bincount(subject, x) for x in (values < 0.5, np.isfinite(values)))
        doubtful = (low > _MOST_BELOW_CHANCE_IN_A_SUBJECT * given) & (low > 2)
        doubtful |= low.sum() > _MOST_BELOW_CHANCE * given.sum()
        wrong = (values < 0.5) & doubtful[subject]
        table.refuse("confidence", wrong, "a probability from 0.5 to 1", advice=_ASK)
        return values
    if isinstance(scale, str) and scale.lower() in _NAMED:
        return _share(table, "confidence", values, 0, _NAMED[scale.lower()])
    return 0.5 + 0.5 * _share(table, "confidence", values, *_ends("confidence", scale))


def rating(table: Table, role: str, scale: Any) -> np.ndarray:
    """A believed accuracy."""
    advice = "" if scale else "Give --rating-scale, the ratings that mean 0% and 100% right: 0:100"
    share = _share(table, role, table.numbers(role), *_ends("rating", scale or (0, 1)), advice)
    return np.clip(share, _RATING_MARGIN, 1 - _RATING_MARGIN)


def _share(
    table: Table, role: str, values: np.ndarray, start: float, end: float, advice: str = ""
) -> np.ndarray:
    share = (values - start) / (end - start)
    table.refuse(
        role, (share < 0) | (share > 1), f"a value from {start:g} to {end:g}", advice=advice
    )
    return share


def _ends(name: str, scale: Any) -> tuple[float, float]:
    text = scale if isinstance(scale, str) else ":".join(map(str, np.ravel(scale)))
    match = re.fullmatch(r"\s*(-?\d*\.?\d+)\s*(?:[:,\-–]|\.\.)\s*(-?\d*\.?\d+)\s*", text)
    if match is None or float(match[1]) == float(match[2]):
        raise ValueError(f"the {name} scale must be its two ends, such as 1:6, not {scale!r}")
    return float(match[1]), float(match[2])
