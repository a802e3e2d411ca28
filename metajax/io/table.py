"""A user's table, with columns named by their roles and rows numbered as in the file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metajax.io import cells
from metajax.io.labels import Labels


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells stay as they were read, until a column is asked for as labels or as numbers."""

    name: str
    columns: dict[str, "pd.Series[Any]"]
    """By role. Each keeps the name that the user gave it, and is indexed by row number."""
    others: pd.DataFrame
    """The columns that have no role."""
    unread: tuple[str, ...] = ()
    """The names of those, if they were not read."""
    unit: str = "row"

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> "pd.Index[Any]":
        return next(iter(self.columns.values())).index

    def select(self, kept: Any) -> "Table":
        kept = np.asarray(kept)
        if (count := np.count_nonzero(kept)) == len(self):
            return self
        if np.all(kept[:count]):  # a slice copies nothing
            kept = slice(count)
        columns = {role: column.iloc[kept] for role, column in self.columns.items()}
        return dataclasses.replace(self, columns=columns, others=self.others.iloc[kept])

    def labels(self, role: str, *, required: bool = True) -> Any:
        """Text as it was written, so that 007 is not 7, in natural order. Empty cells are NaN."""
        return self.texts(role, required=required).categorical()

    def texts(self, role: str, *, required: bool = True) -> Labels:
        """The same labels in no order, with "" for an empty cell."""
        codes, texts = _distinct(self.columns[role])
        texts = cells.unescape(texts)
        whole = cells.replace(texts, ".0", r"^(-?\d+)\.0$", r"\1")  # saved as floats
        fraction = r"^-?\d+\.\d*[1-9]\d*$"
        if whole is not texts and not pc.any(pc.match_substring_regex(texts, fraction)).as_py():
            texts = whole
        labels = Labels.of(texts).take(codes)
        if required:
            self.refuse(role, labels.blank(), f"a {role}")
        return labels

    def blank(self, role: str, filler: str = "") -> np.ndarray:
        """The cells that hold only spaces, and characters of `filler`."""

        def empty(texts: Any) -> np.ndarray:
            texts = pc.utf8_trim(texts, filler + " \t\r\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}")
            return np.asarray(pc.binary_length(texts).fill_null(0)) == 0

        column = self.columns[role]
        if pd.api.types.is_numeric_dtype(column):
            return column.isna().to_numpy()
        if chunks := _chunks_of_text(column):
            return np.concatenate(list(map(empty, chunks)))
        codes, texts = _distinct(column)
        return empty(texts)[codes]

    def numbers(
        self, role: str, *, words: Mapping[str, float] | None = None, strict: bool = True
    ) -> np.ndarray:
        """NaN where a value or the column is missing. Other text is refused, or else is NaN too."""
        if role not in self:
            return np.full(len(self), np.nan)
        if pd.api.types.is_numeric_dtype(self.columns[role]):
            numbers = self.columns[role].to_numpy(float, na_value=np.nan)
        else:
            chunks = _chunks_of_text(self.columns[role])
            numbers = np.full(len(self), np.nan)
            if chunks:
                np.concatenate(list(map(cells.plain_numbers, chunks)), out=numbers)
            if (typed := np.isnan(numbers)).any():
                alone = Table(
                    self.name, {role: self.columns[role]}, self.others[[]], unit=self.unit
                )
                numbers[typed] = alone.select(typed)._typed_numbers(role, words or {}, strict)
        self.refuse(role, np.isinf(numbers), "a finite number")
        return numbers

    def one_of(self, role: str, values: tuple[int, int], *, required: bool) -> np.ndarray:
        """One of two numbers; 0 and 1 may be written as words such as yes and false."""
        numbers = self.numbers(role, words=cells.TRUTH if values == (0, 1) else None)
        wrong = ~np.isin(numbers, values) & (required | ~np.isnan(numbers))
        self.refuse(role, wrong, "{} or {}".format(*values))
        return numbers

    def refuse(self, role: str, wrong: Any, expected: str, advice: str = "") -> None:
        """If any row is `wrong`, raise an error that names the first."""
        if np.any(wrong):
            column, place = self.columns[role], int(np.argmax(wrong))
            cell = "" if column.iloc[[place]].isna().all() else str(column.iloc[place]).strip()
            raise ValueError(
                f"{self.name}, {self.unit} {column.index[place]}, "
                f"{'column' if self.unit == 'row' else 'field'} {column.name!r}: "
                f"expected {expected}, found {repr(cell[:60]) if cell else 'an empty cell'}"
                + (f". {advice}" if advice else "")
            )

    def roles(self) -> dict[str, Any]:
        """For a summary: the column that each role got, and the columns that got none."""
        used = {
            role: str(x.name) for role, x in self.columns.items() if not role.startswith("where ")
        }
        ignored = [str(x) for x in (*self.others, *self.unread) if str(x).strip()]
        return {"columns": used, "ignored_columns": ignored}

    def _typed_numbers(self, role: str, words: Mapping[str, float], strict: bool) -> np.ndarray:
        codes, texts = _distinct(self.columns[role])
        lowered, distinct = pc.utf8_lower(texts), cells.to_numbers(texts)
        word = pc.index_in(lowered, pa.array(list(words), cells.TEXT)).fill_null(-1).to_numpy()
        distinct = np.where(np.isnan(distinct), np.array([*words.values(), np.nan])[word], distinct)
        doubtful = cells.has_doubtful_comma(texts)
        self.refuse(role, doubtful[codes], "a number whose comma cannot mean thousands")
        if strict:
            missing = np.asarray(pc.is_in(lowered, pa.array(cells.MISSING, cells.TEXT)))
            self.refuse(role, (np.isnan(distinct) & ~missing)[codes], "a number")
        return distinct[codes]


def _chunks_of_text(column: "pd.Series[Any]") -> list[Any]:
    """Empty unless the column is held as Arrow strings."""
    if not isinstance(column.array, pd.arrays.ArrowExtensionArray):
        return []
    array = pa.array(column.array)
    return getattr(array, "chunks", [array]) if array.type in (pa.string(), cells.TEXT) else []


def _distinct(column: "pd.Series[Any]") -> tuple[np.ndarray, Any]:
    """Each row's code, and the text of each code. The last text, code -1, is the empty one."""
    if chunks := _chunks_of_text(column):
        encoded = pa.chunked_array(chunks).dictionary_encode().chunks
        codes = np.concatenate([np.zeros(0, np.int32), *(x.indices.fill_null(-1) for x in encoded)])
        texts = encoded[-1].dictionary if encoded else pa.array([])
    else:
        try:
            codes, values = pd.factorize(column)
        except TypeError:  # lists or mappings in cells
            codes, values = pd.factorize(column.map(str, na_action="ignore"))
        if pd.api.types.is_integer_dtype(values):
            texts = pa.array(values.to_numpy())
        else:
            whole = (
                int(x) if isinstance(x, float) and x.is_integer() else x for x in values.tolist()
            )
            texts = pa.array(list(map(str, whole)), cells.TEXT)
    texts = pa.concat_arrays([texts.cast(cells.TEXT), pa.array([""], cells.TEXT)])
    return codes, pc.utf8_trim_whitespace(cells.composed(texts))
