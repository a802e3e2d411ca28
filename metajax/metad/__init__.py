"""meta-d': metacognitive ability from confidence ratings.

Maniscalco and Lau (2012) for maximum likelihood, and Fleming (2017) for the hierarchical model.
"""

from metajax.metad import confidence
from metajax.metad.confidence.comparison import Comparison, compare
from metajax.metad.confidence.measuring import Measures, measures
from metajax.metad.confidence.simulation import ModelRecovery, recover_models, simulate_model
from metajax.metad.counting import from_vectors, load
from metajax.metad.fitting import Fit, fit
from metajax.metad.mle import Estimate, fit_counts
from metajax.metad.power_analysis import Power, power
from metajax.metad.priors import CriteriaPrior
from metajax.metad.simulation import Recovery, Simulation, recover, simulate

__all__ = [
    "Comparison",
    "CriteriaPrior",
    "Estimate",
    "Fit",
    "Measures",
    "ModelRecovery",
    "Power",
    "Recovery",
    "Simulation",
    "compare",
    "confidence",
    "fit",
    "fit_counts",
    "from_vectors",
    "load",
    "measures",
    "power",
    "recover",
    "recover_models",
    "simulate",
    "simulate_model",
]
