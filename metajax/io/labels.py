"""Columns of text as Categoricals, so that each distinct text is handled once."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells

_STR = pd.StringDtype("pyarrow", np.nan)


def from_codes(codes: np.ndarray, texts: pa.Array | Iterable[str]) -> pd.Categorical:
    """With a text for each code. Equal texts merge."""
    encoded = pa.array(texts, cells.TEXT).dictionary_encode()
    categories = pd.Index(spelled(encoded.dictionary))
    merged = encoded.indices.to_numpy().astype(np.min_scalar_type(-len(categories) - 1))
    if len(categories) < len(merged) or codes.min(initial=0) < 0:
        codes = merged[codes]
    return of_distinct(codes, categories)


def spelled(texts: pa.Array) -> pd.arrays.ArrowStringArray:
    return pd.arrays.ArrowStringArray(texts, dtype=_STR)  # type: ignore[call-arg]


def of_distinct(codes: np.ndarray, names: "pd.Index[Any]") -> pd.Categorical:
    # The public constructor proves the texts distinct, in 0.3 s and 100 MB for each million.
    dtype = pd.CategoricalDtype._from_fastpath(names, False)  # type: ignore[attr-defined]
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)


def repeated(text: str, count: int) -> pd.Categorical:
    return of_distinct(np.zeros(count, np.int8), pd.Index(spelled(pa.array([text], cells.TEXT))))


def united(columns: Iterable["pd.Series[str]"]) -> pd.Categorical:
    """Columns of labels, end to end."""
    parts = [pd.Categorical(x) for x in columns]
    starts = np.cumsum([0, *(len(x.categories) for x in parts)], dtype=np.int32)
    codes = np.concatenate([x.codes + start for x, start in zip(parts, starts, strict=False)])
    return from_codes(codes, pa.concat_arrays([cells.arrow(x.categories) for x in parts]))


def written_out(column: "pd.Series[str]") -> "pd.Series[str]":
    """A column of labels as plain text."""
    labels = pd.Categorical(column)
    return pd.Series(spelled(cells.arrow(labels.categories).take(labels.codes)), column.index)


def encode(texts: "pd.Series[str]") -> pd.Categorical:
    return from_codes(np.arange(len(texts)), cells.arrow(texts))


def trimmed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Any column, without the categories that none of its rows has."""
    if not isinstance(labels := column.array, pd.Categorical):
        return column
    used = np.zeros(len(labels.categories) + 1, bool)
    used[labels.codes] = True
    if used[:-1].all():
        return column
    codes = np.append(np.cumsum(used[:-1], dtype=np.int32) - 1, np.int32(-1))[labels.codes]
    return pd.Series(
        of_distinct(codes, labels.categories[used[:-1]]), column.index, name=column.name
    )


def in_order(labels: pd.Categorical, kept: np.ndarray | None = None) -> pd.Categorical:
    """With the `kept` categories, or else those in use, in natural order. "" becomes NaN."""
    if kept is None:
        kept = np.zeros(len(labels.categories), bool)
        kept[labels.codes] = True
    order = np.flatnonzero(kept & (labels.categories != ""))
    order = order[cells.natural_sort(cells.arrow(labels.categories[order]))]
    ranks = np.full(len(kept), -1, np.int32)
    ranks[order] = np.arange(len(order))
    return of_distinct(ranks[labels.codes], labels.categories[order])


def one_spelling(labels: pd.Categorical, ignore_case: bool | None, what: str) -> pd.Categorical:
    """Names that differ only in letter case get their commonest spelling, if the user says so."""
    names = pd.Series(labels.categories)
    folded = names.str.lower()
    if ignore_case is False or folded.is_unique:
        return labels
    if ignore_case is None:
        alike = names[folded == folded[folded.duplicated()].iloc[0]]
        raise ValueError(
            f"{what} {' and '.join(map(repr, alike))} differ only in letter case: add "
            "--ignore-case if they are the same, or --match-case if they are not"
        )
    counts = pd.Series(np.bincount(labels.codes, minlength=len(names)))
    return from_codes(labels.codes, names[counts.groupby(folded).transform("idxmax")])
