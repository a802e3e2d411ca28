"""MetaGen: learn a detector's false-alarm and miss rates, and what each scene held, unlabelled.

Berke, Belledonne and Jara-Ettinger (2020), "Learning a metacognition for object perception".
"""

from metajax.metagen.evaluation.study import Study, study
from metajax.metagen.evaluation.sweep import Sweep, sweep
from metajax.metagen.inference import Fit, infer
from metajax.metagen.model import paper_model
from metajax.metagen.online import Estimate, State, init, step
from metajax.metagen.parts import Model
from metajax.metagen.simulation import Simulation, simulate
from metajax.metagen.validation import Status

__all__ = [
    "Estimate",
    "Fit",
    "Model",
    "Simulation",
    "State",
    "Status",
    "Study",
    "Sweep",
    "infer",
    "init",
    "paper_model",
    "simulate",
    "step",
    "study",
    "sweep",
]
