"""The one reader of tables: finds the header, names columns by role, and selects rows."""

import functools
import itertools
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metajax.io import cells
from metajax.io.delimited import MOST_COLUMNS, TooManyCells
from metajax.io.files import WORKBOOKS
from metajax.io.sheets import Sheet, open_sheet
from metajax.io.table import Table, in_chunks

type Source = str | os.PathLike[str] | pd.DataFrame
type Where = Mapping[str, object]

# Other usual names of roles, among them the Confidence Database's.
ALIASES = {
    "subject": ("subj_idx", "subject_id", "participant", "participant_id", "subj"),
    "confidence": ("conf",),
    "correct": ("accuracy", "acc"),
    "dot_difference": ("dot_diff",),
    "training": ("practice",),
}


class _Wanted(NamedTuple):
    names: dict[str, list[str]]
    """Of each role, the likeliest first."""
    simplified: dict[str, set[str]]
    layouts: list[list[str]]

    def lacking(self, header: Sequence[object]) -> list[str]:
        present = set(map(cells.simplify, header))
        absent = (
            [x for x in each if present.isdisjoint(self.simplified[x])] for each in self.layouts
        )
        return list(dict.fromkeys((self.names[x] or [x])[0] for x in min(absent, key=len)))

    def misfit(self, header: Sequence[object]) -> tuple[int, int]:
        named = set[str]().union(*self.simplified.values()) & set(map(cells.simplify, header))
        return len(self.lacking(header)), -len(named)


def read_table(
    source: Source,
    layouts: Sequence[Sequence[str]],
    optional: Collection[str] = (),
    *,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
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
        may_be_empty: whether a table may have no rows, or none that `where` keeps.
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
    wanted = _Wanted(names, simplified, [[*each, *columns, *filters] for each in layouts])

    name = name_of(source)
    table = _read(
        name, source if isinstance(source, pd.DataFrame) else Path(source), wanted, others
    )
    pa.default_memory_pool().release_unused()  # the parser's buffers
    table = without_empty_rows(table)
    if not len(table) and not may_be_empty:
        raise ValueError(f"{name} has no rows below its header")
    for role, values in filters.items():
        table = table.select(matches(table.texts(role, required=False), values))
        if not len(table) and not may_be_empty:
            raise ValueError(f"{name} has no rows {role} is {values!r}")
    if name.lower().endswith(WORKBOOKS):  # in text, #N/A is also how people write a missing value
        for role, column in table.columns.items():
            table.refuse(
                role, column.isin(["#N/A", *cells.ERRORS]), "a value", cells.MEND_THE_FORMULA
            )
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


def matches(labels: pd.Categorical, values: object) -> np.ndarray:
    """By text in any letter case; by number only if no text matches, so that 007 is not 7."""
    texts, kept = cells.arrow(labels.categories), np.zeros(len(labels.categories), bool)
    for value in values if isinstance(values, list | tuple | set) else [values]:
        text = cells.composed(pa.array([str(value)]))[0].as_py().strip()
        ways = [
            np.asarray(pc.equal(texts, text)),
            np.asarray(pc.equal(pc.utf8_lower(texts), text.lower())),
            cells.to_numbers(texts) == cells.to_number(text),
        ]
        kept |= next((way for way in ways if way.any()), False)
    return (kept & (labels.categories != ""))[labels.codes]


def without_empty_rows(table: Table) -> Table:
    """A rule of dashes below the header is empty too, as is the end of a code fence."""
    empty = np.ones(len(table), bool)
    for role in table.columns:
        if empty.any():
            empty &= table.blank(role, filler="-`")
    return table.select(~empty)


def _read(
    name: str, source: Path | pd.DataFrame, wanted: _Wanted, others: bool, width: int = 0
) -> Table:
    sheet = open_sheet(source, wanted.misfit, width)
    try:
        table = _by_role(name, sheet, wanted, others)
    except TooManyCells as row:
        if wanted.lacking(row.cells):
            raise
        return _read(name, source, wanted, others, len(row.cells))  # a wider file was joined on
    if width or _may_repeat_its_header(table, sheet, wanted):
        return Table.concat(
            name, [_by_role(name, x, wanted, others) for x in _split(name, sheet, wanted)]
        )
    return table


def _by_role(name: str, sheet: Sheet, wanted: _Wanted, others: bool) -> Table:
    header = sheet.header
    if len(header) > MOST_COLUMNS:
        raise ValueError(f"{name} has over {MOST_COLUMNS:,} columns")
    if absent := wanted.lacking(header):
        raise ValueError(
            f"{name} has no column {', '.join(map(repr, absent))}; it has "
            f"{', '.join(map(str, header))[:300] or 'none'}. Name another with --column ROLE=NAME"
        )
    simple = list(map(cells.simplify, header))
    found = {role: x for role, each in wanted.names.items() if (x := _find(header, simple, each))}
    used = sorted(set(itertools.chain(*found.values())))
    rest = [place for place in range(len(header)) if place not in used]
    places = [*used, *(rest if others else ())]
    frame = sheet.read(places).set_axis(pd.Index([str(header[x]) for x in places]), axis=1)
    columns, at = {}, {place: x for place, (_, x) in zip(used, frame.items(), strict=False)}
    for role, each in found.items():
        columns[role], *copies = (at[place] for place in each)
        if not all(map(columns[role].equals, copies)):
            raise ValueError(
                f"{name} has {len(each)} columns named {columns[role].name!r}, and they differ: "
                "rename the others"
            )
    unread = () if others else tuple(str(header[place]) for place in rest)
    return Table(name, columns, frame.iloc[:, len(used) :], unread)


def _find(header: Sequence[object], simple: list[str], candidates: Sequence[str]) -> list[int]:
    """The columns with the first of these names that any has. The exact spelling goes first."""
    for candidate in candidates:
        wanted = cells.simplify(candidate)
        if places := [place for place, name in enumerate(simple) if name == wanted]:
            return [x for x in places if str(header[x]).strip() == candidate] or places
    return []


def _may_repeat_its_header(table: Table, sheet: Sheet, wanted: _Wanted) -> bool:
    """Whether two columns hold headings. If the others hold none, the last need not be searched."""
    headings = _headings(sheet, wanted)
    read = {x.name: x for x in table.columns.values()} | dict(table.others.items())
    last, *rest = reversed(read.values())
    found = sum(bool(_are_headings(column, headings).any()) for column in rest)
    return found > 1 or ((found > 0 or not rest) and bool(_are_headings(last, headings).any()))


def _split(name: str, sheet: Sheet, wanted: _Wanted) -> Iterator[Sheet]:
    """Files that were joined end to end, each below a header of its own."""
    frame, headings = sheet.read(list(range(len(sheet.header)))), _headings(sheet, wanted)
    named = np.sum([_are_headings(column, headings) for _, column in frame.items()], axis=0)
    likely: list[int] = np.flatnonzero(named >= min(2, len(sheet.header))).tolist()
    starts = [row for row in likely if not wanted.lacking(list(frame.iloc[row]))]
    headers = [sheet.header, *(list(frame.iloc[row]) for row in starts)]
    if sheet.header[0] == "":  # R's write.table gives row names no heading, so each is a cell short
        headers = [["", *x[:-1]] if x[0] != "" == x[-1] else x for x in headers]
    parts = (frame.iloc[a + 1 : b] for a, b in itertools.pairwise([-1, *starts, len(frame)]))
    for header, part in zip(headers, parts, strict=True):
        beyond = part.iloc[:, len(np.trim_zeros([x != "" for x in header], "b")) :]
        if starts and len(wrong := part.index[(beyond.astype(str) > " ").any(axis=1)]):
            raise ValueError(f"{name}, row {wrong[0]}: more cells than the header above it")
        yield Sheet.of(header, part)


def _headings(sheet: Sheet, wanted: _Wanted) -> pa.Array:
    names = {str(x).strip() for x in itertools.chain(sheet.header, *wanted.names.values())}
    return _spellings(frozenset(names - {""}))


@functools.lru_cache(16)  # the files of a folder have the same header
def _spellings(names: frozenset[str]) -> pa.Array:
    cases = {x for name in names for x in (name, name.lower(), name.upper(), name.title())}
    return pa.array([mark + name for name in cases for mark in ("", " ", "\ufeff")], cells.TEXT)


def _are_headings(column: "pd.Series[str]", headings: pa.Array) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return np.zeros(len(column), bool)
    codes, chunks = in_chunks(column)
    return np.concatenate([pc.is_in(x, headings) for x in chunks])[codes]
