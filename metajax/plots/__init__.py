"""Results in, Matplotlib figures out. Nothing here touches pyplot or Matplotlib's settings."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metajax.plots.confidence_models import confidence, model_recovery
    from metajax.plots.detectors import calibration, confusion, rates
    from metajax.plots.estimates import comparison, effects, parameters, recency, recovery
    from metajax.plots.example_system import figure3
    from metajax.plots.metacognition import check, conditions, posterior, power, roc
    from metajax.plots.spe_behaviour import behaviour, choices, ratings
    from metajax.plots.study_curves import figure2
    from metajax.plots.sweep_curves import sweep
    from metajax.plots.timelines import timeline

# Loaded on demand, so that a figure does not wait for the imports of every model.
_FIGURES = {
    "confidence_models": ("confidence", "model_recovery"),
    "detectors": ("calibration", "confusion", "rates"),
    "estimates": ("comparison", "effects", "parameters", "recency", "recovery"),
    "example_system": ("figure3",),
    "metacognition": ("check", "conditions", "posterior", "power", "roc"),
    "spe_behaviour": ("behaviour", "choices", "ratings"),
    "study_curves": ("figure2",),
    "sweep_curves": ("sweep",),
    "timelines": ("timeline",),
}


def __getattr__(name: str) -> Callable[..., object]:
    for module, figures in _FIGURES.items():
        if name in figures:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "behaviour",
    "calibration",
    "check",
    "choices",
    "comparison",
    "conditions",
    "confidence",
    "confusion",
    "effects",
    "figure2",
    "figure3",
    "model_recovery",
    "parameters",
    "posterior",
    "power",
    "rates",
    "ratings",
    "recency",
    "recovery",
    "roc",
    "sweep",
    "timeline",
]
