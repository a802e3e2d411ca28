"""A trial table, checked and put in order."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io.cells import simplify
from metajax.io.table import Table
from metajax.io.trials import Sources, read_trials
from metajax.spe import scales

RATINGS = ("rating_task1", "rating_task2")
MOST_TRIALS_IN_A_BLOCK = 100_000
REQUIRED = ("block", "task")
_RESPONSES = ("confidence", "chosen_task", "rating", *RATINGS)
OPTIONAL = ("feedback", "trial", "dot_difference", "correct", *_RESPONSES)


class Experiment(NamedTuple):
    """Subjects and blocks are in natural order, and are referred to by their position."""

    subjects: pd.DataFrame
    """subject, trials, accuracy, mean_level, and whether any trial needs each sensitivity. With
    conditions, each of a subject's has a row, and "by NAME" columns say which."""
    blocks: pd.DataFrame
    """subject (a position), block, first_row, chosen_task and the two ratings."""
    trials: pd.DataFrame
    """The answered ones, in order: block (a position), task, feedback, dot_difference, correct and
    confidence."""
    report: dict[str, Any]
    """The columns that were read, and how many trials had no response."""


def read_experiment(
    source: Sources,
    *,
    by: Sequence[str] = (),
    no_feedback: bool = False,
    as_design: bool = False,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    confidence_scale: Any = None,
    rating_scale: Any = None,
    subject_per_file: bool = False,
    ignore_case: bool | None = None,
) -> Experiment:
    """The arguments are those of `spe.load`. `as_design` leaves the responses unread."""
    roles = {simplify(x): x for x in (*REQUIRED, *OPTIONAL)}
    roles |= {simplify(name): role.strip().lower() for role, name in (columns or {}).items()}
    conditions = {name: roles.get(simplify(name), f"by {name}".lower()) for name in by}
    own = {role: name for name, role in conditions.items() if simplify(name) not in roles}
    table, notes = read_trials(
        source,
        [[*REQUIRED, *conditions.values()]],
        OPTIONAL,
        columns={**(columns or {}), **own},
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
    for role in _RESPONSES if as_design else ():
        table = table.without(role)
    subject, label = table.labels("subject"), table.labels("block")
    unit, units = _units(table, subject, label, conditions)
    pairs = unit.astype(np.int64) * len(label.categories) + label.codes
    block, pairs = pd.factorize(pairs, sort=True)
    blocks = pd.DataFrame({"subject": pairs // len(label.categories)})
    blocks["block"] = label.categories[pairs % len(label.categories)]
    blocks["first_row"] = pd.Series(block).drop_duplicates().sort_values().index
    too_long = np.bincount(block) > MOST_TRIALS_IN_A_BLOCK
    table.refuse("block", too_long[block], f"at most {MOST_TRIALS_IN_A_BLOCK:,} trials in a block")

    trials = pd.DataFrame(
        {
            "block": block.astype(np.int32),
            "task": table.one_of("task", (1, 2), required=True).astype(np.int8),
            "feedback": _feedback(table, no_feedback),
            "correct": table.one_of("correct", (0, 1), required=False).astype(np.float32),
            "confidence": scales.confidence(table, confidence_scale, subject.codes),
        },
        copy=False,
    )
    choices = table.one_of("chosen_task", (1, 2), required=False)
    blocks["chosen_task"] = _one_for_each_block(table, "chosen_task", choices, block)
    played = np.column_stack([np.bincount(block, trials["task"] == x) > 0 for x in (1, 2)])
    if played.all():  # a column of that name is then something else, such as a trial's confidence
        table = table.without("rating")
    blocks[list(RATINGS)] = _ratings(table, rating_scale, block, played, notes)

    answered = _answered(trials)
    perceived = ~trials["feedback"] & trials["confidence"].isna()
    trials["needs_k_conf"] = perceived
    trials["needs_k_ch"] = perceived | (trials["feedback"] & trials["correct"].isna())
    trials["dot_difference"] = _dot_differences(table, answered & trials["needs_k_ch"].to_numpy())
    order = _order(table, block, trials["task"].to_numpy())
    trials = trials.take(order[answered[order]]).reset_index(drop=True)
    subjects = _subjects(trials, blocks, len(units)).join(units)
    subjects["trials_without_response"] = np.bincount(unit, ~answered).astype(int)
    report = {**table.roles(), "trials_without_response": int((~answered).sum()), "warnings": notes}
    return Experiment(subjects, blocks, trials, report)


def _units(
    table: Table, subject: pd.Categorical, block: pd.Categorical, conditions: Mapping[str, str]
) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's subject and condition as a position, and their names."""
    if not conditions:
        return subject.codes, pd.DataFrame({"subject": subject.categories})
    keys = pd.DataFrame({f"by {name}": table.labels(role) for name, role in conditions.items()})
    grouped = keys.groupby([pd.Series(subject, name="subject"), *keys], observed=True)
    unit = pd.Series(grouped.ngroup().to_numpy())
    # Block numbers may start again in each condition, but then a condition's rows lie together.
    place = pd.Series(subject.codes.astype(np.int64) * len(block.categories) + block.codes)
    for name, role in conditions.items():
        codes = keys[f"by {name}"].cat.codes
        changes = (codes != codes.shift()) & (place == place.shift())
        table.refuse(role, changes, "one value for a whole block, as a formula's column")
    return unit.to_numpy(), grouped.size().index.to_frame(index=False).astype(str)


def _feedback(table: Table, no_feedback: bool) -> np.ndarray:
    if "feedback" not in table:
        if not no_feedback:
            raise ValueError(
                f"{table.name} has no column 'feedback'. Name another with --column feedback=NAME "
                "or, if no trial had feedback, add --no-feedback"
            )
        return np.zeros(len(table), bool)
    given = table.one_of("feedback", (0, 1), required=not no_feedback) == 1
    table.refuse("feedback", given & no_feedback, "0, as --no-feedback says")
    return given


def _ratings(
    table: Table, scale: Any, block: np.ndarray, played: np.ndarray, notes: list[str]
) -> np.ndarray:
    """`[block, task]`. A block with one task and one rating has rated that task."""
    lone, *each = (
        _one_for_each_block(table, role, scales.rating(table, role, scale), block)
        for role in ("rating", *RATINGS)
    )
    ratings = np.column_stack(each)
    rated, both = ~np.isnan(ratings), played.all(axis=1)
    if "rating" in table:
        for wrong, expected in (
            (both, f"a block of one task. For two, use the columns {' and '.join(RATINGS)}"),
            (rated.any(axis=1), f"either this column or {' and '.join(RATINGS)} in a block"),
        ):
            table.refuse(
                "rating", (wrong & ~np.isnan(lone))[block] & ~table.blank("rating"), expected
            )
        return np.where(played & ~np.isnan(lone[:, None]), lone[:, None], ratings)
    one_column = not rated.any(axis=0).all() or np.array_equal(each[0], each[1], equal_nan=True)
    if one_column and (rated & ~played).any() and not (rated.any(axis=1) & both).any():
        notes.append("each block has one task and one rating, which is taken to be of that task")
        return np.where(played, np.fmax(*ratings.T)[:, None], np.nan)
    return ratings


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


def _subjects(trials: pd.DataFrame, blocks: pd.DataFrame, count: int) -> pd.DataFrame:
    owner = blocks["subject"].to_numpy()[trials["block"].to_numpy()]

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(owner, np.nan_to_num(values), count)

    correct, level = (trials[name].to_numpy() for name in ("correct", "dot_difference"))
    mean_level = total(level) / np.maximum(total(~np.isnan(level)), 1)
    subjects = {
        "trials": np.bincount(owner, minlength=count),
        "scored": total(~np.isnan(correct)),
        "correct": total(correct),
        "mean_level": np.where(mean_level > 0, mean_level, 1.0),
        **{name: total(trials[name].to_numpy()) > 0 for name in ("needs_k_ch", "needs_k_conf")},
    }
    return pd.DataFrame(subjects)
