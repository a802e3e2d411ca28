"""Detectors' own output files, as boxes and the frames that each detector saw."""

from metajax.io.detectors.detections import Detections, read_detections
from metajax.io.detectors.truth import read_truth

__all__ = ["Detections", "read_detections", "read_truth"]
