"""Beta-SPE: how people build global self-performance estimates from feedback and confidence.

Rouault, Dayan and Fleming (2019), "Forming global estimates of self-performance from local
confidence".
"""

from metajax.sdt import expected_confidence, k_ch_from_accuracy, perceive
from metajax.spe.comparison import Comparison, compare
from metajax.spe.dataset import load
from metajax.spe.fitting import Fit, fit, predict
from metajax.spe.k_conf_curve import fit_k_conf
from metajax.spe.learner import Belief, trajectory
from metajax.spe.likelihood import Blocks, log_likelihood, predict_blocks
from metajax.spe.models import Model, Parameter, model
from metajax.spe.recency_regression import Recency, recency
from metajax.spe.recovery import Recovery, recover
from metajax.spe.responses import p_task1
from metajax.spe.sampling import sample_beliefs
from metajax.spe.simulation import Simulation, simulate

__all__ = [
    "Belief",
    "Blocks",
    "Comparison",
    "Fit",
    "Model",
    "Parameter",
    "Recency",
    "Recovery",
    "Simulation",
    "compare",
    "expected_confidence",
    "fit",
    "fit_k_conf",
    "k_ch_from_accuracy",
    "load",
    "log_likelihood",
    "model",
    "p_task1",
    "perceive",
    "predict",
    "predict_blocks",
    "recency",
    "recover",
    "sample_beliefs",
    "simulate",
    "trajectory",
]
