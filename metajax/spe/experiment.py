"""A trial table, checked and put in order."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io.table import Table
from metajax.io.trials import Sources, read_trials
from metajax.spe import scales

RATINGS = ("rating_task1", "rating_task2")
MOST_TRIALS_IN_A_BLOCK = 100_000
REQUIRED = ("block", "task", "feedback")
OPTIONAL = ("trial", "dot_difference", "correct", "confidence", "chosen_task", *RATINGS)


class Experiment(NamedTuple):
    """Subjects and blocks are in natural order, and are referred to by their position."""

    subjects: pd.DataFrame
    """subject, trials, accuracy, mean_level, and whether any trial needs each sensitivity."""
    blocks: pd.DataFrame
    """subject (a position), block, chosen_task and the two ratings."""
    trials: pd.DataFrame
    """The answered ones, in order: block (a position), task, feedback, dot_difference, correct and
    confidence."""
    report: dict[str, Any]
    """The columns that were read, and how many trials had no response."""


def read_experiment(
    source: Sources,
    *,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    confidence_scale: Any = None,
    rating_scale: Any = None,
    subject_per_file: bool = False,
    ignore_case: bool | None = None,
) -> Experiment:
    table, notes = read_trials(
        source,
        [REQUIRED],
        OPTIONAL,
        columns=columns,
        where=where,
        subject_per_file=subject_per_file,
        ignore_case=ignore_case,
    )
    if table.blank("block").any():
        # PsychoPy and jsPsych also write a row for each screen of instructions.
        empty = np.all([table.blank(x) for x in (*REQUIRED, *OPTIONAL) if x in table], axis=0)
        if empty.any() and not empty.all():
            table = table.select(~empty)
            notes.append(f"left out rows that name a subject and no trial: {empty.sum():,}")
    subject, label = table.labels("subject"), table.labels("block")
    pairs = subject.codes.astype(np.int64) * len(label.categories) + label.codes
    block, pairs = pd.factorize(pairs, sort=True)
    blocks = pd.DataFrame({"subject": pairs // len(label.categories)})
    blocks["block"] = label.categories[pairs % len(label.categories)]
    too_long = np.bincount(block) > MOST_TRIALS_IN_A_BLOCK
    table.refuse("block", too_long[block], f"at most {MOST_TRIALS_IN_A_BLOCK:,} trials in a block")

    trials = pd.DataFrame(
        {
            "block": block.astype(np.int32),
            "task": table.one_of("task", (1, 2), required=True).astype(np.int8),
            "feedback": table.one_of("feedback", (0, 1), required=True).astype(bool),
            "correct": table.one_of("correct", (0, 1), required=False).astype(np.float32),
            "confidence": scales.confidence(table, confidence_scale, subject.codes),
        },
        copy=False,
    )
    choices = table.one_of("chosen_task", (1, 2), required=False)
    blocks["chosen_task"] = _one_for_each_block(table, "chosen_task", choices, block)
    for role in RATINGS:
        blocks[role] = _one_for_each_block(
            table, role, scales.rating(table, role, rating_scale), block
        )

    answered = _answered(trials)
    perceived = ~trials["feedback"] & trials["confidence"].isna()
    trials["needs_k_conf"] = perceived
    trials["needs_k_ch"] = perceived | (trials["feedback"] & trials["correct"].isna())
    trials["dot_difference"] = _dot_differences(table, answered & trials["needs_k_ch"].to_numpy())
    order = _order(table, block, trials["task"].to_numpy())
    trials = trials.take(order[answered[order]]).reset_index(drop=True)
    subjects = _subjects(trials, blocks, subject.categories)
    subjects["trials_without_response"] = np.bincount(subject.codes, ~answered).astype(int)
    report = {**table.roles(), "trials_without_response": int((~answered).sum()), "warnings": notes}
    return Experiment(subjects, blocks, trials, report)


def _one_for_each_block(table: Table, role: str, values: np.ndarray, block: np.ndarray) -> Any:
    """A value that is given on one of a block's rows, or repeated on several."""
    first = pd.Series(values).groupby(block).first().to_numpy()
    conflicting = ~np.isnan(values) & (values != first[block])
    if conflicting.any():
        earlier = np.argmax((block == block[conflicting.argmax()]) & ~np.isnan(values))
        table.refuse(
            role, conflicting, f"the value of row {table.rows[int(earlier)]}, in the same block"
        )
    return first


def _answered(trials: pd.DataFrame) -> np.ndarray:
    """A trial with nothing recorded had no response, if others like it in its block have."""
    recorded = trials["correct"].notna() | (trials["confidence"].notna() & ~trials["feedback"])
    kind = (4 * trials["block"] + 2 * (trials["task"] - 1) + trials["feedback"]).to_numpy()
    return recorded.to_numpy() | (np.bincount(kind, weights=recorded) == 0)[kind]


def _dot_differences(table: Table, needed: np.ndarray) -> np.ndarray:
    if "dot_difference" not in table:
        return np.ones(len(table))
    values = table.numbers("dot_difference")
    wrong = (values < 0) | (needed & np.isnan(values))
    table.refuse("dot_difference", wrong, "the strength of the stimulus, 0 or more")
    return values


def _order(table: Table, block: np.ndarray, task: np.ndarray) -> np.ndarray:
    """Trials are numbered through a block or, if most blocks repeat numbers, through each task."""
    if "trial" not in table:
        return np.argsort(block, kind="stable")
    trial = table.numbers("trial")
    table.refuse("trial", np.isnan(trial), "a number")
    order = np.lexsort((task, trial, block))
    repeats = (np.diff(block[order]) == 0) & (np.diff(trial[order]) == 0)
    if repeats.sum() > len(table) / 4:
        repeats &= np.diff(task[order]) == 0
    if repeats.any():
        first, second = sorted(order[repeats.argmax() :][:2])
        advice = f"Row {table.rows[first]} is that trial of the same block"
        table.refuse("trial", np.arange(len(table)) == second, "each trial once", advice)
    return order


def _subjects(trials: pd.DataFrame, blocks: pd.DataFrame, labels: "pd.Index[str]") -> pd.DataFrame:
    owner = blocks["subject"].to_numpy()[trials["block"].to_numpy()]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, np.nan_to_num(values), len(labels))

    correct, level = (trials[name].to_numpy() for name in ("correct", "dot_difference"))
    mean_level = total(level) / np.maximum(total(~np.isnan(level)), 1)
    subjects = {
        "trials": np.bincount(owner, minlength=len(labels)),
        "scored": total(~np.isnan(correct)),
        "correct": total(correct),
        "mean_level": np.where(mean_level > 0, mean_level, 1.0),
        **{name: total(trials[name].to_numpy()) > 0 for name in ("needs_k_ch", "needs_k_conf")},
    }
    return pd.DataFrame({**subjects, "subject": labels})
