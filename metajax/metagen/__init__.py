"""MetaGen: learn a detector's false-alarm and miss rates, and what each scene held, unlabelled.

Berke, Belledonne and Jara-Ettinger (2020), "Learning a metacognition for object perception".
"""

import importlib
from typing import TYPE_CHECKING, Any

from metajax.metagen.evaluation.study import Study, study
from metajax.metagen.evaluation.sweep import Sweep, sweep
from metajax.metagen.inference import Fit, infer
from metajax.metagen.model import paper_model
from metajax.metagen.online import Estimate, State, init, step
from metajax.metagen.parts import Model
from metajax.metagen.simulation import Simulation, simulate
from metajax.metagen.validation import Status

if TYPE_CHECKING:
    from metajax.metagen.detectors.fit import Audit, fit
    from metajax.metagen.detectors.priors import Priors
    from metajax.metagen.detectors.reports.page import report
    from metajax.metagen.detectors.simulation import SimulatedDetections, simulate_detections
    from metajax.metagen.detectors.state import Learned
    from metajax.metagen.detectors.timelines import live
    from metajax.metagen.detectors.timelines.simulation import SimulatedVideo, simulate_video
    from metajax.metagen.detectors.timelines.timeline import Timeline, timeline

# These read tables. The kernels and the study neither wait for those libraries nor need them.
_ON_DEMAND = {
    "Audit": "fit",
    "fit": "fit",
    "Learned": "state",
    "Priors": "priors",
    "SimulatedDetections": "simulation",
    "simulate_detections": "simulation",
    "SimulatedVideo": "timelines.simulation",
    "simulate_video": "timelines.simulation",
    "Timeline": "timelines.timeline",
    "timeline": "timelines.timeline",
    "report": "reports.page",
}


def __getattr__(name: str) -> Any:
    if name == "live":
        return importlib.import_module(f"{__name__}.detectors.timelines.live")
    if name not in _ON_DEMAND:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.detectors.{_ON_DEMAND[name]}"), name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "Audit",
    "Estimate",
    "Fit",
    "Learned",
    "Model",
    "Priors",
    "SimulatedDetections",
    "SimulatedVideo",
    "Simulation",
    "State",
    "Status",
    "Study",
    "Sweep",
    "Timeline",
    "fit",
    "infer",
    "init",
    "live",
    "paper_model",
    "report",
    "simulate",
    "simulate_detections",
    "simulate_video",
    "step",
    "study",
    "sweep",
    "timeline",
]
