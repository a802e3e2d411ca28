"""Results in, Matplotlib figures out. Nothing here touches pyplot or Matplotlib's settings."""

from metajax.plots.detectors import calibration, confusion, rates
from metajax.plots.estimates import comparison, parameters, recency, recovery
from metajax.plots.example_system import figure3
from metajax.plots.metacognition import posterior, roc
from metajax.plots.spe_behaviour import behaviour, choices
from metajax.plots.study_curves import figure2
from metajax.plots.sweep_curves import sweep

__all__ = [
    "behaviour",
    "calibration",
    "choices",
    "comparison",
    "confusion",
    "figure2",
    "figure3",
    "parameters",
    "posterior",
    "rates",
    "recency",
    "recovery",
    "roc",
    "sweep",
]
