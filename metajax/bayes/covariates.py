"""Subjects' traits as regressors."""

import numpy as np
import pandas as pd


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
