"""From a table of trials, or of counts, to an array of counts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import ArrayLike

from metajax.io.cells import MISSING, natural_order, simplify
from metajax.io.reader import Source, read_table
from metajax.io.table import Table
from metajax.metad import coding, ratings

MOST_TABLES = 2_000_000
_MOST_CONDITIONS = 12
_CHOICE = ("subject", "stimulus", "response")


class Counted(NamedTuple):
    tables: pd.DataFrame
    """A row for each subject and condition, with its mean confidence and delta_conf."""
    keys: list[str]
    """The columns that name a table."""
    counts: np.ndarray
    """`[table, stimulus, response, rating]`, unpadded, with the least confident rating first."""
    report: dict[str, Any]
    bins: pd.DataFrame | None


def load(
    source: Source,
    *,
    by: str | Sequence[str] = (),
    pair: Mapping[Any, Any] | None = None,
    levels: Sequence[Any] | None = None,
    bins: int | None = None,
    edges: Sequence[float] | None = None,
    missing: Sequence[Any] = (),
    keep_practice: bool = False,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
) -> Counted:
    """Count each subject's trials.

    Args:
        source: trials, or counts, in a file or a DataFrame.
        by: columns whose conditions are counted apart.
        pair: {stimulus: its right response}, where the table cannot say.
        levels: the ratings, from least to most confident.
        bins: cut each subject's confidence into this many quantiles.
        edges: cut confidence at these values; one at an edge goes below it.
        missing: more values that mean no answer.
        keep_practice: keep the rows that a Training column marks.
        columns: your own name for any role.
        where: keeps the rows in which a column has a value, or one of a list of values.
    """
    by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    missing = [missing] if np.isscalar(missing) else list(missing)
    if taken := {simplify(name) for name in by} & {*_CHOICE, "confidence", "rating", "count"}:
        raise ValueError(f"--by takes a column of conditions, not {taken.pop()!r}")
    conditions = {f"by {name}".lower(): name for name in by}
    layouts = [[*_CHOICE, "confidence"], [*_CHOICE, "rating"]]
    optional = ["count", "correct", "training", *conditions]
    table = read_table(
        source, layouts, optional, columns={**(columns or {}), **conditions}, where=where
    )
    practice = np.zeros(len(table), bool) if keep_practice else coding.practice(table)
    left_out, rows = {"practice": int(practice.sum())}, len(table)
    table = table.select(~practice)
    if not len(table):
        raise ValueError(f"every row of {table.name} is marked as practice: add --keep-practice")

    stimulus, response, pairing = coding.sides(table, pair, missing)
    role = (
        "rating"
        if "rating" in table and ("count" in table or "confidence" not in table)
        else "confidence"
    )
    confidence, listed = ratings.confidence_of(table, role, levels, missing)
    keys = {"subject": table.labels("subject")}
    keys |= {name: table.labels(role, required=False) for role, name in conditions.items()}
    absent = {
        "no condition": np.any([labels.isna() for labels in keys.values()], axis=0),
        "no stimulus": stimulus < 0,
        "no response": response < 0,
        "no confidence": np.isnan(confidence),
    }
    usable = np.ones(len(table), bool)
    for reason, lacking in absent.items():
        left_out[reason], usable = int((usable & lacking).sum()), usable & ~lacking
    if not usable.any():
        raise ValueError(f"no row of {table.name} has a stimulus, a response and a confidence")

    _refuse_two_sided(table, confidence[usable], response[usable])
    if (
        role == "rating"
        and "count" in table
        and listed is None
        and len(np.unique(confidence[usable])) <= ratings.MOST_RATINGS
    ):
        listed = np.unique(confidence[usable])  # counts come in the bins that their owner chose

    grouped = pd.DataFrame(keys).groupby(list(keys), observed=True)
    tables = grouped.size().index.to_frame(index=False).astype(str)
    if len(tables) > MOST_TABLES:
        raise ValueError(
            f"{len(tables):,} subjects and conditions is over the limit of {MOST_TABLES:,}"
        )
    index = grouped.ngroup().to_numpy()[usable].astype(int)
    weight = _weights(table, role)[usable]
    trials = pd.DataFrame(
        {"subject": keys["subject"][usable], "confidence": confidence[usable], "count": weight}
    )
    rated = ratings.to_ratings(trials, listed, bins, edges)
    counts = np.zeros((len(tables), 2, 2, rated.levels))
    np.add.at(counts, (index, stimulus[usable], response[usable], rated.rating), weight)

    def mean_confidence(kept: Any) -> "pd.Series[float]":
        sums = (np.bincount(index, kept * weight * x, len(tables)) for x in (confidence[usable], 1))
        return pd.Series(next(sums)) / pd.Series(next(sums))

    right = (stimulus == response)[usable]
    tables["mean_confidence"] = mean_confidence(True)
    tables["delta_conf"] = mean_confidence(right) - mean_confidence(~right)
    report = {
        **table.roles(),
        "rows": rows,
        "rows_left_out": {reason: count for reason, count in left_out.items() if count},
        "pooled_conditions": _pooled(table.others[usable]),
        **pairing,
        "ratings": {"count": rated.levels, **rated.report},
    }
    return Counted(tables, list(keys), counts, report, rated.bins)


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


def _refuse_two_sided(table: Table, confidence: np.ndarray, response: np.ndarray) -> None:
    first, second = sorted(
        (confidence[response == side] for side in range(2)), key=lambda x: x.sum() / max(len(x), 1)
    )
    if min(len(np.unique(x)) for x in (first, second)) > 1 and first.max() <= second.min():
        raise ValueError(
            f"{table.name}: confidence never overlaps between the two responses, so its scale runs "
            "from sure of one to sure of the other. Give the distance from its middle instead"
        )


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


def _pooled(others: pd.DataFrame) -> dict[str, list[str]]:
    """The other columns that look like conditions."""
    found = {
        str(name): pd.Series(column.dropna().unique()).astype(str)
        for name, column in others.items()
    }
    found = {name: x[~x.str.strip().str.lower().isin(MISSING)] for name, x in found.items()}
    return {name: natural_order(x) for name, x in found.items() if 2 <= len(x) <= _MOST_CONDITIONS}
