"""`simulate`: subjects who perceive, learn and choose by a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from metajax import batch, sdt
from metajax.checks import check_count, check_seed
from metajax.io.reader import Source
from metajax.numerics import random
from metajax.numerics.precision import best_float
from metajax.provenance import provenance
from metajax.spe import models, responses
from metajax.spe.dataset import load
from metajax.spe.designs import lay_out
from metajax.spe.experiment import RATINGS
from metajax.spe.learner import Belief
from metajax.spe.models import Model
from metajax.spe.prediction import BELIEFS, predict_experiment
from metajax.spe.subjects import read_given

_TYPICAL_ACCURACY = (0.65, 0.85)
_PARAMETERS, _PERCEPTS, _RESPONSES = range(3)


class Simulation(NamedTuple):
    """What `metajax spe simulate` writes."""

    summary: dict[str, Any]
    trials: pd.DataFrame
    subjects: pd.DataFrame
    """The true parameters."""


def simulate(
    design: Source | None = None,
    subjects: Source | None = None,
    *,
    n_subjects: int | None = None,
    blocks: int | None = None,
    model: str | Model = "paper",
    values: Mapping[str, float] | None = None,
    prior: tuple[float, float] | None = None,
    record_confidence: bool = False,
    seed: int = 0,
    **reading: Any,
) -> Simulation:
    """Sample an experiment trial by trial. Parameters that are not given are drawn.

    Args:
        design: a trial table whose blocks the subjects see; the paper's design by default.
        subjects: a table with a row for each subject, and any of their parameters.
        n_subjects: how many, if there is no such table; 28 by default.
        blocks: how many each subject sees, going round the design's own.
        model: a name such as "feedback+temperature", or a `Model`.
        values: `accuracy`, `k_ch` or parameters of the model, for every subject.
        prior: alpha and beta at the start of a block, in place of (6, 3).
        record_confidence: record confidence on trials without feedback, as in Experiment 3.
        seed: the same seed gives the same experiment.
        reading: `columns` and `where`, for the design.
    """
    settings = dict(locals())
    model, seed = models.model(model, prior=prior), check_seed(seed)
    if model.rate not in (None, responses.beta_rating):
        raise ValueError("only the built-in rating rule can be simulated")
    if subjects is not None and n_subjects is not None:
        raise ValueError("give a table of subjects or their number, not both")
    count = check_count("n_subjects", 28 if n_subjects is None else n_subjects, most=1_000_000)
    labels = pd.Series(range(1, count + 1)).astype(str) if subjects is None else None
    given = read_given(subjects, labels, model, values, columns=reading.get("columns"))
    blocks = None if blocks is None else check_count("blocks", blocks)
    trials = lay_out(design, len(given), blocks, **reading)
    subject = trials["subject"].to_numpy()
    mean_level = trials["dot_difference"].groupby(subject).mean().reindex(range(len(given)))
    truth = _draw_parameters(model, given, mean_level.where(mean_level > 0, 1).to_numpy(), seed)

    sensitivities = (truth[name].to_numpy()[subject] for name in ("k_ch", "k_conf"))
    correct, confidence = _draw(
        _perceive, seed, _PERCEPTS, *sensitivities, trials["dot_difference"]
    )
    trials["subject"] = pd.Categorical.from_codes(subject, given.index)
    trials["correct"] = correct.astype(np.int8)
    trials["confidence"] = np.where(trials["feedback"], np.nan, confidence.astype(float))
    responded = _respond(model, trials, truth, seed)
    trials = trials.merge(responded, on=["subject", "block"], how="left")

    summary = {
        **provenance("spe simulate", settings, predictions=best_float()),
        "subjects": len(truth),
        "blocks": len(responded),
        "trials": len(trials),
        "accuracy": float(trials["correct"].mean()),
    }
    trials = trials if record_confidence else trials.drop(columns="confidence")
    return Simulation(summary, trials, truth.rename_axis("subject").reset_index())


def _draw_parameters(model: Model, given: pd.DataFrame, mean_level: Any, seed: int) -> pd.DataFrame:
    def fill(stream: int, name: str, low: float, high: float, unit: Any = 1) -> "pd.Series[float]":
        uniform = np.random.default_rng([seed, _PARAMETERS, stream]).random(len(given))
        return given[name].where(given[name].notna(), (low + (high - low) * uniform) / unit)

    accuracy = fill(len(model.parameters), "accuracy", *_TYPICAL_ACCURACY).clip(0.5, 1 - 1e-9)
    k_ch = sdt.k_ch_from_accuracy(accuracy.to_numpy(), mean_level)
    truth = {"k_ch": given["k_ch"].where(given["k_ch"].notna(), k_ch)}
    for stream, (name, low, high, _, typical, _) in enumerate(model.parameters):
        if name in model.free:
            unit = mean_level if name == "k_conf" else 1
            truth[name] = fill(stream, name, *(typical or (low, high)), unit)
    return pd.DataFrame(truth)


def _respond(model: Model, trials: pd.DataFrame, truth: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each block's choice and ratings. With confidence recorded, the prediction is exact."""
    data = load(trials, confidence_scale="probability")
    people, blocks = data.experiment.subjects["subject"], data.experiment.blocks
    values = truth.drop(columns="k_conf").reindex(index=people, columns=model.names)
    values = values.fillna({each.name: each.value for each in model.parameters})
    predicted = predict_experiment(model, data.experiment, data.groups, values.to_numpy())
    owner = blocks["subject"].to_numpy()
    precision = values.get("rating_precision", pd.Series(1.0, people)).to_numpy()[owner]
    beliefs = predicted[BELIEFS].to_numpy().reshape(-1, 2, 2)
    first, ratings = _draw(
        _choose_and_rate, seed, _RESPONSES, predicted["p_task1"], beliefs, precision
    )
    responded = {
        "subject": pd.Categorical(people.to_numpy()[owner], truth.index),
        "block": blocks["block"].astype(int),
        "chosen_task": np.where(first, 1, 2).astype(np.int8),
        **(dict(zip(RATINGS, ratings.T.astype(float), strict=True)) if model.rate else {}),
    }
    table = pd.DataFrame(responded)
    tasks = data.experiment.trials.groupby("block")["task"]
    if model.rate is None or not (alone := tasks.min() == tasks.max()).any():
        return table
    # A block of one task ends with a rating of that task, and with no choice.
    table["rating"] = table[RATINGS[0]].where(tasks.min() == 1, table[RATINGS[1]]).where(alone)
    table.loc[alone, list(RATINGS)] = np.nan
    table["chosen_task"] = table["chosen_task"].astype("Int8").mask(alone)
    return table.dropna(axis=1, how="all")


def _draw(function: Any, seed: int, stream: int, *columns: Any) -> Any:
    """`function(key, row)` for every row, each with a key of its own."""
    rows = (np.arange(len(columns[0]), dtype=np.uint32), *map(np.asarray, columns))
    key = jax.random.fold_in(jax.random.key(seed), stream)
    return batch.each(function, rows, key, chunk=2**14)


def _perceive(key: Array, row: tuple[Array, ...]) -> sdt.Percept:
    return sdt.perceive(jax.random.fold_in(key, row[0]), *row[1:])


def _choose_and_rate(key: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
    index, p_task1, beliefs, precision = row
    choice_seed, rating_seed = random.split(random.seed_from(jax.random.fold_in(key, index)))
    spread = responses.rating_distribution({"rating_precision": precision}, Belief(*beliefs.T))
    return random.uniform(choice_seed, ()) < p_task1, spread.draw(rating_seed)
