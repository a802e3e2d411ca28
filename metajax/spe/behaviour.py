"""Accuracy, confidence and task choice by condition and duration, beside the model's."""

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
    own = tasks["condition"]
    against = tasks["against"] = own.reshape(-1, 2)[:, ::-1].ravel()
    # Each block counts once, as a choice of the condition that is listed first.
    first = (own < against) | ((own == against) & (np.arange(len(own)) % 2 == 0))
    return (
        _over_subjects(tasks, ~np.isnan(own), ["condition"], _MEASURES),
        _over_subjects(tasks, first, ["condition", "against"], ["chosen"]),
    )


def _tasks(experiment: Experiment, predicted: pd.DataFrame) -> dict[str, np.ndarray]:
    """Two values for each block."""
    subjects, blocks, trials, _ = experiment
    block, subject = trials["block"].to_numpy(), blocks["subject"].to_numpy().repeat(2)
    task = 2 * block + trials["task"].to_numpy() - 1
    level, feedback, accuracy, confidence = (
        _means(task, trials[name].to_numpy(float), len(subject))
        for name in ("dot_difference", "feedback", "correct", "confidence")
    )
    duration = _binned(np.bincount(block, minlength=len(blocks))).repeat(2)
    tasks = {"subject": subject, "duration": duration, "accuracy": accuracy}
    tasks["confidence"] = confidence

    offered = ~np.isnan(feedback).reshape(-1, 2).any(axis=1) | blocks["chosen_task"].notna()
    modelled = predicted["p_task1"].where(offered)
    firsts = {"chosen": 2 - blocks["chosen_task"], "model_chosen": modelled}
    for name, first in firsts.items():
        tasks[name] = np.column_stack([first.to_numpy(), 1 - first.to_numpy()]).ravel()
    for name, parameter in {"accuracy": "k_ch", "confidence": "k_conf"}.items():
        values = np.column_stack([predicted[f"model_{name}{task}"] for task in (1, 2)]).ravel()
        known = subjects[parameter].notna().to_numpy()[subject] & ~np.isnan(level)
        tasks[f"model_{name}"] = np.where(known, values, np.nan)

    # Harder and easier are relative to the subject, whose levels may follow a staircase.
    starts = np.searchsorted(subject, np.arange(len(subjects)))
    low, high = (extreme.reduceat(level, starts)[subject] for extreme in (np.fmin, np.fmax))
    varied = (high - low > _LEAST_CONTRAST * high) & ~np.isnan(level)
    condition = 2 * np.where(varied, level < (low + high) / 2, 2) + (feedback < 0.5)
    return tasks | {"condition": np.where(np.isnan(feedback), np.nan, condition)}


def _binned(durations: np.ndarray) -> np.ndarray:
    """Many durations become a few quantiles, each at its median."""
    if len(np.unique(durations)) <= _MOST_DURATIONS:
        return durations.astype(float)
    bins = pd.qcut(durations, _MOST_DURATIONS // 2 + 1, labels=False, duplicates="drop")
    return pd.Series(durations).groupby(np.nan_to_num(bins)).transform("median").to_numpy()


def _over_subjects(
    tasks: dict[str, np.ndarray], kept: np.ndarray, keys: list[str], measures: list[str]
) -> pd.DataFrame:
    """The mean of subjects' means, with its standard error for what was observed."""
    duration, durations = pd.factorize(tasks["duration"][kept], sort=True)
    shape, span = (*[len(CONDITIONS)] * len(keys), len(durations) + 1), tasks["subject"][-1] + 1
    # Each task counts at its own duration, and again at place 0, which is all of them.
    index = [np.tile(tasks[key][kept].astype(int), 2) for key in keys]
    cell = np.ravel_multi_index([*index, np.r_[duration + 1, 0 * duration]], shape)
    member, members = pd.factorize(cell * span + np.tile(tasks["subject"][kept], 2))
    row, cells = pd.factorize(members // span, sort=True)

    *conditions, place = np.unravel_index(cells, shape)
    table = {key: np.array(CONDITIONS)[x] for key, x in zip(keys, conditions, strict=True)}
    table["duration"], errors = np.r_[np.nan, durations][place], {}
    for name in (prefix + measure for measure in measures for prefix in ("", "model_")):
        own = _means(member, np.tile(tasks[name][kept], 2), len(members))
        table[name] = _means(row, own, len(cells))
        if name in measures:
            variance = _means(row, (own - table[name][row]) ** 2, len(cells))
            count = np.bincount(row, ~np.isnan(own))
            errors[f"{name}_se"] = np.sqrt(variance / np.where(count > 1, count - 1, np.nan))
    return pd.DataFrame({**table, **errors, "subjects": np.bincount(row)})


def _means(group: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    """Without the NaNs, as `groupby` has it, whose overhead would be most of a small fit."""
    known = ~np.isnan(values)
    totals, counts = (np.bincount(group, x, groups) for x in (np.where(known, values, 0), known))
    return totals / np.where(counts > 0, counts, np.nan)
