"""Type-2 ROCs: how often right and wrong answers reach each rating."""

import numpy as np
import pandas as pd


def type_two_rocs(conditions: pd.DataFrame, counts: np.ndarray, fitted: np.ndarray) -> pd.DataFrame:
    """Means over subjects. Those who never gave an answer count in neither of its two curves."""
    with np.errstate(invalid="ignore"):
        observed = counts / counts.sum(axis=-1, keepdims=True)
    table, response, rating = np.indices((len(counts), 2, counts.shape[-1] - 1)).reshape(3, -1)
    rates = {}
    for prefix, shares in {"": observed, "fitted_": fitted + 0 * observed}.items():
        beyond = 1 - shares.cumsum(axis=-1)
        rates[f"{prefix}hits"] = beyond[table, response, response, rating]
        rates[f"{prefix}false_alarms"] = beyond[table, 1 - response, response, rating]
    points = conditions.iloc[table].assign(
        response=np.array(["S1", "S2"])[response], rating=rating + 2, **rates
    )
    each = points.groupby([*conditions.columns, "response", "rating"], sort=False)
    return each.mean().join(each[["hits", "false_alarms"]].sem().add_suffix("_se")).reset_index()
