"""Files as frames of cells, indexed by the row numbers that a spreadsheet shows."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import pandas as pd

Lacking: TypeAlias = Callable[[Sequence[object]], list[str]]
"""The required columns that a row does not name."""

MOST_BYTES = 2**31
MOST_COLUMNS = 5000
_ROWS_ABOVE_A_HEADER = 100
_SEPARATORS = ",;\t| "


def read(path: Path, lacking: Lacking) -> pd.DataFrame:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over the limit of {MOST_BYTES / 2**30:g} GiB: split it")
    if path.suffix.lower() == ".parquet":
        frame = pd.read_parquet(path)
        return frame.set_axis(range(1, len(frame) + 1))
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return _read_workbook(path, lacking)
    return _read_text(path, lacking)


def _read_text(path: Path, lacking: Lacking) -> pd.DataFrame:
    """The separator is the one that makes a header of some row."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    decoded = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=encodings, threshold=9
    ).best()
    if decoded is None or "\0" in str(decoded):
        raise ValueError(f"{path} is not a text file: save it as CSV in UTF-8")
    stream = io.TextIOWrapper(io.BytesIO(decoded.output()), encoding="utf-8-sig")
    del decoded
    lines = list(itertools.islice(stream, _ROWS_ABOVE_A_HEADER))
    headers = [
        (
            number,
            separator,
            next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)),
        )
        for number, line in enumerate(lines, start=1)
        for separator in _SEPARATORS
        if line.strip()
    ]
    if not headers:
        raise ValueError(f"{path} is empty")
    number, separator, header = min(headers, key=lambda each: len(lacking(each[2])))
    if lacking(header):
        return pd.DataFrame(columns=header)
    if len(header) > MOST_COLUMNS:
        raise ValueError(f"{path} has over {MOST_COLUMNS:,} columns")

    stream.seek(0)
    for _ in range(number - 1):
        next(stream)
    try:
        frame = pd.read_csv(
            stream,
            sep=separator,
            names=range(len(header) + 1),
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        row = int(re.findall(r"(?:line|row) (\d+)|$", str(error))[0] or 0) + number
        if "EOF" in str(error):
            raise ValueError(f"{path}, row {row}: a quote opens and never closes") from None
        raise _too_many_cells(path, row - 1, separator) from None
    frame.index += number
    beyond = frame.pop(len(header)).str.strip().fillna("") != ""  # type: ignore[arg-type]
    if beyond.any():
        raise _too_many_cells(path, beyond.idxmax(), separator)
    return frame.iloc[1:].set_axis(header, axis="columns")


def _too_many_cells(path: Path, row: object, separator: str) -> ValueError:
    return ValueError(
        f"{path}, row {row}: more cells than the header; a value with {separator!r} needs quotes"
    )


def _read_workbook(path: Path, lacking: Lacking) -> pd.DataFrame:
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
            rows = sheet.head(_ROWS_ABOVE_A_HEADER).to_numpy().tolist()
            place = min(range(len(rows)), key=lambda place: len(lacking(rows[place])))
            sheet.index += 1
            frames[name] = sheet.iloc[place + 1 :].set_axis(rows[place], axis="columns")
    fitting = [name for name, frame in frames.items() if not lacking(list(frame.columns))]
    if len(fitting) > 1:
        raise ValueError(f"{path} has a table on each of the sheets {fitting}: save one as CSV")
    return min(frames.values(), key=lambda x: len(lacking(list(x.columns))), default=pd.DataFrame())
