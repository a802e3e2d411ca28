"""What every format of table offers to the reader."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

type Misfit = Callable[[Sequence[object]], tuple[int, int]]
"""Of a row as the header: the required columns that it lacks, and minus those that it names.

The second keeps a title such as "Frame list" from passing for a header.
"""

MOST_COLUMNS = 5000
ROWS_ABOVE_A_HEADER = 100


class Sheet(NamedTuple):
    header: Sequence[object]
    read: Callable[[list[int]], pd.DataFrame]
    """The columns at these places, indexed by the row numbers that a spreadsheet shows."""

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Sheet":
        return cls(list(frame.columns), lambda places: frame.iloc[:, places])
