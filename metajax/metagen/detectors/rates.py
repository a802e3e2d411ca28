"""Rates as expected counts, with intervals that carry the doubt of both layers."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from metajax.metagen.detectors.reality import sigmoid


class Rates(NamedTuple):
    """Each array starts with an estimate and the two ends of its interval. NaN is no estimate."""

    false_alarm: Float[np.ndarray, "3 detector category threshold"]
    miss: Float[np.ndarray, "3 detector category threshold"]
    prevalence: Float[np.ndarray, "3 category"]
    status: np.ndarray
    """Of each category."""
    confusion: Float[np.ndarray, "3 detector truth label"] | None = None


def log_odds(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """With Jeffreys' half a count on each side."""
    return np.log((np.maximum(hits, 0) + 0.5) / (np.maximum(trials - hits, 0) + 0.5))


def sampling_variance(hits: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Of `log_odds`, if the trials are independent."""
    return 1 / (np.maximum(hits, 0) + 0.5) + 1 / (np.maximum(trials - hits, 0) + 0.5)


def interval(
    centre: Float[np.ndarray, "#3 ..."], variance: np.ndarray, level: float
) -> Float[np.ndarray, "3 ..."]:
    """Probabilities from log odds. `centre` may itself be an estimate and an interval, for an
    error that more data would not average out. Each end then moves further by the random error."""
    z = NormalDist().inv_cdf((1 + level) / 2)
    return sigmoid(centre + np.multiply.outer([0, -z, z], np.sqrt(variance)))


def over_draws(draws: Float[np.ndarray, "draw ..."], level: float) -> Float[np.ndarray, "3 ..."]:
    """The median and a central interval."""
    places = np.array([0.5, (1 - level) / 2, (1 + level) / 2]) * (len(draws) - 1)
    return np.sort(draws, axis=0)[places.round().astype(int)]


def complement(estimates: Float[np.ndarray, "3 ..."]) -> Float[np.ndarray, "3 ..."]:
    return 1 - estimates[[0, 2, 1]]


def from_the_top(bins: Float[np.ndarray, "... bin"]) -> Float[np.ndarray, "... threshold"]:
    return np.cumsum(bins[..., ::-1], axis=-1)[..., ::-1]
