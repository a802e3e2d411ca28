"""Runs a NumPyro model, checks that it converged, and summarises it."""

from metajax.bayes.posterior import Posterior
from metajax.bayes.sampler import sample

__all__ = ["Posterior", "sample"]
