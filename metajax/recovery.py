"""Simulated experiments and their fits, run through the batch driver and scored."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax import batch
from metajax.checks import check_count, check_seed

_VALUES = ("true", "estimate", "low", "high")


class Experiment(NamedTuple):
    """What one simulated experiment gave."""

    pairs: Sequence[tuple[str, str, pd.DataFrame, pd.DataFrame]]
    """(method, parameter, true subjects, fitted subjects)."""
    winner: int = 0
    """The index of the model that fitted best."""


def run(
    experiment: Callable[[int, int], Experiment],
    cases: Sequence[Mapping[str, Any]],
    repeats: int,
    seed: int,
    checkpoint: str | os.PathLike[str] | None,
    settings: Mapping[str, Any],
    progress: Callable[[int], None] | None,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Repeat `experiment(case, seed)`. Returns the scores, every estimate, and every winner."""
    repeats = check_count("experiments", repeats, most=10**5)
    seeds = np.random.SeedSequence(check_seed(seed)).generate_state(repeats).tolist()
    like = {
        "id": np.zeros(0, int),
        "method": np.zeros(0, str),
        "parameter": np.zeros(0, str),
        "subject": np.zeros(0, str),
    }
    like |= {name: np.zeros(0) for name in _VALUES}

    def work(ids: range) -> Iterator[Any]:
        for index in ids:
            pairs, winner = experiment(index // repeats, seeds[index % repeats])
            rows = [like, *(_rows(index, *pair) for pair in pairs)]
            stacked = {name: np.concatenate([each[name] for each in rows]) for name in like}
            yield batch.Rows({"estimates": stacked, "winner": np.array([winner])})

    saved = None if checkpoint is None else batch.Checkpoint(checkpoint, settings)
    template = batch.Rows({"estimates": like, "winner": 0})
    (found,) = batch.drive(
        work, template, len(cases) * repeats, 1, checkpoint=saved, progress=progress
    )
    labels = pd.DataFrame(cases).merge(pd.Series(range(1, repeats + 1), name="experiment"), "cross")
    estimates = labels.merge(
        pd.DataFrame(found["estimates"])[list(like)], left_index=True, right_on="id"
    ).drop(columns="id")
    keys = [*cases[0], "method", "parameter"]
    scores = [
        dict(zip(keys, key, strict=True)) | _score(each)
        for key, each in estimates.groupby(keys, sort=False)
    ]
    return pd.DataFrame(scores), estimates, labels.assign(winner=found["winner"])


def _rows(index: int, method: str, name: str, truth: pd.DataFrame, fitted: pd.DataFrame) -> Any:
    found = (fitted[name + end] for end in ("", "_low", "_high"))
    labels = {"id": index, "method": method, "parameter": name}
    return {
        **{key: np.full(len(truth), value) for key, value in labels.items()},
        "subject": np.array(truth["subject"].tolist(), str),
        **{key: x.to_numpy(float) for key, x in zip(_VALUES, (truth[name], *found), strict=True)},
    }


def _score(estimates: pd.DataFrame) -> dict[str, float]:
    true, found = estimates["true"], estimates["estimate"]
    varied = min(true[found.notna()].nunique(), found.nunique()) > 1
    bounded = estimates.dropna(subset=["low", "high"])
    return {
        "correlation": true.corr(found) if varied else np.nan,
        "rmse": ((found - true) ** 2).mean() ** 0.5,
        "bias": (found - true).mean(),
        "coverage": bounded["true"].between(bounded["low"], bounded["high"]).mean(),
        "undefined": found.isna().mean(),
    }
