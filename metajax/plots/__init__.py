"""Results in, Matplotlib figures out. Nothing here touches pyplot or Matplotlib's settings."""

from metajax.plots.example_system import figure3
from metajax.plots.study_curves import figure2

__all__ = ["figure2", "figure3"]
