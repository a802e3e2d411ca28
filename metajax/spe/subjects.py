"""What is known of each subject beyond their trials: sensitivity and parameters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from metajax.io.reader import Source, read_subjects
from metajax.sdt import k_ch_from_accuracy
from metajax.spe.models import Model, allowed_range, check_values

_LEAST_HALF_D_PRIME = 0.1


def read_given(
    source: Source | None,
    labels: "pd.Series[str] | None",
    model: Model,
    values: Mapping[str, float] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row for each of `labels` (or of the file), NaN where nothing is given. `values` win."""
    names, values = ["accuracy", "k_ch", *model.free], dict(values or {})
    check_values(model, values)
    given = pd.DataFrame(np.nan, index=pd.Index([] if labels is None else labels), columns=names)
    if source is not None:
        table, subject = read_subjects(source, (), names, columns)
        given = pd.DataFrame({name: table.numbers(name) for name in names}, subject)
        for name in names:
            low, high = allowed_range(model, name)
            expected = (
                "0 or more" if name.startswith("k_") else f"a number from {low:g} to {high:g}"
            )
            table.refuse(name, (given[name] < low) | (given[name] > high), expected)
        if labels is not None:
            if not subject.isin(labels).any():
                raise ValueError(
                    f"{table.name} has none of the trials' subjects: {subject[0]!r} there, "
                    f"{labels.iloc[0]!r} here"
                )
            given = given.reindex(labels)
    if "accuracy" in values:
        given["k_ch"] = np.nan
    return given.assign(**values)


def check_units(subjects: pd.DataFrame, given: pd.DataFrame) -> None:
    """Without dot differences a k_ch is half of d', so tiny ones belong to lost levels."""
    if given["k_ch"][subjects["needs_k_ch"].to_numpy()].max() < _LEAST_HALF_D_PRIME:
        raise ValueError(
            "k_ch is for each unit of dot difference, but the trials have no such column: name it "
            "with --column dot_difference=NAME"
        )


def with_sensitivity(subjects: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Adds accuracy, k_ch and a note. A given k_ch comes first, then a given accuracy."""
    scored, needed = subjects["scored"].to_numpy(), subjects["needs_k_ch"].to_numpy()
    stated, k_ch = (given[name].to_numpy(float) for name in ("accuracy", "k_ch"))
    observed = subjects["correct"].to_numpy() / np.where(scored > 0, scored, np.nan)
    accuracy, estimated = np.where(np.isnan(stated), observed, stated), np.isnan(k_ch)
    trials = np.where(scored > 0, scored, subjects["trials"]).clip(min=1)
    # A perfect score has no finite k_ch, and counts as half an error.
    finite = np.where(accuracy == 1, 1 - 0.5 / trials, accuracy).clip(min=0.5)
    k_ch = np.where(estimated, k_ch_from_accuracy(finite, subjects["mean_level"].to_numpy()), k_ch)
    conditions = [estimated & needed & x for x in (accuracy == 1, accuracy <= 0.5)]
    note = np.select(conditions, ["perfect_accuracy", "accuracy_not_above_chance"], "")
    usable = ~np.isnan(k_ch) | ~needed
    subjects = subjects.assign(accuracy=accuracy, k_ch=k_ch, note=note, usable=usable)
    if not subjects["usable"].any():
        raise ValueError(
            "the perceptual module needs each subject's accuracy: add a `correct` column to the "
            "trials, or give --subjects a table with `accuracy` or `k_ch`"
        )
    return subjects
