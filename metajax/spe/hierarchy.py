"""Partial pooling: subjects' parameters are drawn from a group's distribution.

A parameter's position in its range is the logistic of a regression: see `bayes/regression.py`.
"""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from metajax import bayes
from metajax.bayes.design import Design, Regressors
from metajax.bayes.regression import cells_of, effects_of, regress
from metajax.spe import k_conf_curve
from metajax.spe.likelihood import Blocks, Trials, condensed, in_own_units, predict_from, trials_of
from metajax.spe.models import Model, Parameter
from metajax.spe.packing import Group

_PRIOR_SD = 1.5


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Data:
    model: Model
    regressors: Regressors
    curves: np.ndarray | None
    """Where only k_conf is free, its interpolants stand in for `groups` at a hundredth the cost."""
    groups: list[tuple[np.ndarray, Blocks, Trials | None]]
    """For each group: its rows of the design, their blocks, and their trials if k_conf is fixed."""


def sample(
    model: Model,
    groups: Sequence[Group],
    design: Design,
    labels: Sequence[str],
    seed: int,
    draws: int,
) -> bayes.Posterior:
    """The posterior of `model.free`. `design` has a row for each of the groups' subjects."""
    count, data = len(labels), _Data(model, design.regressors(), None, [])
    if model.free == ("k_conf",):
        curves = [k_conf_curve.fit_group(model, group).curve for group in groups]
        degree = max(each.shape[1] for each in curves)
        stacked = np.vstack([np.pad(x, [(0, 0), (0, degree - x.shape[1])]) for x in curves])
        spare = [(0, len(data.regressors.subject) - count), (0, 0)]
        data = dataclasses.replace(data, curves=np.pad(stacked, spare))
    else:
        ends = np.cumsum([len(group.subjects) for group in groups[:-1]], dtype=int)
        for rows, group in zip(np.split(np.arange(count), ends), groups, strict=True):
            fixed = None if "k_conf" in model.free else _fixed_trials(model, group.blocks)
            data.groups.append((rows, group.blocks, jax.device_get(fixed)))

    def describe(
        sites: dict[str, np.ndarray], statistics: dict[str, np.ndarray]
    ) -> bayes.Posterior:
        group, members, effects = {}, {}, {}
        for index, name in enumerate(model.free):
            parameter, cells = model.parameter(name), cells_of(design, sites, index)
            for tag, mean in cells.means.items():
                group[name + tag] = parameter.at(_logistic(mean))
                group[f"{name}_sigma{tag}"] = cells.sds[tag]
            group |= {f"{name}_slope_{tag}": x for tag, x in cells.slopes.items()}
            members[name] = parameter.at(sites["position"][..., index, :count])
            own = _in_own_units(parameter, sites["effects"][:, :, index])
            effects[name] = effects_of(design, own)
        return bayes.Posterior(group, members, labels, statistics, effects)

    return bayes.sample(_numpyro_model, data, seed, draws, describe)


def _logistic(logit: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logit.astype(float) / 2)


def _in_own_units(parameter: Parameter, effects: np.ndarray) -> np.ndarray:
    """The typical subject's value, and each effect times the slope of the logistic there."""
    typical, step = effects[..., :1].astype(float), 1e-4
    value, further = (parameter.at(_logistic(typical + x)) for x in (0, step))
    return np.concatenate([value, effects[..., 1:] * (further - value) / step], axis=-1)


@jax.jit
def _fixed_trials(model: Model, blocks: Blocks) -> Trials:
    k_conf = model.parameter("k_conf").value
    return jax.vmap(lambda x: condensed(model, trials_of(k_conf / x.mean_level, x)))(blocks)


def _numpyro_model(data: _Data) -> None:
    import numpyro
    from numpyro.distributions import HalfNormal

    model = data.model
    logits = regress(data.regressors, len(model.free), _PRIOR_SD, HalfNormal(_PRIOR_SD))
    positions = numpyro.deterministic("position", jax.nn.sigmoid(logits))
    position = dict(zip(model.free, positions, strict=True))

    def log_likelihood(own: dict[str, Array], blocks: Blocks, trials: Trials | None) -> Array:
        values = {x.name: x.at(own[x.name]) if x.name in own else x.value for x in model.parameters}
        parameters = in_own_units(values, blocks)
        trials = trials or condensed(model, trials_of(parameters["k_conf"], blocks))
        return predict_from(model, parameters, trials, blocks).log_likelihood.sum()

    if data.curves is not None:
        k_conf = model.parameter("k_conf").at(position["k_conf"])
        numpyro.factor(
            "responses", k_conf_curve.evaluate(model, jnp.asarray(data.curves), k_conf).sum()
        )
    for index, (rows, blocks, trials) in enumerate(data.groups):
        own = {name: x[rows] for name, x in position.items()}
        numpyro.factor(f"responses_{index}", jax.vmap(log_likelihood)(own, blocks, trials).sum())
