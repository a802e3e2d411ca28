"""CSV and its kin. Arrow parses them, and holds only the columns that are asked for."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from metajax.io import text
from metajax.io.sheet import MOST_COLUMNS, ROWS_ABOVE_A_HEADER, Misfit, Sheet

_SEPARATORS = ",;\t| "
_BLOCK_BYTES = 2**22
_HEAD_BYTES = 2**20
_ROWS_OF_A_TITLE = 10


class _Header(NamedTuple):
    names: list[str]
    separator: str
    row: int
    last_line: int
    """Later than `row` if a name is wrapped."""


def open_sheet(path: Path, misfit: Misfit) -> Sheet:
    """The separator is the one that makes a header of some row."""
    content = None  # a large file in UTF-8 is parsed from the disk
    if text.size_of(path) <= text.MOST_BYTES_DECODED_AT_ONCE or not text.is_utf8(path.open("rb")):
        content = pa.py_buffer((text.read_text(path) + "\n").encode())
    with _stream(path, content) as stream:
        head = stream.read(_HEAD_BYTES).decode("utf-8-sig", "replace")
    if "\0" in head:
        raise text.not_text(path)
    best, last_row = None, np.inf
    least: tuple[float, ...] = (np.inf,)
    for header in _possible_headers(head):
        if header.row > last_row:
            break
        if (own := (*misfit(header.names), header.separator == " ")) < least:
            best, least = header, own
            last_row = np.inf if own[0] else header.row + _ROWS_OF_A_TITLE
    if best is None:
        raise ValueError(
            f"{path} has a line that is too long" if head.strip() else f"{path} is empty"
        )
    unquoted = re.sub(r'"(?:[^"]|"")*"', '"', head)
    padded = best.separator == " " or f'{best.separator} "' in unquoted
    return Sheet(best.names, functools.partial(_read, path, content, best, padded))


def _stream(path: Path, content: Any) -> Any:
    return pa.OSFile(str(path)) if content is None else pa.BufferReader(content)


def _possible_headers(head: str) -> Iterator[_Header]:
    lines = list(itertools.islice(io.StringIO(head, newline=""), ROWS_ABOVE_A_HEADER))
    for above, separator in itertools.product(range(len(lines)), _SEPARATORS):
        rows = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
        try:
            if lines[above].strip():
                yield _Header(next(rows), separator, above + 1, above + rows.line_num)
        except csv.Error:
            continue


def _read(
    path: Path, content: Any, header: _Header, padded: bool, places: list[int]
) -> pd.DataFrame:
    """Arrow hands back the rows that have another number of cells, and these are parsed here.

    It cannot skip the spaces of a `padded` file, so it is told a width that no row has.
    """
    names = [str(place) for place in range(MOST_COLUMNS + 1 if padded else len(header.names))]
    wanted = [names[place] for place in places]
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - header.last_line - 1] = row.text
        return "skip"

    with _stream(path, content) as stream:
        try:
            table = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=header.last_line,
                    block_size=_BLOCK_BYTES if content is None else len(content) + 1,
                    use_threads=False,  # threads do not count rows
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=header.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=list(dict.fromkeys([*wanted, names[-1]])),
                ),
            )
        except pa.ArrowInvalid as error:
            cause = "a quote opens and never closes" if "straddl" in str(error) else error
            raise ValueError(f"{path} cannot be read as a table in UTF-8: {cause}") from None
    count = len(table) + len(ragged)
    if len(table) and count - 1 not in ragged:
        _refuse_open_end(path, content, table[names[-1]][-1].as_py(), header.row + count)
    table = table.select(wanted)
    if ragged:
        rows = [_cells(path, header, header.row + 1 + place, x) for place, x in ragged.items()]
        parsed = pa.table({names[x]: pa.array([row[x] for row in rows]) for x in places})
        regular = np.delete(np.arange(count), list(ragged))
        table = pa.concat_tables([table, parsed]).take(np.argsort(np.r_[regular, list(ragged)]))
    frame = table.to_pandas(types_mapper=pd.ArrowDtype)
    return frame.set_axis(pd.RangeIndex(count) + header.row + 1)


def _cells(path: Path, header: _Header, row: int, line: str) -> list[str]:
    reader = csv.reader([line, ""], delimiter=header.separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:  # the cell outgrew the parser's limit
        raise _open_quote(path, row) from None
    if reader.line_num > 1:
        raise _open_quote(path, row)
    width = len(header.names)
    if "".join(cells[width:]).strip():
        raise ValueError(
            f"{path}, row {row}: more cells than the header; "
            f"a value with {header.separator!r} needs quotes"
        )
    return cells + [""] * (width - len(cells))


def _refuse_open_end(path: Path, content: Any, last_cell: str, row: int) -> None:
    """A quote that is left open in the last column takes in the rest of the file."""
    if {"\n", "\r"} & set(last_cell):
        with _stream(path, content) as stream:
            stream.seek(max(stream.size() - len(last_cell.encode()), 0))
            if stream.read()[-8:] == last_cell.encode()[-8:]:
                raise _open_quote(path, row)


def _open_quote(path: Path, row: int) -> ValueError:
    return ValueError(f"{path}, row {row}: a quote opens and never closes")
