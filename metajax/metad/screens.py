"""Trials that lie over two rows, as jsPsych and PsychoPy write them: a choice, then its rating."""

import numpy as np
import pandas as pd

from metajax.io.reader import Where, matches
from metajax.io.table import FILE, Table
from metajax.metad import coding

_SLIDERS = r"(?i)slider-response$"
_LEAST_SHARE_OF_TWO = 0.9
# Ratings in rows of their own leave at least this share of all rows unrated, and few of them lack
# a choice.
_LEAST_UNRATED, _MOST_WITHOUT_A_CHOICE = 0.25, 0.25


def joined(table: Table, role: str | None, rating_rows: Where) -> tuple[Table, dict[str, int]]:
    """A row for each trial, and a count of the rows that were not the choice of one.

    `role` is that of the ratings. Without one, a rating is the response in a row of its own.
    """
    if not rating_rows and role and table.blank(role).mean() < _LEAST_UNRATED:
        return table, {}
    stimulus, response = (coding.spelled(table, x) for x in ("stimulus", "response"))
    given = coding.spelled(table, role or "response")
    answered, rated = ~coding.is_missing(response), ~coding.is_missing(given)
    if rating_rows or not role:
        screens = _rating_screens(table, rating_rows)
    else:
        chosen = stimulus.isin(stimulus[~rated & answered]) & ~coding.is_missing(stimulus)
        asked = ~chosen & (stimulus[rated].nunique() == 1)
        apart = ~answered | asked | ((response == given) & (given[rated].nunique() > 2))
        screens = rated.to_numpy()
        if not (apart[rated].all() and screens.any() and chosen.any()):
            return table, {}

    # A rating belongs to the last choice since the rating before it, by the same person.
    people = [table.texts(x, required=False).codes for x in ("subject", FILE) if x in table]
    row = pd.Series(np.arange(len(table)))
    trial = pd.Series(screens).groupby(people).cumsum() - screens

    def last_before_each_rating(choices: "pd.Series[bool]") -> "pd.Series[float]":
        return row.where(choices & ~screens).groupby([*people, trial]).ffill()[screens].dropna()

    # What every trial shows is another question's prompt, and not one of two stimuli.
    prompt = (
        stimulus.map(stimulus[~screens & answered].value_counts())
        >= _LEAST_SHARE_OF_TWO * screens.sum()
    )
    shown = ~coding.is_missing(stimulus) & ~(prompt & (stimulus[~screens & answered].nunique() > 2))
    kinds = stimulus[last_before_each_rating(answered & shown).astype(int)].value_counts()
    # Instructions are answered too, but seldom come just before a rating.
    kinds = kinds.head(2) if kinds.head(2).sum() >= _LEAST_SHARE_OF_TWO * kinds.sum() else kinds
    choices = stimulus.isin(kinds.index) & ~screens
    pairs = last_before_each_rating(choices).astype(int)
    if (alone := int(screens.sum()) - len(pairs)) > _MOST_WITHOUT_A_CHOICE * screens.sum():
        raise ValueError(
            f"{table.name}: {alone:,} of {screens.sum():,} rows of ratings follow no row with a "
            "stimulus and a response. If a trial has several ratings, say which is its confidence "
            "with --rating-rows COLUMN=VALUE"
        )
    order = pd.Series(screens).where(choices | screens).groupby(people)
    if order.first().all() and not order.last().any():
        raise ValueError(
            f"{table.name}: each subject's rows start with a rating and end with a choice, so a "
            "rating may be of the choice before it or after it. Put each in its choice's row"
        )
    source = table.columns[role or "response"]
    ratings = pd.Series(source.array.take(pairs.index), pairs).reindex(row)
    table = table.with_column(role or "confidence", ratings.array, source.name)
    counts = {
        "joined": len(pairs),
        "a rating without a choice": alone,
        "other screens": int((~choices & ~screens).sum()),
    }
    return table.select(choices), counts


def _rating_screens(table: Table, rating_rows: Where) -> np.ndarray:
    """Those that the user names, or else jsPsych's sliders."""
    screens = np.ones(len(table), bool)
    for name, values in rating_rows.items():
        screens &= matches(table.texts(f"rating {name}".lower(), required=False), values)
    if not rating_rows:
        kind = table.texts("trial_type", required=False)
        screens = np.asarray(kind.categories.str.contains(_SLIDERS))[kind.codes]
    if not screens.any():
        raise ValueError(
            f"{table.name} has no rows where {dict(rating_rows)}"
            if rating_rows
            else f"{table.name} has no column 'confidence'. Name another with --column "
            "confidence=NAME or, if ratings are responses in rows of their own, say which rows "
            "with --rating-rows COLUMN=VALUE"
        )
    return screens
