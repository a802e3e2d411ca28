"""What a file's stimuli, responses and practice marks mean."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.table import Table

_NO_ANSWER = ("timeout", "timedout", "noresponse", "noresp", "missing", "tooslow")
_REAL = (
    "0",
    "false",
    "no",
    "n",
    "main",
    "test",
    "exp",
    "experiment",
    "experimental",
    "real",
    "task",
)
# PsychoPy's list of one key and jsPsych's survey of one question; then a keypad's digits as
# PsychoPy and browsers name them.
_WRAPPINGS = (
    re.compile(r"""(?:\[|\{"\w*": *)["']?([^"',\]}]+)["']?[\]}]""").fullmatch,
    re.compile(r"(?:num_?|numpad ?|kp_?|digit)(\d)").fullmatch,
)
_LEAST_AGREEMENT = 0.9
_MOST_UNKNOWN_WORDS = 0.1


def values_of(
    table: Table, role: str, missing: Collection[str], named: Collection[str] = ()
) -> pd.Categorical:
    """A column as categories that ignore letter case and a number's spelling.

    Words among numbers, such as TIMEOUT, are missing values, unless the user has `named` them.
    """
    labels = table.texts(role, required=False)
    texts = pd.Series([canonical(text) for text in labels.categories], dtype=object)
    absent = is_missing(texts) | texts.isin(map(canonical, missing))
    numeric = ~np.isnan(cells.to_numbers(texts)) & ~absent
    if texts[numeric].nunique() >= 2:
        unknown = ~numeric & ~absent & ~texts.isin(named)
        refuse_answers_in_words(table, role, unknown.to_numpy()[labels.codes])
        absent |= ~numeric
    absent &= ~texts.isin(named)
    order = pd.Index(cells.natural_order(set(texts[~absent])), dtype=object)
    codes = np.where(absent, -1, order.get_indexer(pd.Index(texts)))
    return pd.Categorical.from_codes(codes[labels.codes], order)


def spelled(table: Table, role: str) -> "pd.Series[str]":
    """Each row's `canonical` text."""
    labels = table.texts(role, required=False)
    return pd.Series(pd.Index(map(canonical, labels.categories), dtype=str).take(labels.codes))


def is_missing(texts: "pd.Series[str]") -> "pd.Series[bool]":
    return texts.isin(cells.MISSING) | texts.str.replace(r"[\W_]", "", regex=True).isin(_NO_ANSWER)


def refuse_answers_in_words(table: Table, role: str, unknown: np.ndarray) -> None:
    """Among numbers, a word may well be an answer if it is common or holds a digit."""
    if unknown.any() and unknown.mean() <= _MOST_UNKNOWN_WORDS:
        unknown = unknown & spelled(table, role).str.contains(r"\d").to_numpy()
    advice = "If it means no answer, give it to --missing; if it is a rating, list all in --ratings"
    table.refuse(role, unknown, "a number", advice)


def canonical(value: object) -> str:
    text = str(value).strip().lower()
    for wrapping in _WRAPPINGS:
        text = match[1] if (match := wrapping(text)) else text
    if not re.search(r"\d", text) or np.isnan(number := cells.to_number(text)):
        return text
    return repr(number + 0.0).removesuffix(".0")


def practice(table: Table) -> np.ndarray:
    """The rows that a Training column marks."""
    if "training" not in table:
        return np.zeros(len(table), bool)
    labels = table.labels("training", required=False)
    texts = pd.Series([*map(canonical, labels.categories), ""], dtype=object)
    real = texts.isin([*_REAL, *cells.MISSING])
    marked = ~real & texts.str.match(r"train|pract|(\d+|true|yes|y)$")
    advice = "Select rows with --where, and add --keep-practice"
    table.refuse("training", (~real & ~marked).to_numpy()[labels.codes], "0 or 1", advice)
    rows: np.ndarray = marked.to_numpy()[labels.codes]
    whole = pd.Series(rows).groupby(table.labels("subject").codes).transform("all")
    advice = (
        "Practice would be most rows, or a whole subject: if it is a condition, add --keep-practice"
    )
    table.refuse(
        "training",
        rows & (whole.to_numpy() | (rows.mean() > 0.5)),
        "a few rows of practice",
        advice,
    )
    return rows


def sides(
    table: Table, pair: Mapping[Any, Any] | None, missing: Collection[str]
) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Each row's stimulus and response as 0, 1 or -1 for missing, and how they were paired."""
    stimuli, responses = (
        [canonical(x) for x in each] for each in (pair or {}, (pair or {}).values())
    )
    stimulus = values_of(table, "stimulus", missing, stimuli)
    if word := _second_value(table, "stimulus", stimulus, np.ones(len(table), bool), missing):
        stimulus = values_of(table, "stimulus", missing, [*stimuli, word])
    response = values_of(table, "response", missing, responses)
    if (
        word := _second_value(table, "response", response, stimulus.codes >= 0, missing)
    ) is not None:
        right = table.numbers("correct", words=cells.TRUTH, strict=False) == 1
        if word not in stimulus.categories and not right[spelled(table, "response") == word].any():
            raise ValueError(
                f"{table.name}: column {table.columns['response'].name!r} has only "
                f"{response.categories[0]!r} and {word!r}. If {word!r} is the other response, as "
                f"in a go/no-go task, give --pair STIMULUS={word}; if not, --missing {word!r}"
            )
        response = values_of(table, "response", missing, [*responses, word])
    for role, values in {"stimulus": stimulus, "response": response}.items():
        if len(found := list(values.categories)) > 2 or len(found) < (
            2 if role == "stimulus" else 1
        ):
            raise ValueError(
                f"{table.name} is not a two-choice task: column {table.columns[role].name!r} "
                f"has {len(found)} values ({', '.join(found[:8])}{', ...' * (len(found) > 8)}). "
                "If some mean no answer, give --missing VALUE; to leave out rows, --where"
            )
    crossed, source = _crossed(table, stimulus, response, pair or {})
    side = np.where(response.codes < 0, -1, response.codes ^ crossed)
    pairing = {
        stimulus.categories[i ^ crossed]: label for i, label in enumerate(response.categories)
    }
    return stimulus.codes, side, {"pairing": dict(sorted(pairing.items())), "paired_by": source}


def _second_value(
    table: Table, role: str, values: pd.Categorical, trials: np.ndarray, missing: Collection[str]
) -> str | None:
    """Beside a lone value, a common one that only looks missing, such as the key "." or None."""
    if len(values.categories) != 1:
        return None
    words = spelled(table, role)[trials & (values.codes < 0)]
    counts = words[~words.isin(map(canonical, missing))].value_counts()
    counts = counts[counts > _MOST_UNKNOWN_WORDS * trials.sum()]
    return str(counts.index[0]) if len(counts) else None


def _crossed(
    table: Table, stimulus: Any, response: Any, pair: Mapping[Any, Any]
) -> tuple[bool, str]:
    """Whether the first response is the right one for the second stimulus."""
    stimuli, responses = list(stimulus.categories), list(response.categories)
    advice = (
        f"Give --pair STIMULUS=RESPONSE, with one of the stimuli {stimuli} and its right response "
        f"among {responses}"
    )
    if pair:
        given = [(canonical(key), canonical(value)) for key, value in pair.items()]
        ways = {
            stimuli.index(a) != responses.index(b) if a in stimuli and b in responses else None
            for a, b in given
        }
        if len(ways) > 1 or (way := ways.pop()) is None:
            raise ValueError(f"the pairing {dict(pair)} does not fit {table.name}. {advice}")
        return way, "the option"
    correct = table.numbers("correct", words=cells.TRUTH, strict=False)
    scored = np.isin(correct, (0, 1)) & (stimulus.codes >= 0) & (response.codes >= 0)
    named = stimuli.index(responses[0]) == 1 if set(responses) <= set(stimuli) else None
    if scored.any() and np.isin(correct[np.isfinite(correct)], (0, 1)).mean() > _LEAST_AGREEMENT:
        agrees = pd.Series((stimulus.codes == response.codes) == correct)[scored]
        straight, column = agrees.mean(), table.columns["correct"].name
        each = (agrees == (straight >= 0.5)).groupby(table.labels("subject")[scored], observed=True)
        if len(odd := each.mean().index[(each.mean() < 0.7) & (each.size() >= 5)]):
            raise ValueError(
                f"{table.name}: by column {column!r}, the responses of subject {odd[0]!r} do not "
                "pair with the stimuli as the others' do. If keys were counterbalanced, recode the "
                "responses, or fit each half with --where"
            )
        return bool(straight < 0.5), f"column {column}"
    if named is None:
        raise ValueError(f"{table.name} does not say which response is right. {advice}")
    return named, "their labels"
