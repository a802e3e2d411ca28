"""Accuracy, confidence and task choice by condition and duration, beside the model's."""

from typing import Any

import numpy as np
import pandas as pd

from metajax.spe.experiment import Experiment

CONDITIONS = [
    "easy, feedback",
    "easy, no feedback",
    "hard, feedback",
    "hard, no feedback",
    "feedback",
    "no feedback",
]
_MOST_DURATIONS = 8
_LEAST_CONTRAST = 0.2
_MEASURES = ["accuracy", "confidence", "chosen"]


def summarise(experiment: Experiment, predicted: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """By condition, and by pairing of conditions. A duration that is NaN stands for all of them."""
    tasks = _tasks(experiment, predicted)
    measures = [name for measure in _MEASURES for name in (measure, f"model_{measure}")]
    conditions = _over_subjects(tasks, ["condition"], measures)

    # Each block counts once, as a choice of the condition that is listed first.
    tasks["against"] = tasks["condition"].to_numpy().reshape(-1, 2)[:, ::-1].ravel()
    same = tasks["condition"] == tasks["against"]
    first = (tasks["condition"] < tasks["against"]) | (same & (tasks.index % 2 == 0))
    pairings = _over_subjects(tasks[first], ["condition", "against"], ["chosen", "model_chosen"])
    for table, key in [(conditions, "condition"), (pairings, "condition"), (pairings, "against")]:
        table[key] = np.array(CONDITIONS)[table[key].to_numpy(int)]
    return conditions, pairings


def _tasks(experiment: Experiment, predicted: pd.DataFrame) -> pd.DataFrame:
    """Two rows for each block."""
    subjects, blocks, trials, _ = experiment
    each = trials.groupby(2 * trials["block"] + trials["task"] - 1)
    means = each[["dot_difference", "feedback", "correct", "confidence"]].mean()
    tasks = means.rename(columns={"correct": "accuracy"}).reindex(range(2 * len(blocks)))
    tasks["subject"] = subject = blocks["subject"].to_numpy().repeat(2)
    tasks["duration"] = _binned(np.bincount(trials["block"], minlength=len(blocks))).repeat(2)

    chose_first = (2 - blocks["chosen_task"]).to_numpy()
    for name, first in {
        "chosen": chose_first,
        "model_chosen": predicted["p_task1"].to_numpy(),
    }.items():
        tasks[name] = np.column_stack([first, 1 - first]).ravel()
    for name, known in {"accuracy": "k_ch", "confidence": "k_conf"}.items():
        values = predicted[[f"model_{name}1", f"model_{name}2"]].to_numpy().ravel()
        tasks[f"model_{name}"] = np.where(
            subjects[known].notna().to_numpy()[subject] & tasks["dot_difference"].notna(),
            values,
            np.nan,
        )

    # Harder and easier are relative to the subject, whose levels may follow a staircase.
    level = tasks["dot_difference"].groupby(subject)
    low, high = level.transform("min"), level.transform("max")
    varied = (high - low > _LEAST_CONTRAST * high) & tasks["dot_difference"].notna()
    difficulty = np.where(varied, tasks["dot_difference"] < (low + high) / 2, 2)
    condition = 2 * difficulty + (tasks["feedback"] < 0.5)
    return tasks.assign(condition=condition.where(tasks["feedback"].notna()))


def _binned(durations: np.ndarray) -> np.ndarray:
    """Many durations become a few quantiles, each at its median."""
    if len(np.unique(durations)) <= _MOST_DURATIONS:
        return durations.astype(float)
    bins = pd.qcut(durations, _MOST_DURATIONS // 2 + 1, labels=False, duplicates="drop")
    return pd.Series(durations).groupby(np.nan_to_num(bins)).transform("median").to_numpy()


def _over_subjects(tasks: pd.DataFrame, keys: list[str], measures: list[str]) -> pd.DataFrame:
    """The mean of subjects' means, with its standard error for what was observed."""

    def by(keys: list[str]) -> pd.DataFrame:
        each: Any = tasks.groupby([*keys, "subject"])[measures].mean().groupby(keys)
        errors = each[measures[::2]].sem().add_suffix("_se")
        return each.mean().join(errors).assign(subjects=each.size()).reset_index()

    table = pd.concat([by([*keys, "duration"]), by(keys)])
    return table.sort_values([*keys, "duration"], na_position="first").reset_index(drop=True)
