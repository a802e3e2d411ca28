"""Opens a table in the format that its name gives."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from metajax.io import delimited, labels, text
from metajax.io.delimited import ROWS_ABOVE_A_HEADER, Misfit
from metajax.io.files import WORKBOOKS


class Sheet(NamedTuple):
    header: Sequence[object]
    read: Callable[[list[int]], pd.DataFrame]
    """The columns at these places, indexed by the row numbers that a spreadsheet shows."""

    @classmethod
    def of(cls, header: Sequence[object], cells: pd.DataFrame) -> "Sheet":
        def read(places: list[int]) -> pd.DataFrame:
            return pd.DataFrame({x: labels.trimmed(cells.iloc[:, x]) for x in places}, copy=False)

        return cls(header, read)


def open_sheet(source: Path | pd.DataFrame, misfit: Misfit, width: int = 0) -> Sheet:
    """Delimited text gets columns without a name, up to this `width`."""
    if isinstance(source, pd.DataFrame):
        return _of_frame(source, first_row=0)
    text.size_of(source)
    if source.suffix.lower() in WORKBOOKS:
        return _of_workbook(source, misfit)
    if source.suffix.lower() != ".parquet":
        file = delimited.load(source)
        header = delimited.find_header(file, misfit)
        header = header._replace(names=header.names + [""] * (width - len(header.names)))
        return Sheet(header.names, functools.partial(delimited.read, file, header))
    try:
        return _of_frame(pd.read_parquet(source), first_row=1)
    except pa.ArrowException as error:
        raise ValueError(f"{source} is not a readable Parquet file: {error}") from None


def _of_frame(frame: pd.DataFrame, first_row: int) -> Sheet:
    """A named index is a column like the others."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels).set_axis(range(first_row, first_row + len(frame)))
    return Sheet.of(list(frame.columns), frame)


def _of_workbook(path: Path, misfit: Misfit) -> Sheet:
    """The sheet that has the header. An error cell becomes its text, such as #DIV/0!."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def spelled(cell: object) -> str:
        whole = isinstance(cell, float) and cell.is_integer()
        return cell.value if isinstance(cell, CellError) else f"{cell:.0f}" if whole else str(cell)

    sheets = {}
    try:
        with CalamineWorkbook.from_path(path) as book:
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if rows := sheet.to_python(skip_empty_area=False, preserve_errors=True):
                    place = min(
                        range(len(rows[:ROWS_ABOVE_A_HEADER])), key=lambda x: misfit(rows[x])
                    )
                    header, *cells = (list(map(spelled, row)) for row in rows[place:])
                    frame = pd.DataFrame(cells, columns=header, dtype=str)
                    sheets[name] = _of_frame(frame, first_row=place + 2)
    except CalamineError as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    if not sheets:
        raise ValueError(f"{path} is empty")
    misfits = {name: misfit(sheet.header) for name, sheet in sheets.items()}
    best = min(misfits, key=misfits.__getitem__)
    # A sheet that names one column of another's table is its legend.
    fitting = [
        x for x, own in misfits.items() if not own[0] and (own[1] < -1 or own == misfits[best])
    ]
    if len(fitting) > 1:
        raise ValueError(f"{path} has a table on each of the sheets {fitting}: save one as CSV")
    return sheets[best]
