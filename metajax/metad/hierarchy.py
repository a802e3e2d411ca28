"""HMeta-d (Fleming 2017): log M-ratios are normal in the group, and the boundary is c itself."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from metajax import bayes, sdt
from metajax.bayes.covariates import standardise
from metajax.metad.likelihood import distances, log_probabilities
from metajax.metad.priors import CriteriaPrior

MOST_CONDITIONS = 12


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Data:
    counts: Any
    """`[stimulus, response, rating, table]`, unpadded."""
    d_prime: Any
    criterion: Any
    subject: Any
    condition: Any
    traits: Any
    conditions: int = dataclasses.field(metadata={"static": True})
    within: bool = dataclasses.field(metadata={"static": True})
    prior: CriteriaPrior = dataclasses.field(metadata={"static": True})


def sample(
    counts: np.ndarray,
    tables: pd.DataFrame,
    keys: Sequence[str],
    traits: pd.DataFrame,
    prior: CriteriaPrior,
    seed: int,
    draws: int,
) -> tuple[bayes.Posterior, np.ndarray]:
    """The posterior, and the mean offsets of the criteria. `traits` is indexed by subject.

    If any subject has several conditions, those are correlated within subjects; otherwise they are
    independent groups.
    """
    subject, subjects = pd.factorize(tables["subject"])
    joined = (
        tables[list(keys[1:])].agg(" ".join, axis=1) if keys[1:] else pd.Series("", tables.index)
    )
    condition, names = pd.factorize(joined, sort=True)
    if len(names) > MOST_CONDITIONS or np.bincount(condition).min() < 2:
        raise ValueError(
            f"a hierarchical fit takes up to {MOST_CONDITIONS} conditions, each with at least two "
            "subjects whose d' is usable"
        )
    type_one: Any = tables["d_prime"].to_numpy(), tables["criterion"].to_numpy()
    design: Any = subject, condition, standardise(traits.reindex(subjects)), len(names)
    fields: Any = np.moveaxis(counts, 0, -1), *type_one, *design, len(subjects) < len(tables), prior
    data = _Data(*fields)
    offsets = []

    def describe(sites: dict[str, np.ndarray], statistics: Any) -> bayes.Posterior:
        offsets.append(sites["offsets"].mean(axis=(0, 1)))
        labels = tables[list(keys)].agg(" ".join, axis=1).tolist()
        group = _group(sites, list(names), list(traits.columns))
        return bayes.Posterior(group, {"m_ratio": sites["m_ratio"]}, labels, statistics)

    return bayes.sample(_numpyro_model, data, seed, draws, describe), offsets[-1]


def _group(sites: dict[str, np.ndarray], names: list[str], traits: list[str]) -> dict[str, Any]:
    mu, group = sites["mu"], {}
    for index, name in enumerate(names):
        tag = f"[{name}]" if name else ""
        group[f"m_ratio{tag}"] = np.exp(mu[..., index])
        group[f"mu_log_m_ratio{tag}"] = mu[..., index]
        group[f"sigma_log_m_ratio{tag}"] = sites["sigma"][..., index]
        for column, trait in enumerate(traits):
            group[f"slope_{trait}{tag}"] = sites["slopes"][..., index, column]
    for first, second in itertools.combinations(range(len(names)), 2):
        group[f"log_difference[{names[second]} - {names[first]}]"] = (
            mu[..., second] - mu[..., first]
        )
        if "factor" in sites:
            products = sites["factor"][..., first, :] * sites["factor"][..., second, :]
            group[f"correlation[{names[first]}, {names[second]}]"] = products.sum(axis=-1)
    return group


def _numpyro_model(data: _Data) -> None:
    import numpyro
    from numpyro.distributions import ImproperUniform, LKJCholesky, Normal, constraints

    (subjects, traits), conditions = data.traits.shape, data.conditions
    mu = numpyro.sample("mu", Normal().expand([conditions]).to_event())
    # Exponential, with the mean of HMeta-d's uniform times half-normal. Sampled through a softplus,
    # since in its logarithm the upper tail is a wall at which NUTS diverges.
    raw = numpyro.sample("raw_sigma", ImproperUniform(constraints.real, (), (conditions,)))
    sigma = numpyro.deterministic("sigma", 0.1 * jax.nn.softplus(raw))
    numpyro.factor("sigma_prior", (jax.nn.log_sigmoid(raw) - sigma / 0.4).sum())
    z = numpyro.sample(
        "z", Normal().expand([conditions if data.within else 1, subjects]).to_event()
    )
    if data.within:
        z = jnp.matmul(numpyro.sample("factor", LKJCholesky(conditions)), z, precision="highest")
    log_ratio = mu[:, None] + sigma[:, None] * z
    if traits:
        slopes = numpyro.sample("slopes", Normal().expand([conditions, traits]).to_event())
        log_ratio += jnp.matmul(slopes, data.traits.T, precision="highest")
    own = log_ratio[data.condition, data.subject] if conditions > 1 else log_ratio[0]
    meta_d = numpyro.deterministic("m_ratio", jnp.exp(own)) * data.d_prime

    offsets = numpyro.deterministic("offsets", data.prior.sample(data.criterion, data.counts))
    log_tails = sdt.log_tail(distances(meta_d, data.criterion, offsets))
    log_p = (
        _floored(log_tails, data.prior.floor) if data.prior.floor else log_probabilities(log_tails)
    )
    numpyro.factor("ratings", (data.counts * log_p).sum())


def _floored(log_tails: Any, floor: float) -> Any:
    beyond = jnp.exp(log_tails - log_tails[:, :, :1])
    shares = jnp.maximum(-jnp.diff(beyond, axis=2, append=0), floor)
    return jnp.log(shares / shares.sum(axis=2, keepdims=True))
