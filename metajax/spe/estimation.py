"""The three ways to fit: each subject apart, all as one, and hierarchically."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.bayes.design import Design, design_of, label
from metajax.bayes.formula import Formula
from metajax.bayes.posterior import Posterior, summarise
from metajax.checks import check_seed
from metajax.spe import hierarchy, search
from metajax.spe.dataset import Dataset
from metajax.spe.estimates import Estimates
from metajax.spe.k_conf_curve import fit_group
from metajax.spe.models import Model
from metajax.spe.packing import Group


class Found(NamedTuple):
    model: Model
    """With only those parameters free that the data depend on."""
    estimates: Estimates
    group: pd.DataFrame | None = None
    posterior: Posterior | None = None
    design: Design | None = None


class Regression(NamedTuple):
    formula: Formula
    rows: pd.DataFrame
    """`subject` and the formula's columns, for each of the experiment's subjects."""


def estimate(
    model: Model,
    data: Dataset,
    method: str,
    level: float,
    regression: Regression | None = None,
    seed: int = 0,
    draws: int = 1000,
) -> Found:
    """`method` is "separate", "pooled" or "hierarchical"."""
    data.observed(model)  # an error if there is nothing to fit
    reported, model = dataclasses.replace(model, free=data.free(model)), data.for_fitting(model)
    if method == "separate":
        return Found(reported, _separately(model, data, level))
    if not model.free:
        raise ValueError(
            "nothing in these trials depends on the model's parameters; k_conf needs trials with "
            "neither feedback nor a confidence. Choose another --model, such as asymmetric+prior"
        )
    if method == "pooled":
        return Found(reported, *_pooled(model, data, level))
    regression = regression or Regression(Formula(), data.experiment.subjects)
    found = _hierarchically(model, data, level, regression, check_seed(seed), draws)
    return found._replace(model=reported)


def _separately(model: Model, data: Dataset, level: float) -> Estimates:
    estimates = Estimates.fixed(model, len(data.given))
    for group in data.observed(model):
        if model.free == ("k_conf",):
            found = _k_conf_alone(model, group, level)
        elif model.free:
            climb = search.each_subject(model, group)
            found = search.estimate(model, model.free, climb, len(group.subjects), level)
        else:
            continue
        for whole, part in zip(estimates, found, strict=True):
            whole[group.subjects] = part
    return estimates


def _k_conf_alone(model: Model, group: Group, level: float) -> Estimates:
    fits, unit = fit_group(model, group, level), np.asarray(group.blocks.mean_level)
    estimates, index = Estimates.fixed(model, len(group.subjects)), model.names.index("k_conf")
    limits = model.parameters[index].low, model.parameters[index].high
    estimates.values[:, index] = _snap(fits.k_conf * unit, *limits)
    estimates.bounds[:, index] = _snap(fits.interval * unit[:, None], *limits)
    estimates.depth[:, index] = fits.depth
    return estimates


def _snap(values: Any, low: float, high: float) -> np.ndarray:
    """A value at a bound is that bound, without float32's rounding."""
    return np.select([values < low + 1e-6, values > high - 1e-6], [low, high], values)


def _pooled(model: Model, data: Dataset, level: float) -> tuple[Estimates, pd.DataFrame]:
    """The same estimates for every subject, and their table."""
    climb = search.pooled(model, data.observed(model), np.full(len(data.experiment.blocks), -1))
    shared = search.estimate(model, model.free, climb, 1, level)
    columns = shared.columns(model, data.experiment.subjects["mean_level"].mean())
    rows = [
        (
            name,
            *(columns[name + end][0] for end in ("", "_low", "_high")),
            shared.status(model, name)[0],
        )
        for name in model.free
    ]
    table = pd.DataFrame(rows, columns=["parameter", "estimate", "low", "high", "status"])
    return Estimates(*(np.repeat(x, len(data.given), axis=0) for x in shared)), table


def _hierarchically(
    model: Model, data: Dataset, level: float, regression: Regression, seed: int, draws: int
) -> Found:
    """Posterior means and intervals, and the draws."""
    groups, estimates = data.observed(model), Estimates.fixed(model, len(data.given))
    rows = np.concatenate([group.subjects for group in groups])
    people = data.experiment.subjects.iloc[rows]
    design = design_of(regression.formula, regression.rows.iloc[rows])
    labels = label(people, ["subject", *people.filter(regex="^by ")])
    posterior = hierarchy.sample(model, groups, design, labels, seed, draws)
    for name, sampled in posterior.members.items():
        index, found = model.names.index(name), summarise(sampled, level)
        estimates.values[rows, index] = found["mean"]
        estimates.bounds[rows, index] = np.column_stack([found["low"], found["high"]])
    if "k_conf" in model.free:  # back to the user's units
        unit = people["mean_level"].to_numpy()
        typical = {x for x in posterior.group if x.partition("[")[0] == "k_conf"}
        effects = {term: x / unit.mean() for term, x in posterior.effects["k_conf"].items()}
        posterior = dataclasses.replace(
            posterior,
            group={k: x / unit.mean() if k in typical else x for k, x in posterior.group.items()},
            members={**posterior.members, "k_conf": posterior.members["k_conf"] / unit},
            effects={**posterior.effects, "k_conf": effects},
        )
    return Found(model, estimates, posterior.group_table(level), posterior, design)
