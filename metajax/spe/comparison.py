"""`compare`: rank models by how well they predict subjects that they were not fitted to."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io.reader import Source
from metajax.io.trials import Sources
from metajax.numerics.precision import best_float
from metajax.provenance import provenance
from metajax.spe import search
from metajax.spe.dataset import Dataset, load
from metajax.spe.estimates import AT_A_BOUND
from metajax.spe.models import Model, extended, model
from metajax.spe.prediction import predict_experiment
from metajax.spe.responses import probit_choice

DEFAULT_MODELS = (
    "paper",
    "feedback",
    "temperature",
    "asymmetric",
    "prior",
    "feedback+temperature",
    "feedback+temperature+asymmetric+prior",
)
MOST_FOLDS = 50


class Comparison(NamedTuple):
    """What `metajax spe compare` writes."""

    summary: dict[str, Any]
    models: pd.DataFrame
    """Best first. `gain` is held-out log-likelihood over the first model that was listed."""
    parameters: pd.DataFrame
    held_out: pd.DataFrame
    """Each subject's held-out log-likelihood under each model."""


class PooledFit(NamedTuple):
    point: np.ndarray
    log_likelihood: float
    free: tuple[str, ...]
    bic: float

    def bounds_reached(self, model: Model) -> dict[str, str]:
        """The status of each free parameter that is at an end of its range."""
        ends = {"at_lower_bound": self.point, "at_upper_bound": 1 - self.point}
        return {
            name: status
            for index, name in enumerate(model.names)
            for status, distance in ends.items()
            if name in self.free and distance[index] < AT_A_BOUND
        }


def compare(
    trials: Sources,
    subjects: Source | None = None,
    *,
    models: Sequence[str | Model] = DEFAULT_MODELS,
    prior: tuple[float, float] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Fit each model with parameters pooled, holding out each subject in turn.

    Over 50 subjects are held out in 50 groups, and a lone subject's blocks are. `reading` is as for
    `load`. Nothing is random: `seed` is only recorded.
    """
    settings = dict(locals())
    candidates = comparable(models, prior)
    if any(each.choose is probit_choice for each in candidates):  # then one program serves all
        candidates = list(map(extended, candidates))
    data = load(trials, subjects, **reading)
    people, owner = data.experiment.subjects, data.experiment.blocks["subject"].to_numpy()
    scored = (data.responses(candidates[0]) > 0) & people["usable"].to_numpy()[owner]
    unit = owner if len(set(owner[scored])) > 1 else np.arange(len(owner))
    unit = pd.factorize(np.where(scored, unit, np.nan))[0]
    folds = np.where(scored, unit % MOST_FOLDS, -1)

    fits = {each.name: fit_pooled(each, data) for each in candidates}
    if folds.max() < 1:
        raise ValueError("holding data out needs at least two blocks with a choice or a rating")
    held_out = pd.DataFrame({x.name: _held_out(x, data, fits[x.name], folds) for x in candidates})
    by_unit = held_out[scored].groupby(unit[scored]).sum()
    bounds = {each.name: fits[each.name].bounds_reached(each) for each in candidates}
    gains = by_unit.sub(by_unit.iloc[:, 0], axis=0)
    table = pd.DataFrame(
        {
            "parameters": {name: len(each.free) for name, each in fits.items()},
            "log_likelihood": {name: each.log_likelihood for name, each in fits.items()},
            "bic": {name: each.bic for name, each in fits.items()},
            "held_out_log_likelihood": by_unit.sum(),
            "gain": gains.sum(),
            "gain_se": gains.std() * np.sqrt(len(gains)),
            "at_bounds": {name: ", ".join(each) for name, each in bounds.items()},
        }
    )
    table = (
        table.sort_values("gain", ascending=False, kind="stable").rename_axis("model").reset_index()
    )
    units = {"k_conf": people["mean_level"].mean()}
    parameters = [
        (each.name, name, float(value) / units.get(name, 1), bounds[each.name].get(name, "ok"))
        for each in candidates
        for name, value in zip(
            each.names, search.values_at(each, fits[each.name].point), strict=True
        )
        if name in fits[each.name].free
    ]
    best, notes = table["model"].iloc[0], list(data.experiment.report["warnings"])
    if reached := [
        f"{x} is {at.replace('_', ' ').replace('at', 'at its')}" for x, at in bounds[best].items()
    ]:
        notes.append(
            f"in the best model, {best}, {' and '.join(reached)}. The data ask for something that "
            "the model lacks, so do not interpret those values"
        )
    summary = {
        **provenance("spe compare", settings, predictions=best_float()),
        "subjects": len(people),
        "folds": int(folds.max()) + 1,
        "warnings": notes,
        "baseline": candidates[0].name,
        "best_held_out": best,
        "best_at_bounds": bounds[best],
        "best_bic": table["model"].iloc[int(table["bic"].argmin())],
    }
    by_subject = held_out.groupby(owner).sum(min_count=1).set_index(people["subject"]).reset_index()
    estimates = pd.DataFrame(parameters, columns=["model", "parameter", "estimate", "status"])
    return Comparison(summary, table, estimates, by_subject)


def comparable(names: Sequence[str | Model], prior: tuple[float, float] | None) -> list[Model]:
    listed = [names] if isinstance(names, str | Model) else names
    candidates = list(dict.fromkeys(model(name, prior=prior) for name in listed))
    if not candidates or len({each.name for each in candidates}) < len(candidates):
        raise ValueError("list at least one model, and give different models different names")
    if len({each.rate is None for each in candidates}) > 1:
        raise ValueError("models must explain the same data: add +ratings to all or to none")
    return candidates


def fit_pooled(model: Model, data: Dataset) -> PooledFit:
    groups, free = data.observed(model), data.free(model)
    climb = search.pooled(data.for_fitting(model), groups, np.full(len(data.experiment.blocks), -1))
    (point,), (height,) = search.best_of_starts(model, free, climb, 1)
    responses = data.responses(model)
    count = sum(responses[group.rows[group.rows >= 0]].sum() for group in groups)
    return PooledFit(point, float(height), free, float(len(free) * np.log(count) - 2 * height))


def _held_out(model: Model, data: Dataset, whole: PooledFit, folds: np.ndarray) -> np.ndarray:
    """Each block's log-likelihood, at the parameters fitted without its fold.

    A fold does not start from the whole fit, which would leak whatever the rest cannot tell.
    """
    groups, count = data.observed(model), folds.max() + 1
    starts, free = (
        np.tile(x, (count, 1)) for x in (search.own_point(model), np.isin(model.names, whole.free))
    )
    points, _ = search.pooled(data.for_fitting(model), groups, folds)(
        np.arange(count), starts, free
    )
    held_out = np.full(len(folds), np.nan)
    for fold, values in enumerate(np.transpose(search.values_at(model, points.astype(float)))):
        tested = [group.select((folds[group.rows] == fold).any(axis=1)) for group in groups]
        everyone = np.tile(values, (len(data.given), 1))
        tested = [group for group in tested if len(group.subjects)]
        predicted = predict_experiment(model, data.experiment, tested, everyone)
        held_out[folds == fold] = predicted["log_likelihood"].to_numpy()[folds == fold]
    return held_out
