"""What is unusual about each table, and which measures that leaves undefined."""

import numpy as np
import pandas as pd

_FEWEST_TRIALS, _FEW_TRIALS = 10, 30
_NEAR_ZERO, _TOO_NEAR_ZERO = 0.2, 0.05
_PLAUSIBLE_M_RATIOS = (-2, 3)


def flags_of(counts: np.ndarray, d_prime: np.ndarray) -> pd.DataFrame:
    responses, trials = counts.sum(axis=3), counts.sum(axis=(1, 2, 3))
    flags = pd.DataFrame(
        {
            "one_stimulus": (responses.sum(axis=2) == 0).any(axis=1),
            "one_response": (responses.sum(axis=1) == 0).any(axis=1),
            "one_rating": (counts.sum(axis=(1, 2)) > 0).sum(axis=1) < 2,
            "no_errors": responses[:, 0, 1] + responses[:, 1, 0] == 0,
            "d_prime_near_zero": np.abs(d_prime) < _NEAR_ZERO,
            "below_chance": d_prime <= -_NEAR_ZERO,
            "few_trials": trials < _FEW_TRIALS,
        }
    )
    flags.loc[trials == 0] = False
    return flags.assign(no_trials=trials == 0)


def undefined(
    flags: pd.DataFrame, counts: np.ndarray, d_prime: np.ndarray
) -> dict[str, np.ndarray]:
    """For each kind of measure, the tables that leave it undefined.

    With no errors or one rating, padding defines meta-d' and AUROC2, and the field reports them so.
    """
    type_one = (flags["no_trials"] | flags["one_stimulus"]).to_numpy()
    no_scale = np.count_nonzero(counts.sum(axis=(0, 1, 2))) < 2
    ratings = (counts.sum(axis=(1, 2, 3)) < _FEWEST_TRIALS) | no_scale
    meta_d = (
        type_one | ratings | flags["one_response"].to_numpy() | (np.abs(d_prime) < _TOO_NEAR_ZERO)
    )
    return {
        "type_one": type_one,
        "ratings": ratings,
        "meta_d": meta_d,
        "m_ratio": meta_d | (d_prime < 0),
    }


def implausible(m_ratio: np.ndarray) -> np.ndarray:
    """No observer has such an M-ratio: it comes from a small d' or from few errors."""
    return (m_ratio < _PLAUSIBLE_M_RATIOS[0]) | (m_ratio > _PLAUSIBLE_M_RATIOS[1])


def words(flags: pd.DataFrame) -> np.ndarray:
    patterns, which = np.unique(flags.to_numpy(), axis=0, return_inverse=True)
    return np.array(["+".join(flags.columns[row]) or "ok" for row in patterns], object)[
        which.ravel()
    ]
