"""The one reader of tables: finds the header, names columns by role, and selects rows."""

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from metajax.io import cells, formats
from metajax.io.table import Table

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

# Other usual names of roles, among them the Confidence Database's.
ALIASES = {
    "subject": ("subj_idx", "subject_id", "participant", "participant_id", "subj"),
    "confidence": ("conf",),
    "correct": ("accuracy", "acc"),
    "dot_difference": ("dot_diff",),
    "training": ("practice",),
}


def read_table(
    source: Source,
    layouts: Sequence[Sequence[str]],
    optional: Collection[str] = (),
    *,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
) -> Table:
    """Read a file or a DataFrame.

    Args:
        source: CSV and its kin, Excel or Parquet. The header is the first row that names the
            required columns.
        layouts: the roles that must have a column; any one of these lists will do.
        optional: the other roles.
        columns: the user's own name for any role.
        where: keeps the rows in which a column has a value, or one of a list of values.
    """
    columns, where = {key.strip().lower(): x for key, x in (columns or {}).items()}, where or {}
    roles = itertools.chain(*layouts, optional)
    names = {role: [role, *ALIASES.get(role, ())] for role in roles}
    if unknown := set(columns) - set(names):
        raise ValueError(f"no column has the role {min(unknown)!r}: expected {', '.join(names)}")
    taken = {cells.simplify(name) for name in columns.values()}
    names = {
        role: [x for x in each if cells.simplify(x) not in taken] for role, each in names.items()
    }
    names |= {role: [name] for role, name in columns.items()}
    filters = {f"where {name}": values for name, values in where.items()}
    names |= {f"where {name}": names.get(name, [name]) for name in where}

    def lacking(header: Sequence[object]) -> list[str]:
        present = set(map(cells.simplify, header))
        absent = {
            role for role, each in names.items() if present.isdisjoint(map(cells.simplify, each))
        }
        options = (
            [role for role in (*each, *columns, *filters) if role in absent] for each in layouts
        )
        return list(dict.fromkeys((names[role] or [role])[0] for role in min(options, key=len)))

    name = name_of(source)
    frame = (
        _from_frame(source)
        if isinstance(source, pd.DataFrame)
        else formats.read(Path(source), lacking)
    )
    if absent := lacking(list(frame.columns)):
        raise ValueError(
            f"{name} has no column {', '.join(map(repr, absent))}; it has "
            f"{', '.join(map(str, frame.columns))[:300]}. Name another with --column ROLE=NAME"
        )
    found = {role: _find(name, frame, each) for role, each in names.items()}
    used = {role: column for role, column in found.items() if column is not None}
    table = Table(name, used, frame.loc[:, ~frame.columns.isin([x.name for x in used.values()])])
    table = table.select(~_empty_rows(table))
    if not len(table):
        raise ValueError(f"{name} has no rows below its header")
    for role, values in filters.items():
        table = table.select(_matches(table, role, values))
        if not len(table):
            raise ValueError(f"{name} has no rows {role} is {values!r}")
    return table


def read_subjects(
    source: Source,
    required: Sequence[str],
    optional: Collection[str],
    columns: Mapping[str, str] | None,
) -> tuple[Table, "pd.Index[str]"]:
    """A table with a row for each subject. Of the trials' `columns`, only the subject's applies."""
    renamed = {key: x for key, x in (columns or {}).items() if key.strip().lower() == "subject"}
    table = read_table(source, [["subject", *required]], optional, columns=renamed)
    subject = pd.Index(table.labels("subject"), dtype=str)
    table.refuse("subject", subject.duplicated(), "each subject once")
    return table, subject


def name_of(source: Source) -> str:
    return "the table" if isinstance(source, pd.DataFrame) else os.fspath(source)


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is a column like the others. Rows are counted from 0, as `iloc` does."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def _find(name: str, frame: pd.DataFrame, candidates: Sequence[str]) -> "pd.Series[Any] | None":
    for candidate in candidates:
        places = [
            i for i, x in enumerate(frame.columns) if cells.simplify(x) == cells.simplify(candidate)
        ]
        exact = [i for i in places if str(frame.columns[i]).strip() == candidate]
        if len(places) > 1 and len(exact) != 1:
            raise ValueError(
                f"{name} has {len(places)} columns named {candidate!r}: rename the others"
            )
        if places:
            return frame.iloc[:, (exact or places)[0]]
    return None


def _empty_rows(table: Table) -> np.ndarray:
    empty = np.ones(len(table), bool)
    for role in table.columns:
        if empty.any():
            empty[empty] = table.select(empty).labels(role, required=False).isna()
    return empty


def _matches(table: Table, role: str, values: Any) -> np.ndarray:
    """By text in any letter case; by number only if no text matches, so that 007 is not 7."""
    labels = table.labels(role, required=False)
    texts, kept = pd.Series(labels.categories, dtype=object), np.zeros(len(labels.categories), bool)
    for value in values if isinstance(values, list | tuple | set) else [values]:
        text = str(value).strip()
        as_number = cells.to_numbers(texts) == cells.to_numbers(pd.Series([text]))[0]
        ways = [
            (texts == text).to_numpy(),
            (texts.str.lower() == text.lower()).to_numpy(),
            as_number,
        ]
        kept |= next((way for way in ways if way.any()), False)
    return np.append(kept, False)[labels.codes]
