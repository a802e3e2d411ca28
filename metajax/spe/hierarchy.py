"""Partial pooling: subjects' parameters are drawn from a group's distribution.

A parameter's position in its range is logistic(mu + traits @ slopes + sigma * z), with z standard
normal for each subject.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from metajax import batch, bayes
from metajax.bayes.covariates import standardise
from metajax.spe import k_conf_curve
from metajax.spe.likelihood import predict_at
from metajax.spe.models import Model
from metajax.spe.packing import Group


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Data:
    model: Model
    traits: Any
    """`[subject, trait]`, padded with subjects who have no data."""
    real: Any
    curves: Any
    """Where only k_conf is free, its interpolants stand in for `groups` at a hundredth the cost."""
    groups: Any
    """For each group, its subjects' rows and their blocks."""


def sample(
    model: Model, groups: Sequence[Group], traits: pd.DataFrame, seed: int, draws: int
) -> bayes.Posterior:
    """The posterior of `model.free`. `traits` has a row for each of the groups' subjects."""
    count = len(traits)
    if count < 2:
        raise ValueError("a hierarchical fit needs at least two subjects with choices")
    padded = batch.padded_length(count)
    spare = [(0, padded - count), (0, 0)]
    data = _Data(model, np.pad(standardise(traits), spare), np.arange(padded) < count, None, [])
    if model.free == ("k_conf",):
        curves = [k_conf_curve.fit_group(model, group).curve for group in groups]
        degree = max(each.shape[1] for each in curves)
        stacked = np.vstack([np.pad(x, [(0, 0), (0, degree - x.shape[1])]) for x in curves])
        data = dataclasses.replace(data, curves=np.pad(stacked, spare))
    else:
        rows = np.split(np.arange(count), np.cumsum([len(group.subjects) for group in groups[:-1]]))
        data.groups.extend(zip(rows, (group.blocks for group in groups), strict=True))

    def describe(sites: dict[str, np.ndarray], statistics: Any) -> bayes.Posterior:
        group, members = {}, {}
        for index, name in enumerate(model.free):
            parameter = model.parameter(name)
            group[name] = parameter.at(1 / (1 + np.exp(-sites["mu"][..., index])))
            group[f"{name}_sigma"] = sites["sigma"][..., index]
            for column, trait in enumerate(traits.columns):
                group[f"{name}_slope_{trait}"] = sites["slopes"][..., index, column]
            members[name] = parameter.at(sites["position"][..., index, :count])
        return bayes.Posterior(group, members, list(traits.index), statistics)

    return bayes.sample(_numpyro_model, data, seed, draws, describe)


def _numpyro_model(data: _Data) -> None:
    import numpyro
    from numpyro.distributions import HalfNormal, Normal

    model, (subjects, traits) = data.model, data.traits.shape
    free = len(model.free)
    mu = numpyro.sample("mu", Normal(0, 1.5).expand([free]).to_event())
    sigma = numpyro.sample("sigma", HalfNormal(1.5).expand([free]).to_event())
    z = numpyro.sample("z", Normal().expand([free, subjects]).to_event())
    logit = mu[:, None] + sigma[:, None] * z
    if traits:
        slopes = numpyro.sample("slopes", Normal().expand([free, traits]).to_event())
        logit += jnp.matmul(slopes, data.traits.T, precision="highest")
    positions = numpyro.deterministic("position", jax.nn.sigmoid(logit))
    position = dict(zip(model.free, positions, strict=True))

    if data.curves is not None:
        parameter = model.parameter("k_conf")
        each = k_conf_curve.evaluate(model, data.curves, parameter.at(position["k_conf"]))
        numpyro.factor("choices", each.sum(where=data.real))
    for index, (rows, blocks) in enumerate(data.groups):

        def log_likelihood(own: Any, blocks: Any) -> Any:
            values = [x.at(own[x.name]) if x.name in own else x.value for x in model.parameters]
            return predict_at(model, values, blocks).log_likelihood.sum()

        own = {name: x[rows] for name, x in position.items()}
        numpyro.factor(f"choices_{index}", jax.vmap(log_likelihood)(own, blocks).sum())
