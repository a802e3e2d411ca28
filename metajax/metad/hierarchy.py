"""The group's model, after HMeta-d (Fleming 2017): log M-ratios are normal about a regression."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from metajax import bayes, sdt
from metajax.bayes.design import Design, Regressors
from metajax.bayes.regression import cells_of, effects_of, regress
from metajax.metad import curves
from metajax.metad.curves import Curves
from metajax.metad.likelihood import distances, log_probabilities
from metajax.metad.priors import CriteriaPrior

_MEAN_SPREAD = 0.4
"""That of HMeta-d's uniform times half-normal."""
_PREDICTED_TABLES, _FEWEST_PREDICTIONS, _MOST_PREDICTIONS = 40_000, 40, 400

type _Sites = dict[str, np.ndarray]


class Tables(NamedTuple):
    by_level: np.ndarray
    """`[table, level, stimulus, response, rating]`, unpadded."""
    d_prime: np.ndarray
    criterion: np.ndarray
    labels: Sequence[str]


class Sampled(NamedTuple):
    posterior: bayes.Posterior
    boundary: np.ndarray
    """`[table, level]`."""
    offsets: np.ndarray
    """`[table, level, response, criterion]`: the criteria's distances outward from the boundary."""
    probabilities: np.ndarray
    """`[draw, table, stimulus, response, rating]`, at some of the draws."""
    fitted_d_prime: bool = False


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _WithCriteria:
    regressors: Regressors
    counts: np.ndarray
    """`[stimulus, response, rating, table]`, unpadded."""
    d_prime: np.ndarray
    criterion: np.ndarray
    prior: CriteriaPrior = dataclasses.field(metadata={"static": True})


def sample(
    tables: Tables,
    design: Design,
    prior: CriteriaPrior | None,
    padding: float | None,
    fit_d_prime: bool,
    seed: int,
    draws: int,
) -> Sampled:
    """HMeta-d takes d' as known, which shrinks the M-ratios of small tables and of a low d'.

    So d' is fitted too if there are levels of difficulty, or on request. A `prior` on the criteria
    always means HMeta-d.
    """
    (by_level, d_prime, criterion, labels), graded = tables, tables.by_level.shape[1] > 1
    if prior is not None:
        if graded:
            raise ValueError(
                "--prior is for tables of one difficulty: leave it out, fit the levels apart "
                "with --by, or pool them with --difficulty none"
            )
        return _sample_with_criteria(tables, design, prior, seed, draws)
    if fitted := graded or fit_d_prime:
        nodes = curves.with_fitted_d_prime(by_level, d_prime, padding)
    else:
        nodes = curves.with_known_d_prime(by_level[:, 0], d_prime, criterion)
    regressors = design.regressors()
    data = regressors, nodes.curves().padded(len(regressors.subject))
    posterior = bayes.sample(over_curves, data, seed, draws, _describer(design, labels, {}))
    m_ratios = _some(posterior.members["m_ratio"], len(labels))
    typical = posterior.members["m_ratio"].mean(axis=(0, 1))[None]
    (boundary,), (offsets,) = (nodes.between(x, typical) for x in (nodes.boundary, nodes.offsets))
    shares = nodes.between(nodes.probabilities, m_ratios).clip(0, 1)
    return Sampled(posterior, boundary, offsets, shares, fitted)


def _sample_with_criteria(
    tables: Tables, design: Design, prior: CriteriaPrior, seed: int, draws: int
) -> Sampled:
    by_level, d_prime, criterion, labels = tables
    counts = np.moveaxis(by_level[:, 0], 0, -1)
    data = _WithCriteria(design.regressors(), counts, d_prime, criterion, prior)
    sites: _Sites = {}
    posterior = bayes.sample(_over_criteria, data, seed, draws, _describer(design, labels, sites))
    some = (_some(x, len(labels)) for x in (posterior.members["m_ratio"], sites["offsets"]))
    shares = np.exp([_log_shares(data, *each) for each in zip(*some, strict=True)])
    offsets = np.moveaxis(sites["offsets"].mean(axis=(0, 1)), -1, 0)
    return Sampled(posterior, criterion[:, None], offsets[:, None], np.moveaxis(shares, -1, 1))


def over_curves(data: tuple[Regressors, Curves]) -> None:
    """The NumPyro model."""
    import numpyro

    regressors, likelihood = data
    numpyro.factor("ratings", likelihood.at(_log_m_ratios(regressors)).sum())


def _over_criteria(data: _WithCriteria) -> None:
    import numpyro

    m_ratio = jnp.exp(_log_m_ratios(data.regressors)[: len(data.d_prime)])
    criterion, counts = jnp.asarray(data.criterion), jnp.asarray(data.counts)
    offsets = numpyro.deterministic("offsets", data.prior.sample(criterion, counts))
    numpyro.factor("ratings", (counts * _log_shares(data, m_ratio, offsets)).sum())


def _log_m_ratios(regressors: Regressors) -> Array:
    import numpyro
    from numpyro.distributions import Exponential

    (values,) = regress(regressors, 1, 1.0, Exponential(1 / _MEAN_SPREAD))
    return numpyro.deterministic("log_m_ratio", values)


@jax.jit
def _log_shares(data: _WithCriteria, m_ratio: Array, offsets: Array) -> Array:
    log_tails = sdt.log_tail(
        distances(m_ratio * data.d_prime, jnp.asarray(data.criterion), offsets)
    )
    if not data.prior.floor:
        return log_probabilities(log_tails)
    beyond = jnp.exp(log_tails - log_tails[:, :, :1])
    shares = jnp.maximum(-jnp.diff(beyond, axis=2, append=0), data.prior.floor)
    return jnp.log(shares / shares.sum(axis=2, keepdims=True))


def _some(draws: np.ndarray, tables: int) -> np.ndarray:
    """Evenly through `[chain, draw, ...]`, and fewer for many tables."""
    pooled = draws.reshape(-1, *draws.shape[2:])
    count = np.clip(_PREDICTED_TABLES // tables, _FEWEST_PREDICTIONS, _MOST_PREDICTIONS)
    return pooled[np.linspace(0, len(pooled) - 1, count).astype(int)]


def _describer(
    design: Design, labels: Sequence[str], latest: _Sites
) -> Callable[[_Sites, _Sites], bayes.Posterior]:
    """It also leaves the sites in `latest`."""

    def describe(sites: _Sites, statistics: _Sites) -> bayes.Posterior:
        latest.update(sites)
        members = {"m_ratio": np.exp(sites["log_m_ratio"][..., : len(labels)])}
        effects = {"": effects_of(design, sites["effects"][:, :, 0])}
        return bayes.Posterior(_group(design, sites), members, labels, statistics, effects)

    return describe


def _group(design: Design, sites: _Sites) -> _Sites:
    cells, group = cells_of(design, sites), {}
    for tag, mean in cells.means.items():
        group[f"m_ratio{tag}"] = np.exp(mean)
        group[f"mu_log_m_ratio{tag}"] = mean
        group[f"sigma_log_m_ratio{tag}"] = cells.sds[tag]
    named = {
        "slope_": cells.slopes,
        "log_difference": cells.differences,
        "correlation": cells.correlations,
    }
    return group | {kind + tag: x for kind, each in named.items() for tag, x in each.items()}
