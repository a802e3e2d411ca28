"""Random-effects model selection, in which each subject may follow a different model.

Stephan et al. (2009) give the variational posterior, and Rigoux et al. (2014) the protection.
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

_MOST_ROUNDS, _TOLERANCE = 10_000, 1e-8
_GRID = 8001

type OfModels = Float[np.ndarray, " model"]


class Selection(NamedTuple):
    frequency: OfModels
    """The posterior mean of the share of the population that follows each model."""
    exceedance: OfModels
    """The probability that it is the most frequent."""
    protected_exceedance: OfModels
    """The same, allowing that all models may be equally frequent."""
    omnibus_risk: float
    """The probability that they are."""


def frequencies(log_evidence: Float[np.ndarray, "subject model"]) -> OfModels:
    counts = _posterior(log_evidence)[0]
    return counts / counts.sum()


def select(log_evidence: Float[np.ndarray, "subject model"]) -> Selection:
    """Under a uniform Dirichlet prior on the models' frequencies."""
    log_evidence = log_evidence - log_evidence.max(axis=1, keepdims=True)
    models, (counts, free_energy) = log_evidence.shape[1], _posterior(log_evidence)
    if_equal = (np.logaddexp.reduce(log_evidence, axis=1) - math.log(models)).sum()
    risk, exceedance = math.exp(-np.logaddexp(0, free_energy - if_equal)), _exceedance(counts)
    return Selection(
        counts / counts.sum(), exceedance, (1 - risk) * exceedance + risk / models, risk
    )


def _posterior(log_evidence: np.ndarray) -> tuple[OfModels, float]:
    """The Dirichlet's counts, and the lower bound on the log evidence of the whole group."""
    counts = np.ones(log_evidence.shape[1])
    for _ in range(_MOST_ROUNDS):
        log_shares = np.array([_digamma(x) for x in counts]) - _digamma(counts.sum())
        joint = log_evidence + log_shares
        marginal = np.logaddexp.reduce(joint, axis=1, keepdims=True)
        earlier, counts = counts, 1 + np.exp(joint - marginal).sum(axis=0)
        if np.abs(counts - earlier).max() < _TOLERANCE * counts.sum():
            break
    log_beta = sum(map(math.lgamma, counts)) - math.lgamma(counts.sum())
    return counts, marginal.sum() - (counts - 1) @ log_shares + log_beta + math.lgamma(len(counts))


def _digamma(x: float) -> float:
    """To 1e-9. Importing SciPy's would take a tenth of the command's time."""
    return (math.lgamma(x * (1 + 1e-5)) - math.lgamma(x * (1 - 1e-5))) / (2e-5 * x)


def _exceedance(counts: OfModels) -> OfModels:
    """A Dirichlet is independent gamma variables over their sum, so this is one integral each."""
    edges = np.linspace(0, math.sqrt(counts.max()) + 6, _GRID)
    roots = (edges[1:] + edges[:-1]) / 2  # a gamma variable's root has about the same SD always
    log_mass = (2 * counts[:, None] - 1) * np.log(roots) - roots**2
    mass = np.exp(log_mass - np.logaddexp.reduce(log_mass, axis=1, keepdims=True))
    below = mass.cumsum(axis=1) - mass / 2
    found = [own @ np.delete(below, i, axis=0).prod(axis=0) for i, own in enumerate(mass)]
    return np.array(found) / sum(found)
