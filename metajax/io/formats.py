"""Opens a table in the format that its name gives."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from metajax.io import delimited, text
from metajax.io.sheet import ROWS_ABOVE_A_HEADER, Misfit, Sheet

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")


def open_sheet(path: Path, misfit: Misfit) -> Sheet:
    text.size_of(path)
    if path.suffix.lower() == ".parquet":
        return Sheet.of(_read_parquet(path))
    if path.suffix.lower() in WORKBOOKS:
        return Sheet.of(_read_workbook(path, misfit))
    return delimited.open_sheet(path, misfit)


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is a column like the others. Rows are counted from 0, as `iloc` does."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(levels) if levels else frame).reset_index(drop=True)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        frame = with_index_as_columns(pd.read_parquet(path))
    except pa.ArrowException as error:
        raise ValueError(f"{path} is not a readable Parquet file: {error}") from None
    return frame.set_axis(range(1, len(frame) + 1))


def _read_workbook(path: Path, misfit: Misfit) -> pd.DataFrame:
    """The sheet that has the header."""
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    frames = {}
    for name, sheet in sheets.items():
        if not sheet.empty:
            rows = sheet.head(ROWS_ABOVE_A_HEADER).to_numpy().tolist()
            place = min(range(len(rows)), key=lambda place: misfit(rows[place]))
            sheet.index += 1
            frames[name] = sheet.iloc[place + 1 :].set_axis(rows[place], axis="columns")
    misfits = {name: misfit(list(frame.columns)) for name, frame in frames.items()}
    best = min(misfits.values(), default=None)
    # A sheet that names one column of another's table is its legend.
    fitting = [name for name, x in misfits.items() if not x[0] and (x[1] < -1 or x == best)]
    if len(fitting) > 1:
        raise ValueError(f"{path} has a table on each of the sheets {fitting}: save one as CSV")
    return next((frames[name] for name, x in misfits.items() if x == best), pd.DataFrame())
