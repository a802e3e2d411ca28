"""CSV and its kin. Arrow parses them, and holds only the columns that are asked for."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from metajax.io import labels, text

type Misfit = Callable[[Sequence[object]], tuple[int, int]]
"""Of a row as the header: the required columns that it lacks, and minus those that it names.

The second keeps a title such as "Frame list" from passing for a header.
"""

MOST_COLUMNS = 5000
ROWS_ABOVE_A_HEADER = 100
_SEPARATORS = ",;\t| "
_MOST_BYTES_HELD = 2**26
_BLOCK_BYTES = 2**22
_HEAD_CHARACTERS = 2**20
_ROWS_OF_A_TITLE = 10
_CODES = pa.dictionary(pa.int32(), pa.string())
_SAMPLE_LINES = 1000


class File(NamedTuple):
    path: Path
    head: str
    encoding: str
    content: bytes | None
    """In UTF-8. None for a large file in UTF-8, which is parsed from the disk."""


class Header(NamedTuple):
    names: list[str]
    separator: str
    row: int
    last_line: int
    """Later than `row` if a name is wrapped. Both are 0 for a file without a header."""


class TooManyCells(ValueError):
    def __init__(self, message: str, cells: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.cells = cells


def load(path: Path) -> File:
    if text.size_of(path) > _MOST_BYTES_HELD and text.is_utf8(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return File(path, file.read(_HEAD_CHARACTERS), "utf_8", None)
    whole, encoding = text.decode(path, path.read_bytes())
    # An empty last row is added, and is lost only to a quote that never closes.
    content = whole.rstrip("\r\n").encode() + b"\r\n\r\n"
    return File(path, whole[:_HEAD_CHARACTERS], encoding, content)


def find_header(file: File, misfit: Misfit) -> Header:
    """The separator is the one that makes a header of some row."""
    lines = list(itertools.islice(io.StringIO(file.head, newline=""), 2 * ROWS_ABOVE_A_HEADER))
    best, last_row = None, np.inf
    least: tuple[float, ...] = (np.inf,)
    for header in _possible_headers(lines):
        if header.row > last_row:
            break
        if (own := (*misfit(header.names), header.separator == " ")) < least:
            best, least = header, own
            last_row = np.inf if own[0] else header.row + _ROWS_OF_A_TITLE
    if best is None:
        cause = "has a line that is too long" if file.head.strip() else "is empty"
        raise ValueError(f"{file.path} {cause}")
    return best._replace(names=["", *best.names]) if _has_row_names(best, lines) else best


def read(file: File, header: Header, places: list[int]) -> pd.DataFrame:
    table = _parse(file, header, places, _repetitive(file, header))
    if _count_lines(file) > header.last_line + len(table):
        _refuse_swallowed_rows(file, header)
    table = table if file.content is None else table[:-1]
    columns = dict(enumerate(map(_to_pandas, table.columns)))
    return pd.DataFrame(columns, pd.RangeIndex(len(table)) + header.row + 1, copy=False)


def _to_pandas(column: pa.ChunkedArray) -> pd.api.extensions.ExtensionArray:
    if column.type != _CODES:
        return pd.arrays.ArrowExtensionArray(column)
    whole = column.combine_chunks()
    return labels.of_distinct(whole.indices.to_numpy(), pd.Index(labels.spelled(whole.dictionary)))


def _possible_headers(lines: list[str]) -> Iterator[Header]:
    for above, separator in itertools.product(range(len(lines[:ROWS_ABOVE_A_HEADER])), _SEPARATORS):
        rows = csv.reader(lines[above:], delimiter=separator, skipinitialspace=True)
        try:
            if lines[above].strip() and (separator == "," or {separator, '"'} & set(lines[above])):
                yield Header(next(rows), separator, above + 1, above + rows.line_num)
        except csv.Error:
            continue


def _has_row_names(header: Header, lines: list[str]) -> bool:
    """R's write.table starts each row with a name, quoted or a number, that has no heading."""
    below = itertools.takewhile(lines[header.row - 1].__ne__, lines[header.last_line :])
    lines = [line for line in below if line.strip()]
    # Unquoted, a comma too many may as well be a decimal comma.
    if not all(re.match('"' if header.separator == "," else r'["\d]', x) for x in lines):
        return False
    try:
        rows = list(csv.reader(lines, delimiter=header.separator, skipinitialspace=True))
    except csv.Error:
        return False
    wider = {len(row) for row in rows} == {len(header.names) + 1} and any(x[-1] for x in rows)
    return wider and len({row[0] for row in rows}) == len(rows)


def _repetitive(file: File, header: Header) -> list[int]:
    """The columns whose first cells repeat themselves. As codes they take a tenth of the memory."""
    lines = file.head.split("\n", _SAMPLE_LINES)[header.last_line : _SAMPLE_LINES]
    sample = zip(*(line.split(header.separator) for line in lines if line.strip()), strict=False)
    return [place for place, cells in enumerate(sample) if 2 * len(set(cells)) < len(cells)]


def _parse(file: File, header: Header, places: list[int], as_codes: Sequence[int] = ()) -> pa.Table:
    """Arrow hands back the rows that have another number of cells, and Python splits these.

    Arrow cannot skip the spaces that pad a file's cells, so it is then told a width no row has.
    """
    unquoted = re.sub(r'"(?:[^"]|"")*"', '"', file.head)
    padded = header.separator == " " or f'{header.separator} "' in unquoted
    names = [str(place) for place in range(MOST_COLUMNS + 1 if padded else len(header.names))]
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - header.last_line - 1] = row.text
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            _stream(file),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=header.last_line,
                block_size=_BLOCK_BYTES if file.content is None else len(file.content) + 1,
                use_threads=False,  # threads do not count rows
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string())
                | dict.fromkeys(map(str, as_codes), _CODES),
                include_columns=[names[place] for place in places],
            ),
        )
    except pa.ArrowInvalid as error:
        cause = "a quote opens and never closes" if "straddl" in str(error) else error
        raise ValueError(f"{file.path} cannot be read as a table: {cause}") from None
    if not ragged:
        return table
    rows = [_cells(file.path, header, header.row + 1 + place, x) for place, x in ragged.items()]
    parsed = pa.table({names[x]: pa.array([row[x] for row in rows]) for x in places}).cast(
        table.schema
    )
    regular = np.delete(np.arange(len(table) + len(ragged)), list(ragged))
    return pa.concat_tables([table, parsed]).take(np.argsort(np.r_[regular, list(ragged)]))


def _cells(path: Path, header: Header, row: int, line: str) -> list[str]:
    reader = csv.reader([line, ""], delimiter=header.separator, skipinitialspace=True)
    try:
        cells = next(reader)
    except csv.Error:  # the cell outgrew the parser's limit
        raise _open_quote(path, row) from None
    if reader.line_num > 1:
        raise _open_quote(path, row)
    width = len(header.names)
    if "".join(cells[width:]).strip():
        first = header.row and row == header.row + 1 and len(cells) == width + 1
        raise TooManyCells(
            f"{path}, row {row}: more cells than the {'header' if header.row else 'first row'}; "
            f"a value with {header.separator!r} needs quotes"
            + ", and a column of row names needs a heading"
            * bool(first),
            cells,
        )
    return cells + [""] * (width - len(cells))


def _count_lines(file: File) -> int:
    end = ord("\n" if "\n" in file.head else "\r")
    with _stream(file) as stream:
        blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
        return sum(int(np.count_nonzero(np.frombuffer(x, np.uint8) == end)) for x in blocks)


def _stream(file: File) -> pa.NativeFile:
    return pa.OSFile(str(file.path)) if file.content is None else pa.BufferReader(file.content)


def _refuse_swallowed_rows(file: File, header: Header) -> None:
    """A cell may hold line breaks, but not lines that are as wide as the table's rows."""
    width, separator = len(header.names), header.separator
    rows = pc.binary_join_element_wise(*_parse(file, header, list(range(width))).columns, separator)
    for place in np.flatnonzero(pc.match_substring_regex(rows, "[\r\n]")):
        lines = [line for line in rows[place].as_py().splitlines() if line.strip()]
        widths = np.array([line.count(separator) + 1 for line in lines])
        whole = len(lines) > 1 and widths[0] >= width and np.mean(widths == width) > 0.5
        if whole or (file.content is not None and place == len(rows) - 1):
            raise _open_quote(file.path, header.row + 1 + int(place))


def _open_quote(path: Path, row: int) -> ValueError:
    return ValueError(
        f"{path}, row {row}: a quote opens and does not close in its row, so it would take in the "
        "rows below. Remove it, or double it inside a quoted cell"
    )
