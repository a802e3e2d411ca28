"""Scores as small integers, and the two grids on which they are counted."""

import numpy as np
from jaxtyping import Float, Int

TICKS = 10_000
"""A score is held as so many ten-thousandths. A detection without one has them all."""
THRESHOLDS = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
"""Rates are reported for the detections from each of these scores up."""
LEVELS = np.arange(-2.75, 7, 0.5)
"""The models tell scores apart by these logits, from 0.05 to 0.999."""

_SCORES = np.arange(TICKS + 1) / TICKS
LOGIT = np.log(_SCORES.clip(1e-3, 1 - 1e-3) / (1 - _SCORES.clip(1e-3, 1 - 1e-3))).astype(np.float32)
"""This and the next are indexed by ticks."""
BIN = (np.searchsorted(THRESHOLDS, _SCORES, "right") - 1).astype(np.int8)


def level(logit: Float[np.ndarray, " peak"]) -> Int[np.ndarray, " peak"]:
    """The nearest of `LEVELS`."""
    place = (logit - np.float32(LEVELS[0])) / np.float32(LEVELS[1] - LEVELS[0]) + 0.5
    return place.clip(0, len(LEVELS) - 1).astype(np.int8)


def ticks(score: Float[np.ndarray, " detection"]) -> Int[np.ndarray, " detection"]:
    """Rounded down, but for the error of a decimal that was stored in float32."""
    scaled = np.multiply(score, TICKS, dtype=np.float32)
    scaled += 2e-3
    return np.fmin(scaled, TICKS, out=scaled).astype(np.int16)
