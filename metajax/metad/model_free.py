"""Measures that need no model, from counts `[table, stimulus, response, rating]`."""

import numpy as np


def model_free(counts: np.ndarray) -> dict[str, np.ndarray]:
    """AUROC2, and the association of ratings with being right. NaN where undefined."""
    right, wrong = counts[:, 0, 0] + counts[:, 1, 1], counts[:, 0, 1] + counts[:, 1, 0]
    both, rating = right + wrong, np.arange(1.0, counts.shape[-1] + 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean, accuracy = both @ rating / both.sum(axis=1), right.sum(axis=1) / both.sum(axis=1)
        variance = (both * (rating - mean[:, None]) ** 2).sum(axis=1) / both.sum(axis=1)
        lead = right @ rating / right.sum(axis=1) - wrong @ rating / wrong.sum(axis=1)
        concordant, discordant = _higher_pairs(right, wrong), _higher_pairs(wrong, right)
        right, wrong = right + 0.5, wrong + 0.5
        surplus = _higher_pairs(right, wrong) - _higher_pairs(wrong, right)
        return {
            "accuracy": accuracy,
            "auroc2": 0.5 + 0.5 * surplus / (right.sum(axis=1) * wrong.sum(axis=1)),
            "gamma": (concordant - discordant) / (concordant + discordant),
            "phi": lead * np.sqrt(accuracy * (1 - accuracy) / variance),
        }


def _higher_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The pairs of trials in which the one from `first` has the higher rating."""
    return (first * (second.cumsum(axis=1) - second)).sum(axis=1, dtype=float)
