"""Subjects' traits as regressors."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from metajax.io.reader import Source, read_subjects


def read_traits(
    source: Source | None, names: Sequence[str], columns: Mapping[str, str] | None
) -> pd.DataFrame:
    """Numeric columns of a table with a row for each subject, indexed by subject."""
    if source is None:
        return pd.DataFrame()
    table, subject = read_subjects(source, names, (), columns)
    return pd.DataFrame({name: table.numbers(name) for name in names}, subject)


def standardise(traits: pd.DataFrame) -> np.ndarray:
    """`[subject, trait]` with mean 0 and sd 1, from a frame indexed by subject."""
    for name, column in traits.items():
        if column.isna().any():
            raise ValueError(
                f"covariate {name!r} has no value for subject {column.isna().idxmax()!r}"
            )
        if column.nunique() < 2:
            raise ValueError(f"covariate {name!r} is the same for every subject")
    return ((traits - traits.mean()) / traits.std()).to_numpy(float)
