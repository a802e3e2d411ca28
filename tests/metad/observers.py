"""Observers with known M-ratios, written with SciPy alone."""

import numpy as np
import pandas as pd
from scipy import stats


def observe(rng, d_prime, m_ratio=1.0, step=0.5, stimulus=None):
    """A trial for each d'. Confidence rises from 1 to 4, with each `step` from the criterion."""
    stimulus = rng.integers(2, size=len(d_prime)) if stimulus is None else stimulus
    response = (rng.normal((stimulus - 0.5) * d_prime) > 0).astype(int)
    mean = np.where(response == stimulus, 0.5, -0.5) * m_ratio * d_prime
    outward = stats.truncnorm.rvs(-mean, np.inf, mean, random_state=rng)
    confidence = 1 + (outward / step).astype(int).clip(0, 3)
    return pd.DataFrame({"stimulus": stimulus, "response": response, "confidence": confidence})
