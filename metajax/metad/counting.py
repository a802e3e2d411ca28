"""From a table of trials, or of counts, to an array of counts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import ArrayLike

from metajax.io.cells import simplify
from metajax.io.reader import ALIASES, Where
from metajax.io.table import Table
from metajax.io.trials import Sources, read_trials
from metajax.metad import coding, direction, ratings, screens
from metajax.metad.difficulty import ROLE, levels_of, pooled_conditions

MOST_TABLES = 2_000_000
_MOST_CONDITIONS = 12
_MOST_WORDS_NAMED = 5
_CHOICE = ("stimulus", "response")
# Among them metadpy's names, and those that PsychoPy's Builder gives by default.
_ALIASES = {
    **ALIASES,
    "stimulus": ("stimuli", "corr_ans", "correct_answer", "correct_response"),
    "response": ("responses", "key_resp.keys"),
    "rating": ("confidence.response", "confidence.keys", "conf.response", "slider.response"),
}


class Counted(NamedTuple):
    tables: pd.DataFrame
    """A row for each subject and condition, with its mean confidence and delta_conf."""
    keys: list[str]
    """The columns that name a table."""
    counts: np.ndarray
    """`[table, stimulus, response, rating]`, unpadded, with the least confident rating first."""
    report: dict[str, Any]
    bins: pd.DataFrame | None
    by_level: np.ndarray
    """The counts as `[table, level, stimulus, response, rating]`. A table may lack some levels."""
    difficulties: list[str]
    """The names of those levels, in sorted order. Without a difficulty there is one, named ""."""
    reversed: np.ndarray
    """The tables of subjects who are clearly surer of their errors than of their right answers."""


def load(
    source: Sources,
    *,
    by: str | Sequence[str] = (),
    difficulty: str | None = None,
    pair: Mapping[Any, Any] | None = None,
    levels: Sequence[Any] | None = None,
    reverse_scale: bool | None = None,
    bins: int | None = None,
    edges: Sequence[float] | None = None,
    missing: Sequence[Any] = (),
    keep_practice: bool = False,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
    rating_rows: Where | None = None,
    subject_per_file: bool = False,
    ignore_case: bool | None = None,
) -> Counted:
    """Count each subject's trials.

    Args:
        source: trials or counts: a file, a DataFrame, or a folder or list of subjects' files.
        by: columns whose conditions are counted apart.
        difficulty: the column of its levels, or "none" to pool them. By default it is a signed
            stimulus, or else a column with a usual name, such as contrast, that `by` does not name.
        pair: {stimulus: its right response}, where the table cannot say.
        levels: the ratings, from least to most confident.
        reverse_scale: True if a low number means sure. False keeps a scale that looks reversed.
        bins: cut each subject's confidence into this many quantiles.
        edges: cut confidence at these values; one at an edge goes below it.
        missing: more values that mean no answer.
        keep_practice: keep the rows that a Training column marks.
        columns: your own name for any role.
        where: keeps the rows in which a column has a value, or one of a list of values.
        rating_rows: where a rating has a row of its own, the column and value that mark it.
        subject_per_file: each file is one subject, named after it, whatever its columns say.
        ignore_case: whether subjects such as Ann and ANN are the same.
    """
    by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    missing = [missing] if np.isscalar(missing) else list(missing)
    if taken := {simplify(name) for name in by} & {
        "subject",
        *_CHOICE,
        "confidence",
        "rating",
        "count",
    }:
        raise ValueError(f"--by takes a column of conditions, not {taken.pop()!r}")
    conditions = {f"by {name}".lower(): name for name in by}
    pool = difficulty is not None and difficulty.lower() == "none"
    graded = {ROLE: difficulty} if difficulty is not None and not pool else {}
    layouts = [[*_CHOICE, "confidence"], [*_CHOICE, "rating"]]
    marks = {f"rating {name}".lower(): name for name in rating_rows or {}}
    table, notes = read_trials(
        source,
        [[*each, *marks] for each in (*layouts, _CHOICE if marks else [*_CHOICE, "trial_type"])],
        ["count", "correct", "training", *conditions, *graded],
        columns={**(columns or {}), **conditions, **graded},
        where=where,
        aliases={**_ALIASES, **{role: [name] for role, name in marks.items()}},
        subject_per_file=subject_per_file,
        ignore_case=ignore_case,
    )
    preferred = ("rating", "confidence") if "count" in table else ("confidence", "rating")
    rated_in, rows = next((role for role in preferred if role in table), None), len(table)
    table, left_out = screens.joined(table, rated_in, rating_rows or {})
    role = rated_in or "confidence"
    if joined := left_out.pop("joined", 0):
        notes.append(f"{joined:,} ratings in rows of their own were joined to the choice before")
    table = table.without("trial_type")
    practice = np.zeros(len(table), bool) if keep_practice else coding.practice(table)
    left_out["practice"] = int(practice.sum())
    table = table.select(~practice)
    if not len(table):
        raise ValueError(f"every row of {table.name} is marked as practice: add --keep-practice")

    confidence, listed = ratings.confidence_of(table, role, levels, missing)
    keys = {"subject": table.labels("subject")}
    keys |= {name: table.labels(role, required=False) for role, name in conditions.items()}
    named = pd.DataFrame(keys)
    placed = named.notna().all(axis=1).to_numpy()
    stimulus, response, strength, pairing, paired_by = coding.sides(
        table, pair, missing, placed & ~np.isnan(confidence), named[by]
    )
    absent = {
        "no condition": ~placed,
        "no stimulus": stimulus < 0,
        "no response": response < 0,
        "no confidence": np.isnan(confidence),
        "a strength of zero": strength == 0,
    }
    usable = np.ones(len(table), bool)
    words = {}
    for (reason, lacking), own in zip(absent.items(), (None, *_CHOICE, role, None), strict=True):
        if own and (usable & lacking).any():
            texts = pd.Series(table.select(usable & lacking).labels(own, required=False))
            words[reason] = texts.value_counts().head(_MOST_WORDS_NAMED).to_dict()
        left_out[reason], usable = int((usable & lacking).sum()), usable & ~lacking
    if not usable.any():
        raise ValueError(f"no row of {table.name} has a stimulus, a response and a confidence")

    grouped = named.groupby(list(keys), observed=True)
    tables = grouped.size().index.to_frame(index=False).astype(str)
    if len(tables) > MOST_TABLES:
        raise ValueError(
            f"{len(tables):,} subjects and conditions is over the limit of {MOST_TABLES:,}"
        )
    index, weight = grouped.ngroup().to_numpy()[usable].astype(int), _weights(table, role)[usable]
    stimulus, response, strength, confidence = (
        x[usable] for x in (stimulus, response, strength, confidence)
    )
    table, right = table.select(usable), stimulus == response
    direction.refuse_two_sided(table.name, confidence, response, weight)
    if listed is None and edges is None:
        ratings.refuse_strays(table, role, confidence, typos=bins is None and "count" not in table)
    if "count" in table and listed is None and len(np.unique(confidence)) <= ratings.MOST_RATINGS:
        listed = np.unique(confidence)  # counts come in the bins that their owner chose

    trials = {"subject": keys["subject"][usable], "confidence": confidence, "count": weight}
    rated = ratings.to_ratings(pd.DataFrame(trials), listed, bins, edges)
    if reverse_scale:
        rated, confidence = ratings.turned_round(rated, confidence)
    signed = None if np.isnan(strength).all() else strength
    graded_by = levels_of(table, signed, index, stimulus, right, weight, search=not pool, taken=by)
    counts = np.zeros((len(tables), len(graded_by.names), 2, 2, rated.levels))
    np.add.at(counts, (index, graded_by.level, stimulus, response, rated.rating), weight)
    backwards = np.zeros(len(tables), bool)
    if reverse_scale is not False:
        backwards = direction.reversed_tables(table.name, tables, counts)

    def mean_confidence(kept: np.ndarray | bool) -> "pd.Series[float]":
        sums = (np.bincount(index, kept * weight * x, len(tables)) for x in (confidence, 1))
        return pd.Series(next(sums)) / pd.Series(next(sums))

    tables["mean_confidence"] = mean_confidence(True)
    tables["delta_conf"] = mean_confidence(right) - mean_confidence(~right)
    strata, roles = index * len(graded_by.names) + graded_by.level, table.roles()
    roles["ignored_columns"] = [x for x in roles["ignored_columns"] if x != graded_by.column]
    report = {
        **roles,
        "rows": rows,
        "rows_left_out": {reason: count for reason, count in left_out.items() if count},
        "values_left_out": {reason: found for reason, found in words.items() if found},
        "warnings": notes,
        "difficulty": graded_by.column
        and {"column": graded_by.column, "rule": graded_by.rule, "levels": graded_by.names},
        "pooled_conditions": pooled_conditions(
            table, strata, right, weight, [*by, graded_by.column or ""]
        ),
        "pairing": pairing,
        "paired_by": paired_by,
        "ratings": {"count": rated.levels, **rated.report},
    }
    return Counted(
        tables,
        list(keys),
        counts.sum(axis=1),
        report,
        rated.bins,
        counts,
        graded_by.names,
        backwards,
    )


def from_vectors(nr_s1: ArrayLike, nr_s2: ArrayLike) -> pd.DataFrame:
    """HMeta-d's and metadpy's nR_S1 and nR_S2, for one subject or a row for each, as a table.

    Each runs from the most confident "S1" response to the most confident "S2" response.
    """
    first, second = np.atleast_2d(nr_s1), np.atleast_2d(nr_s2)
    if first.shape != second.shape or first.ndim != 2 or first.shape[1] % 2 or first.shape[1] < 4:
        raise ValueError("nR_S1 and nR_S2 must have the same even length, of at least 4")
    counts = np.stack([first, second], axis=1).reshape(len(first), 2, 2, -1)
    counts[:, :, 0] = counts[:, :, 0, ::-1].copy()
    subject, stimulus, response, rating = np.indices(counts.shape).reshape(4, -1)
    columns = {
        "subject": subject + 1,
        "stimulus": stimulus,
        "response": response,
        "rating": rating + 1,
    }
    return pd.DataFrame({**columns, "count": counts.ravel()})


def _weights(table: Table, role: str) -> np.ndarray:
    """In a table of trials, `count` might be anything, such as a number of dots."""
    if "count" not in table:
        return np.ones(len(table))
    if role != "rating":
        raise ValueError(
            f"{table.name} has both `confidence` and `count`: if it holds counts, give --column "
            "rating=confidence; if it holds trials, rename `count`"
        )
    named: list[Any] = [x for role, x in table.columns.items() if role != "count"]
    conditions = table.others.loc[:, (table.others.nunique() <= _MOST_CONDITIONS).to_numpy()]
    repeated = pd.concat([*named, conditions], axis=1, ignore_index=True).duplicated().to_numpy()
    advice = "If the rows are trials, rename this column"
    table.refuse("count", repeated & (repeated.mean() > 0.2), "one count for each cell", advice)
    count = table.numbers("count")
    table.refuse("count", ~((count >= 0) & (count == np.round(count))), "an unpadded, whole count")
    return count
