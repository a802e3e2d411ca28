"""The one reader of tables: finds the header, names columns by role, and selects rows."""

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metajax.io import cells, formats
from metajax.io.labels import Labels
from metajax.io.sheet import MOST_COLUMNS, Sheet
from metajax.io.table import Table

type Source = str | os.PathLike[str] | pd.DataFrame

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
    aliases: Mapping[str, Sequence[str]] = ALIASES,
    others: bool = True,
    may_be_empty: bool = False,
) -> Table:
    """Read a file or a DataFrame.

    Args:
        source: CSV and its kin, Excel or Parquet. The header is the first row that names the
            required columns.
        layouts: the roles that must have a column; any one of these lists will do.
        optional: the other roles.
        columns: the user's own name for any role.
        where: keeps the rows in which a column has a value, or one of a list of values.
        aliases: other usual names of each role, the likeliest first.
        others: whether to read the columns that have no role.
        may_be_empty: whether a header alone is a table.
    """
    columns, where = {key.strip().lower(): x for key, x in (columns or {}).items()}, where or {}
    roles = itertools.chain(*layouts, optional)
    names = {role: [role, *aliases.get(role, ())] for role in roles}
    if unknown := set(columns) - set(names):
        raise ValueError(f"no column has the role {min(unknown)!r}: expected {', '.join(names)}")
    taken = {cells.simplify(name) for name in columns.values()}
    names = {
        role: [x for x in each if cells.simplify(x) not in taken] for role, each in names.items()
    }
    names |= {role: [name] for role, name in columns.items()}
    filters = {f"where {name}": values for name, values in where.items()}
    names |= {f"where {name}": names.get(name, [name]) for name in where}
    simplified = {role: set(map(cells.simplify, each)) for role, each in names.items()}

    def lacking(header: Sequence[object]) -> list[str]:
        present = set(map(cells.simplify, header))
        absent = {role for role, each in simplified.items() if present.isdisjoint(each)}
        options = (
            [role for role in (*each, *columns, *filters) if role in absent] for each in layouts
        )
        return list(dict.fromkeys((names[role] or [role])[0] for role in min(options, key=len)))

    def misfit(header: Sequence[object]) -> tuple[int, int]:
        return len(lacking(header)), -len(every_name.intersection(map(cells.simplify, header)))

    name, every_name = name_of(source), set[str]().union(*simplified.values())
    header, read = (
        Sheet.of(formats.with_index_as_columns(source))
        if isinstance(source, pd.DataFrame)
        else formats.open_sheet(Path(source), misfit)
    )
    if len(header) > MOST_COLUMNS:
        raise ValueError(f"{name} has over {MOST_COLUMNS:,} columns")
    if absent := lacking(header):
        raise ValueError(
            f"{name} has no column {', '.join(map(repr, absent))}; it has "
            f"{', '.join(map(str, header))[:300] or 'none'}. Name another with --column ROLE=NAME"
        )
    simple = list(map(cells.simplify, header))
    found = {role: _find(name, header, simple, each) for role, each in names.items()}
    used = {role: place for role, place in found.items() if place is not None}
    rest = [place for place in range(len(header)) if place not in used.values()]
    places = [*dict.fromkeys(used.values()), *(rest if others else ())]
    titles: list[Any] = [header[place] for place in places]
    frame = read(places).set_axis(pd.Index(titles, dtype=object), axis="columns")
    table = Table(
        name,
        {role: frame.iloc[:, places.index(place)] for role, place in used.items()},
        frame.iloc[:, len(set(used.values())) :],
        () if others else tuple(str(header[place]) for place in rest),
    )
    table = _without_empty_rows(table)
    if not len(table) and not may_be_empty:
        raise ValueError(f"{name} has no rows below its header")
    for role, values in filters.items():
        table = table.select(matches(table.texts(role, required=False), values))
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


def matches(labels: Labels, values: Any) -> np.ndarray:
    """By text in any letter case; by number only if no text matches, so that 007 is not 7."""
    texts, kept = labels.texts, np.zeros(len(labels.texts), bool)
    for value in values if isinstance(values, list | tuple | set) else [values]:
        text = cells.composed(pa.array([str(value)]))[0].as_py().strip()
        ways = [
            np.asarray(pc.equal(texts, text)),
            np.asarray(pc.equal(pc.utf8_lower(texts), text.lower())),
            cells.to_numbers(texts) == cells.to_number(text),
        ]
        kept |= next((way for way in ways if way.any()), False)
    return kept[labels.codes] & ~labels.blank()


def _find(
    name: str, header: Sequence[object], simple: list[str], candidates: Sequence[str]
) -> int | None:
    for candidate in candidates:
        wanted = cells.simplify(candidate)
        places = [i for i, x in enumerate(simple) if x == wanted]
        exact = [i for i in places if str(header[i]).strip() == candidate]
        if len(places) > 1 and len(exact) != 1:
            raise ValueError(
                f"{name} has {len(places)} columns named {candidate!r}: rename the others"
            )
        if places:
            return (exact or places)[0]
    return None


def _without_empty_rows(table: Table) -> Table:
    """A rule of dashes below the header is empty too, as is the end of a code fence."""
    empty = np.ones(len(table), bool)
    for role in table.columns:
        if empty.any():
            empty &= table.blank(role, filler="-`")
    return table.select(~empty)
