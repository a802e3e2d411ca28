"""Normal quantiles for tables: in float64, and with nothing to compile for each new length."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike


def quantile(probability: ArrayLike) -> np.ndarray:
    """As `ndtri`: infinite at 0 and 1, and NaN outside them."""
    probability = np.asarray(probability, float)
    found = np.select([probability == 0, probability == 1], [-np.inf, np.inf], np.nan)
    inside = (probability > 0) & (probability < 1)
    found[inside] = list(map(NormalDist().inv_cdf, probability[inside].tolist()))
    return found


def half_width(level: float) -> float:
    """Of the central interval that holds this probability, in standard deviations."""
    return float(quantile((1 + level) / 2))
