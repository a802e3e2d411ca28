"""`fit` and `predict`: from a trial table to tables of subjects and blocks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.bayes.design import read_terms, with_traits
from metajax.bayes.posterior import Posterior
from metajax.checks import check_level
from metajax.io.reader import Source
from metajax.io.trials import Sources
from metajax.numerics.precision import best_float
from metajax.provenance import provenance
from metajax.spe import behaviour, estimation, models
from metajax.spe.dataset import Dataset, load
from metajax.spe.estimates import Estimates
from metajax.spe.experiment import RATINGS
from metajax.spe.models import Model
from metajax.spe.prediction import BELIEFS, predict_experiment

_ENDS = ("", "_low", "_high")


class Fit(NamedTuple):
    """What `metajax spe fit` and `predict` write."""

    summary: dict[str, Any]
    subjects: pd.DataFrame
    blocks: pd.DataFrame
    conditions: pd.DataFrame
    pairings: pd.DataFrame
    group: pd.DataFrame | None = None
    """The group's parameters, from a pooled or a hierarchical fit."""
    posterior: Posterior | None = None
    effects: pd.DataFrame | None = None
    """The terms of a hierarchical fit's regression, in each parameter's own units."""
    draws: pd.DataFrame | None = None


def predict(
    trials: Sources,
    subjects: Source | None = None,
    *,
    model: str | Model = "paper",
    values: Mapping[str, float] | None = None,
    prior: tuple[float, float] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Each block's beliefs and choice probability, at parameters from `subjects` or `values`.

    `reading` is as for `load`. Nothing is random: `seed` is only recorded.
    """
    settings = dict(locals())
    model = models.model(model, prior=prior)
    data = load(trials, subjects, model=model, values=values, **reading)
    data.check_order(model)
    people, estimates = data.experiment.subjects, Estimates.fixed(model, len(data.given))
    for name in model.free:
        given = data.given[name].to_numpy(float)
        needed = (
            people["needs_k_conf"].to_numpy() if name == "k_conf" else np.ones(len(given), bool)
        )
        if needed.any() and np.isnan(given[needed]).all():
            raise ValueError(
                f"predictions need {name}: give it in --subjects or with --set {name}=VALUE,"
                " or run `fit`"
            )
        index, scale = model.names.index(name), people["mean_level"] if name == "k_conf" else 1
        estimates.values[:, index] = np.where(
            np.isnan(given), estimates.values[:, index], given * scale
        )
        people[name] = given
        people.loc[needed & np.isnan(given), "status"] = f"no_{name}"
    return _tabulate("spe predict", settings, model, data, estimates, model.free)


def fit(
    trials: Sources,
    subjects: Source | None = None,
    *,
    model: str | Model = "paper",
    hierarchical: bool = False,
    pooled: bool = False,
    formula: str | None = None,
    covariates: Sequence[str] = (),
    prior: tuple[float, float] | None = None,
    interval: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Fit a model to each subject's task choices.

    Args:
        trials: a file, a DataFrame, or a folder or list of subjects' files.
        subjects: a table of `subject`, and `accuracy` or `k_ch`, and covariates.
        model: a name such as "feedback+temperature", or a `Model`.
        hierarchical: draw subjects' parameters from a group's distribution, by NUTS.
        pooled: fit one set of parameters to all subjects.
        formula: a hierarchical fit's model of each parameter, such as "group * drug + anxiety",
            over columns of `trials` and `subjects`.
        covariates: columns of `subjects` that each have a slope, in place of a formula.
        prior: alpha and beta at the start of a block, in place of (6, 3).
        interval: the probability that intervals hold.
        draws: of each of a hierarchical fit's four chains.
        seed: for a hierarchical fit; the others are not random.
        reading: `columns`, `where` and the other arguments of `load`.
    """
    settings = dict(locals())
    model, level = models.model(model, prior=prior), check_level(interval)
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))
    if hierarchical and pooled:
        raise ValueError("a fit is either hierarchical or pooled, not both")
    if covariates and not (hierarchical and subjects is not None):
        raise ValueError("covariates need --hierarchical, and a --subjects table that holds them")
    if formula is not None and not hierarchical:
        raise ValueError("--formula needs --hierarchical")
    renamed = reading.get("columns")
    terms, by, traits = read_terms(formula, (), covariates, subjects, renamed, model.free)
    data = load(trials, subjects, model=model, by=by, **reading)
    if clash := set(by) & {"block", "accuracy", "k_ch", "status", "note", *model.names}:
        raise ValueError(f"a condition cannot be named {clash.pop()!r}, which is a result's name")
    keys = _keys(data.experiment.subjects)
    regression = estimation.Regression(terms, with_traits(keys, traits))
    method = "hierarchical" if hierarchical else "pooled" if pooled else "separate"
    found = estimation.estimate(model, data, method, level, regression, seed, draws)
    people = describe_subjects(model, data, found)
    data = data._replace(experiment=data.experiment._replace(subjects=people))
    names = [name + end for name in model.free for end in _ENDS]
    result = _tabulate("spe fit", settings, found.model, data, found.estimates, names)
    if found.posterior is None or found.design is None:
        return result._replace(group=found.group)
    result.summary.update(
        subjects=int(found.design.rows["subject"].nunique()),
        subjects_read=result.summary["subjects"],
        design=found.design.describe(),
        diagnostics=found.posterior.diagnostics,
    )
    return result._replace(
        group=found.group,
        posterior=found.posterior,
        effects=found.posterior.effects_table(level),
        draws=found.posterior.draws_table(),
    )


def _keys(people: pd.DataFrame) -> pd.DataFrame:
    """Each row's subject and conditions, under the user's names."""
    keys = people[["subject", *people.filter(regex="^by ")]]
    return keys.rename(columns=lambda name: name.removeprefix("by "))


def describe_subjects(model: Model, data: Dataset, found: estimation.Found) -> pd.DataFrame:
    """The experiment's subjects, with their estimates and status."""
    people, sampled = data.experiment.subjects.copy(), found.posterior is not None
    status = people["status"].mask(~data.responded(model) & people["usable"], "no_choices")
    columns = found.estimates.columns(found.model, people["mean_level"].to_numpy())
    fitted, notes = (status == "ok").to_numpy(), []
    for name in model.free:
        matters = fitted & (people["needs_k_conf"].to_numpy() | (name != "k_conf"))
        for end in _ENDS:
            people[name + end] = np.where(matters, columns.get(name + end, np.nan), np.nan)
        if name in found.model.free:
            own = found.estimates.status(model, name, sampled)
            prefix = f"{name} " if len(model.free) > 1 else ""
            notes.append(np.where(matters & (own != "ok"), prefix + own, ""))
    joined = np.array(["; ".join(filter(None, each)) for each in zip(*notes, strict=True)] or "")
    people["status"] = np.where(joined != "", joined, status)
    return people


def _tabulate(
    command: str,
    settings: dict[str, Any],
    model: Model,
    data: Dataset,
    estimates: Estimates,
    names: Sequence[str],
) -> Fit:
    experiment = data.experiment
    people, owner = experiment.subjects, experiment.blocks["subject"].to_numpy()
    predicted = predict_experiment(model, experiment, data.groups, estimates.values)
    # Where a parameter is unknown, its stand-in must not pass for a prediction.
    depends = people["needs_k_conf"] | bool(set(model.free) - {"k_conf"})
    unknown = people["status"].str.startswith("no_") & depends
    predicted[unknown.to_numpy()[owner]] = np.nan
    responded = data.responses(model) > 0
    predicted["log_likelihood"] = predicted["log_likelihood"].where(responded)
    people["log_likelihood"] = predicted["log_likelihood"].groupby(owner).sum(min_count=1)

    blocks = predicted[["p_task1", *BELIEFS, "log_likelihood"]].assign(
        chosen_task=experiment.blocks["chosen_task"].astype("Int8")
    )
    blocks.insert(0, "block", experiment.blocks["block"])
    if model.rate:
        for task, role in enumerate(RATINGS, start=1):
            alpha, beta = (predicted[f"{x}{task}"] for x in ("alpha", "beta"))
            blocks[role], blocks[f"model_{role}"] = experiment.blocks[role], alpha / (alpha + beta)
    keys = _keys(people)
    blocks = pd.concat([keys.iloc[owner].reset_index(drop=True), blocks], axis=1)
    choices = int(blocks.loc[blocks["p_task1"].notna(), "chosen_task"].count())
    summary = {
        **provenance(command, settings, predictions=best_float()),
        "model": model.name,
        "subjects": int(people["subject"].nunique()),
        "blocks": len(blocks),
        "choices": choices,
        "ratings": int(experiment.blocks[list(RATINGS)].count().sum()) if model.rate else 0,
        "trials": len(experiment.trials),
        **experiment.report,
        "log_likelihood": float(people["log_likelihood"].sum()),
        "chance_log_likelihood": -choices * float(np.log(2)),
        "status": people["status"].value_counts().to_dict(),
    }
    ends = ["log_likelihood", "status", "note", "trials_without_response"]
    subjects = pd.concat([keys, people[["accuracy", "k_ch", *names, *ends]]], axis=1)
    return Fit(summary, subjects, blocks, *behaviour.summarise(experiment, predicted))
