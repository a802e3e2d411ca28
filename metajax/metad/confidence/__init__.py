"""Measures and process models of confidence. The names here are pure functions of arrays."""

from metajax.metad.confidence.estimation import ModelFit, fit_models
from metajax.metad.confidence.models import (
    MODELS,
    Parameters,
    log_likelihood,
    log_probabilities,
    sample_counts,
)

__all__ = [
    "MODELS",
    "ModelFit",
    "Parameters",
    "fit_models",
    "log_likelihood",
    "log_probabilities",
    "sample_counts",
]
