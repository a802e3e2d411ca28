"""A user's table, with columns named by their roles and rows numbered as in the file."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from metajax.io import cells


@dataclasses.dataclass(frozen=True)
class Table:
    """A text column is categorical, so each distinct cell is parsed once however long the file."""

    name: str
    columns: dict[str, "pd.Series[Any]"]
    """By role. Each keeps the name that the user gave it, and is indexed by row number."""
    others: pd.DataFrame
    """The columns that have no role."""

    def __contains__(self, role: str) -> bool:
        return role in self.columns

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def rows(self) -> "pd.Index[Any]":
        return next(iter(self.columns.values())).index

    def select(self, kept: Any) -> "Table":
        return Table(
            self.name,
            {role: column[kept] for role, column in self.columns.items()},
            self.others[kept],
        )

    def labels(self, role: str, *, required: bool = True) -> Any:
        """Text as it was written, so that 007 is not 7, in natural order. Empty cells are NaN."""
        codes, texts = self._distinct(role)
        texts = texts.map(cells.unescape)
        if not texts.str.fullmatch(r"-?\d+\.\d*[1-9]\d*").any():  # whole numbers saved as floats
            texts = texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        order = pd.Index(cells.natural_order(set(texts) - {""}), dtype=str)
        labels = pd.Categorical.from_codes(order.get_indexer(pd.Index(texts))[codes], order)
        if required:
            self.refuse(role, labels.isna(), f"a {role}")
        return labels.remove_unused_categories()

    def numbers(
        self, role: str, *, words: Mapping[str, float] | None = None, strict: bool = True
    ) -> np.ndarray:
        """NaN where a value or the column is missing. Other text is refused, or else is NaN too."""
        if role not in self:
            return np.full(len(self), np.nan)
        if pd.api.types.is_numeric_dtype(self.columns[role]):
            numbers = self.columns[role].to_numpy(float, na_value=np.nan)
        else:
            codes, texts = self._distinct(role)
            lowered, distinct = texts.str.lower(), cells.to_numbers(texts)
            distinct = np.where(
                np.isnan(distinct), lowered.map(words or {}).astype(float), distinct
            )
            doubtful = cells.has_doubtful_comma(texts)
            self.refuse(role, doubtful[codes], "a number whose comma cannot mean thousands")
            if strict:
                text = np.isnan(distinct) & ~lowered.isin(cells.MISSING).to_numpy()
                self.refuse(role, text[codes], "a number")
            numbers = distinct[codes]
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
            cell = "" if pd.isna(column.iloc[place]) else str(column.iloc[place]).strip()
            raise ValueError(
                f"{self.name}, row {column.index[place]}, column {column.name!r}: "
                f"expected {expected}, found {repr(cell[:60]) if cell else 'an empty cell'}"
                + (f". {advice}" if advice else "")
            )

    def roles(self) -> dict[str, Any]:
        """For a summary: the column that each role got, and the columns that got none."""
        used = {
            role: str(x.name) for role, x in self.columns.items() if not role.startswith("where ")
        }
        return {"columns": used, "ignored_columns": [str(x) for x in self.others if str(x).strip()]}

    def _distinct(self, role: str) -> tuple[np.ndarray, "pd.Series[str]"]:
        """Each row's code, and the text of each code. The last text, code -1, is the empty one."""
        codes, values = pd.factorize(self.columns[role])
        whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in values.tolist())
        return codes, pd.Series([*(str(x).strip() for x in whole), ""], dtype=object)
