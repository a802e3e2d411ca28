"""A user's table, with columns named by their roles and rows numbered as in the file."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from pandas.api.extensions import ExtensionArray

from metajax.io import cells, labels

FILE = "the file"
"""In a table that joins several files, the role of each row's own."""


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
    parts: int = 1
    """How many tables were joined, each with a header of its own."""

    @classmethod
    def concat(cls, name: str, parts: Sequence[Self]) -> Self:
        """Columns are matched by role or by name, and are empty in a part that lacks them."""
        titles: dict[str, Any] = {}
        frames = []
        for part in parts:
            named = {f"other {cells.simplify(title)}": x for title, x in part.others.items()}
            named |= part.columns
            titles = titles | {key: x.name for key, x in named.items() if key not in titles}
            frames.append(pa.table({key: _spelled(x) for key, x in named.items()}))
        whole = pa.concat_tables(frames, promote_options="permissive")
        frame = whole.to_pandas(types_mapper=pd.ArrowDtype)
        frame.index = pd.Index(np.concatenate([part.rows for part in parts]))
        roles = [key for key in titles if not key.startswith("other ")]
        others = frame.drop(columns=roles).rename(columns=titles)
        columns = {x: frame[x].rename(titles[x]) for x in roles}
        return cls(name, columns, others, parts[0].unread, parts=len(parts))

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> "pd.Index[int]":
        return next(iter(self.columns.values())).index

    def select(self, kept: ArrayLike) -> Self:
        if (count := np.count_nonzero(kept := np.asarray(kept))) == len(self):
            return self
        rows = slice(count) if np.all(kept[:count]) else kept  # a slice copies nothing
        columns = {role: labels.trimmed(x.iloc[rows]) for role, x in self.columns.items()}
        return dataclasses.replace(self, columns=columns, others=self.others.iloc[rows])

    def with_column(self, role: str, values: ArrayLike | ExtensionArray, title: object) -> Self:
        column = pd.Series(values, self.rows, name=str(title))
        return dataclasses.replace(self, columns={**self.columns, role: column})

    def without(self, role: str) -> Self:
        """With the column of `role`, if there is one, among those that have none."""
        columns = dict(self.columns)
        freed = [columns.pop(role)] if role in columns else []
        return dataclasses.replace(
            self, columns=columns, others=pd.concat([self.others, *freed], axis=1)
        )

    def labels(self, role: str, *, required: bool = True) -> pd.Categorical:
        """Text as it was written, so that 007 is not 7, in natural order. Empty cells are NaN."""
        return labels.in_order(self.texts(role, required=required))

    def texts(self, role: str, *, required: bool = True) -> pd.Categorical:
        """The same labels in no order, with "" for an empty cell."""
        codes, texts = self._distinct(role)
        texts = cells.unescape(texts)
        whole = cells.replace(texts, ".0", r"^(-?\d+)\.0$", r"\1")  # saved as floats
        fraction = r"^-?\d+\.\d*[1-9]\d*$"
        if whole is not texts and not pc.any(pc.match_substring_regex(texts, fraction)).as_py():
            texts = whole
        found = labels.from_codes(codes, texts)
        if required:
            self.refuse(role, (found.categories == "")[found.codes], f"a {role}")
        return found

    def blank(self, role: str, filler: str = "") -> np.ndarray:
        """The cells that hold only spaces, and characters of `filler`."""
        if pd.api.types.is_numeric_dtype(self.columns[role]):
            return self.columns[role].isna().to_numpy()
        spaces = filler + " \t\r\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}"
        codes, texts = in_chunks(self.columns[role])
        return np.concatenate(
            [pc.equal(pc.utf8_trim(x, spaces), "").fill_null(True) for x in texts]
        )[codes]

    def numbers(
        self, role: str, *, words: Mapping[str, float] | None = None, strict: bool = True
    ) -> np.ndarray:
        """NaN where a value or the column is missing. Other text is refused, or else is NaN too."""
        if role not in self:
            return np.full(len(self), np.nan)
        if pd.api.types.is_numeric_dtype(self.columns[role]):
            numbers = self.columns[role].to_numpy(float, na_value=np.nan)
        else:
            chunks = [cells.plain_numbers(x) for x in _chunks(self.columns[role])]
            if not chunks:
                return self._finite(role, self._typed_numbers(role, words or {}, strict))
            numbers = np.concatenate(chunks)
            if (typed := np.isnan(numbers)).any():
                needed = {key: x for key, x in self.columns.items() if key in (role, FILE)}
                alone = dataclasses.replace(self, columns=needed, others=self.others[[]])
                numbers[typed] = alone.select(typed)._typed_numbers(role, words or {}, strict)
        return self._finite(role, numbers)

    def one_of(self, role: str, values: tuple[int, int], *, required: bool) -> np.ndarray:
        """One of two numbers; 0 and 1 may be written as words such as yes and false."""
        numbers = self.numbers(role, words=cells.TRUTH if values == (0, 1) else None)
        wrong = ~np.isin(numbers, values) & (required | ~np.isnan(numbers))
        self.refuse(role, wrong, "{} or {}".format(*values))
        return numbers

    def refuse(self, role: str, wrong: ArrayLike, expected: str, advice: str = "") -> None:
        """If any row is `wrong`, raise an error that names the first."""
        if np.any(wrong):
            column, place = self.columns[role], int(np.argmax(wrong))
            cell = "" if column.iloc[[place]].isna().all() else str(column.iloc[place]).strip()
            raise ValueError(
                f"{self.columns[FILE].iloc[place] if FILE in self else self.name}, "
                f"{self.unit} {column.index[place]}, "
                f"{'column' if self.unit == 'row' else 'field'} {column.name!r}: "
                f"expected {expected}, found {repr(cell[:60]) if cell else 'an empty cell'}"
                + (f". {advice}" if advice else "")
            )

    def roles(self) -> dict[str, Any]:
        """For a summary: the column that each role got, and the columns that got none."""
        used = {
            role: str(x.name)
            for role, x in self.columns.items()
            if role != FILE and not role.startswith("where ")
        }
        ignored = [str(x) for x in (*self.others, *self.unread) if str(x).strip()]
        return {"columns": used, "ignored_columns": ignored}

    def _finite(self, role: str, numbers: np.ndarray) -> np.ndarray:
        self.refuse(role, np.isinf(numbers), "a finite number")
        return numbers

    def _distinct(self, role: str) -> tuple[np.ndarray, pa.Array]:
        """As `_encoded`, with the texts tidied."""
        codes, texts = _encoded(self.columns[role])
        texts = pc.utf8_trim_whitespace(cells.composed(texts))
        if (broken := np.asarray(pc.is_in(texts, pa.array(cells.ERRORS)))).any():
            self.refuse(role, broken[codes], "a value", cells.MEND_THE_FORMULA)
        return codes, texts

    def _typed_numbers(self, role: str, words: Mapping[str, float], strict: bool) -> np.ndarray:
        codes, texts = self._distinct(role)
        lowered, distinct = pc.utf8_lower(texts), cells.to_numbers(texts)
        word = pc.index_in(lowered, pa.array(list(words), cells.TEXT)).fill_null(-1).to_numpy()
        distinct = np.where(np.isnan(distinct), np.array([*words.values(), np.nan])[word], distinct)
        doubtful = cells.has_doubtful_comma(texts)
        self.refuse(role, doubtful[codes], "a number whose comma cannot mean thousands")
        if strict:
            missing = np.asarray(pc.is_in(lowered, pa.array(cells.MISSING, cells.TEXT)))
            self.refuse(role, (np.isnan(distinct) & ~missing)[codes], "a number")
        return distinct[codes]


def in_chunks(column: "pd.Series[Any]") -> tuple[slice | np.ndarray, list[pa.Array]]:
    """A column's texts with no copy of them, and the index that gives each row its own."""
    if chunks := _chunks(column):
        return slice(None), chunks
    codes, texts = _encoded(column)
    return codes, [texts]


def _chunks(column: "pd.Series[Any] | pd.Index[Any]") -> list[pa.Array]:
    """Empty unless the column is held as Arrow strings."""
    if not isinstance(column.array, pd.arrays.ArrowExtensionArray):
        return []
    array = pa.chunked_array(pa.array(column.array))
    return array.chunks if array.type in (pa.string(), cells.TEXT) else []


def _encoded(column: "pd.Series[Any]") -> tuple[np.ndarray, pa.Array]:
    """Each row's code, and the text of each code. The last text, code -1, is the empty one."""
    if isinstance(column.array, pd.Categorical):
        codes, values = column.array.codes, column.array.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except TypeError:  # lists or mappings in cells
            codes, values = pd.factorize(column.map(str, na_action="ignore"))
    if pd.api.types.is_integer_dtype(values) or _chunks(values):
        texts = pa.chunked_array(pa.array(values.array)).combine_chunks().cast(cells.TEXT)
    else:
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values.tolist())
        texts = pa.array(list(map(str, whole)), cells.TEXT)
    return codes, pa.concat_arrays([texts, pa.array([""], cells.TEXT)])


def _spelled(column: "pd.Series[Any]") -> pa.Array:
    codes, texts = _encoded(column)
    return texts.take(codes.astype(np.int64) % len(texts))
