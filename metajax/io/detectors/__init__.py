"""Detectors' own output files, as boxes and the frames that each detector saw."""

from metajax.io.detectors.read import read_detections
from metajax.io.detectors.schema import Detections
from metajax.io.detectors.truth import read_truth, scored_scenes

__all__ = ["Detections", "read_detections", "read_truth", "scored_scenes"]
