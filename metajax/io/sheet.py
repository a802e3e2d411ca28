"""What every format of table offers to the reader."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import pandas as pd

Lacking: TypeAlias = Callable[[Sequence[object]], list[str]]
"""The required columns that a row does not name."""

MOST_COLUMNS = 5000
ROWS_ABOVE_A_HEADER = 100


class Sheet(NamedTuple):
    header: Sequence[object]
    read: Callable[[list[int]], pd.DataFrame]
    """The columns at these places, indexed by the row numbers that a spreadsheet shows."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Sheet":
        return cls(list(frame.columns), lambda places: frame.iloc[:, places])
