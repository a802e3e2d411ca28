"""What a file's stimuli, responses and practice marks mean."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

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
_LEAST_SHARE_OF_A_SIGN = 0.2


class Sides(NamedTuple):
    stimulus: np.ndarray
    """For each row: 0, 1, or -1 if it is missing."""
    response: np.ndarray
    strength: np.ndarray
    """The size of a signed stimulus, and otherwise NaN."""
    pairing: dict[str, str]
    paired_by: str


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
        refuse_answers_in_words(table, role, np.asarray(unknown)[labels.codes])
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
    table: Table,
    pair: Mapping[Any, Any] | None,
    missing: Collection[str],
    rated: np.ndarray,
    conditions: pd.DataFrame,
) -> Sides:
    """Which of two sides each row's stimulus and response are on.

    Only rows that are `rated` and answered set the codes. Where there are more than two codes, each
    of the `conditions` may have its own.
    """
    stimulus, response = _codes(table, pair, missing, rated)
    if conditions.empty or max(len(x.categories) for x in _in_use(stimulus, response, rated)) <= 2:
        return _paired(table, stimulus, response, pair, rated)
    found = np.zeros((3, len(table))) + np.array([0, 0, np.nan])[:, None]
    pairing: dict[str, str] = {}
    sources = {}
    for key, rows in conditions.groupby(list(conditions), observed=True).indices.items():
        if not rated[rows].any():
            continue
        name = " ".join(map(str, key)) if isinstance(key, tuple) else key
        own = table.select(np.isin(np.arange(len(table)), rows))
        present = set(spelled(own, "stimulus"))
        given = {x: y for x, y in (pair or {}).items() if canonical(x) in present}
        each = _paired(own, *_codes(own, given, missing, rated[rows]), given, rated[rows])
        found[:, rows] = each[:3]
        pairing |= {f"{x} ({name})": y for x, y in each.pairing.items()}
        sources[each.paired_by] = True
    shown, answered = found[:2].astype(np.int8)
    return Sides(shown, answered, found[2], pairing, " and ".join(sources))


def _codes(
    table: Table, pair: Mapping[Any, Any] | None, missing: Collection[str], rated: np.ndarray
) -> tuple[pd.Categorical, pd.Categorical]:
    stimuli, responses = (
        [canonical(x) for x in each] for each in (pair or {}, (pair or {}).values())
    )
    stimulus = values_of(table, "stimulus", missing, stimuli)
    if word := _second_value(table, "stimulus", stimulus, np.ones_like(rated), missing):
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
    return stimulus, response


def _in_use(
    stimulus: pd.Categorical, response: pd.Categorical, rated: np.ndarray
) -> list[pd.Categorical]:
    """Beyond two, without the codes that only occur in rows which are left out anyway."""
    counted = rated & (stimulus.codes >= 0) & (response.codes >= 0)
    return [
        x.set_categories(x[counted].remove_unused_categories().categories)
        if len(x.categories) > 2 and counted.any()
        else x
        for x in (stimulus, response)
    ]


def _paired(
    table: Table,
    stimulus: pd.Categorical,
    response: pd.Categorical,
    pair: Mapping[Any, Any] | None,
    rated: np.ndarray,
) -> Sides:
    no_stimulus, no_response = stimulus.codes < 0, response.codes < 0
    stimulus, response = _in_use(stimulus, response, rated)
    signed = _signed_strength(stimulus)
    strength = np.full(len(table), np.nan) if signed is None else np.abs(signed)
    if signed is not None:
        side = np.select([signed < 0, signed > 0], [0, 1], -1)
        stimulus = pd.Categorical.from_codes(side, pd.Index(["negative", "positive"], dtype=object))
    for role, values, least in (("stimulus", stimulus, 2), ("response", response, 1)):
        if not least <= len(found := list(values.categories)) <= 2:
            raise ValueError(
                f"{table.name} is not a two-choice task: column {table.columns[role].name!r} "
                f"has {len(found)} values ({', '.join(found[:8])}{', ...' * (len(found) > 8)}). "
                "If some mean no answer, give --missing VALUE; if tasks have codes of their own, "
                "--by COLUMN; to leave out rows, --where"
            )
    crossed, source = _crossed(table, stimulus, response, pair or {}, signed=signed is not None)
    pairing = {stimulus.categories[i ^ crossed]: x for i, x in enumerate(response.categories)}
    return Sides(
        np.where(no_stimulus, -1, np.maximum(stimulus.codes, 0)),
        np.where(no_response, -1, np.maximum(response.codes, 0) ^ crossed),
        strength,
        dict(sorted(pairing.items())),
        source,
    )


def _signed_strength(stimulus: pd.Categorical) -> np.ndarray | None:
    """Each row's number, if there are over two and the negative ones mirror the positive ones.

    A code such as -1 beside the stimuli 1 and 2 mirrors nothing.
    """
    values = np.array([cells.to_number(x) for x in stimulus.categories])
    if len(values) <= 2 or np.isnan(values).any():
        return None
    signed = np.append(values, np.nan)[stimulus.codes]
    sides = -signed[signed < 0], signed[signed > 0]
    if min(map(len, sides)) <= _LEAST_SHARE_OF_A_SIGN * sum(map(len, sides)):
        return None
    kinds, sizes = sorted(len(np.unique(x)) for x in sides), sorted(map(np.median, sides))
    return signed if kinds[1] < 2 * kinds[0] and sizes[1] < 5 * sizes[0] else None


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
    table: Table,
    stimulus: pd.Categorical,
    response: pd.Categorical,
    pair: Mapping[Any, Any],
    *,
    signed: bool,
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
        each = (agrees == (straight >= 0.5)).groupby(
            pd.Series(table.labels("subject"))[scored], observed=True
        )
        if len(odd := each.mean().index[(each.mean() < 0.7) & (each.size() >= 5)]):
            raise ValueError(
                f"{table.name}: by column {column!r}, the responses of subject {odd[0]!r} do not "
                "pair with the stimuli as the others' do. If keys were counterbalanced, recode the "
                "responses, or fit each half with --where"
            )
        return bool(straight < 0.5), f"column {column}"
    if signed:  # a signed strength has no labels in common with the responses
        answered = (stimulus.codes >= 0) & (response.codes >= 0)
        same = (stimulus.codes == response.codes)[answered]
        return bool(same.mean() < 0.5), "the commoner response to each sign"
    if named is None:
        raise ValueError(f"{table.name} does not say which response is right. {advice}")
    return named, "their labels"
