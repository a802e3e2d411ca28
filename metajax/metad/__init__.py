"""meta-d': metacognitive ability from confidence ratings.

Maniscalco and Lau (2012) for maximum likelihood, and Fleming (2017) for the hierarchical model.
"""

from metajax.metad.counting import from_vectors, load
from metajax.metad.fitting import Fit, fit
from metajax.metad.mle import Estimate, fit_counts
from metajax.metad.priors import CriteriaPrior
from metajax.metad.simulation import Recovery, Simulation, recover, simulate

__all__ = [
    "CriteriaPrior",
    "Estimate",
    "Fit",
    "Recovery",
    "Simulation",
    "fit",
    "fit_counts",
    "from_vectors",
    "load",
    "recover",
    "simulate",
]
