"""Tables as CSV, formatted by Arrow a block of rows at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metajax.io import cells

_ROWS_IN_A_BLOCK = 2**16
_BLOCKS_AT_ONCE = 4
_DIGITS = 12


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Numbers keep 12 digits, missing values are empty, and text is never taken for a formula."""
    columns = [_formatter(column) for _, column in table.items()]
    missing = '""' if len(columns) == 1 else ""  # an empty line would be no row

    def lines(start: int) -> Any:
        texts = [column(slice(start, start + _ROWS_IN_A_BLOCK)) for column in columns]
        rows = pc.binary_join_element_wise(
            *texts, ",", null_handling="replace", null_replacement=missing
        )
        return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")[0].as_buffer()

    starts = range(0, len(table) if columns else 0, _ROWS_IN_A_BLOCK)
    with path.open("wb") as file, ThreadPoolExecutor(_BLOCKS_AT_ONCE) as pool:
        file.write(",".join(_quoted(table.columns).to_pylist()).encode() + b"\n")
        for first in range(0, len(starts), _BLOCKS_AT_ONCE):
            for block in pool.map(lines, starts[first : first + _BLOCKS_AT_ONCE]):
                file.writelines([block, b"\n"])


def _formatter(column: "pd.Series[Any]") -> Callable[[slice], Any]:
    if pd.api.types.is_float_dtype(column):
        single = column.dtype == np.float32
        numbers = column.to_numpy(np.float32 if single else float, na_value=np.nan)
        return lambda rows: _as_text(numbers[rows] if single else _rounded(numbers[rows]))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu":
        whole = column.to_numpy()
        return lambda rows: _as_text(whole[rows])
    labels = column.astype("category").cat
    codes, texts = labels.codes.to_numpy(), _quoted(labels.categories)
    return lambda rows: texts.take(pa.array(codes[rows], mask=codes[rows] < 0))


def _as_text(numbers: np.ndarray) -> Any:
    return pa.array(numbers, from_pandas=True).cast(pa.string())


def _rounded(numbers: np.ndarray) -> np.ndarray:
    """Arrow prints the shortest text that gives a number back, so round first."""
    with np.errstate(all="ignore"):
        places = _DIGITS - 1 - np.floor(np.log10(np.abs(numbers)))
        exact = (places >= 0) & (places <= 22)  # the powers of ten that a float holds
        scale = (10.0 ** np.arange(23))[np.where(exact, places, 0).astype(int)]
        return np.where(exact, np.rint(numbers * scale) / scale, numbers)


def _quoted(labels: "pd.Index[Any]") -> Any:
    texts = cells.escape(pa.array(list(map(str, labels.tolist())), pa.string()))
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, '[,"\r\n]'), quoted, texts)
