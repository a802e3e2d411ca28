"""Read the user's answers: whether a category is present in a scene, or in another place."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.reader import Source, read_table

_ALIASES = {
    "scene": ("item", "task", "scene_id"),
    "recording": ("video", "video_id", "video_name", "clip", "scene"),
    "category": ("label", "species", "class", "class_name"),
    "present": ("answer",),
}


def listed(answers: Source | Sequence[Source] | None) -> list[Source]:
    if answers is None:
        return []
    return list(answers) if isinstance(answers, list | tuple) else [cast("Source", answers)]


def aliases_of(
    roles: Sequence[str], columns: Mapping[str, str] | None
) -> dict[str, tuple[str, ...]]:
    """What each role's column may be called in a table of answers."""
    own = {role.strip().lower(): name for role, name in (columns or {}).items()}
    return {x: (own.get(x, x), *_ALIASES.get(x, ())) for x in roles}


def read_answers(
    sources: Sequence[Source],
    places: Mapping[str, pd.Index],
    categories: Sequence[str],
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Each answered pair once: the columns of `places`, `category` and `present`.

    Args:
        sources: tables such as a filled-in `questions.csv`. Unanswered rows are skipped.
        places: the columns that say where, each with the names that it may hold.
        categories: the names that are known, so that a difference of case is forgiven.
        columns: the detections' own names for roles, which these tables may share.
    """
    keys = [*places, "category"]
    aliases = aliases_of([*keys, "present"], columns)
    folded = pd.Series(list(categories), [x.casefold() for x in categories], dtype=object)
    spelling = folded[~folded.index.duplicated(keep=False)]
    parts = []
    for source in sources:
        table = read_table(
            source, [list(aliases)], aliases=aliases, others=False, may_be_empty=True
        )
        words = np.asarray(table.labels("present", required=False), object)
        table = table.select([not (pd.isna(x) or x.lower() in cells.MISSING) for x in words])
        present = table.numbers("present", words=cells.TRUTH, strict=False)
        table.refuse("present", ~np.isin(present, (0, 1)), "0 or 1, or yes or no")
        part = {role: pd.Index(np.asarray(table.labels(role)), dtype=str) for role in keys}
        for role, names in places.items():
            table.refuse(
                role, ~part[role].isin(names), f"a {role} of this fit, such as {names[0]!r}"
            )
        spelled = [spelling.get(x.casefold(), x) for x in part["category"]]
        part["category"] = pd.Index(spelled, dtype=str)
        where = [f"{table.name}, row {row}" for row in table.rows]
        parts.append(pd.DataFrame({**part, "present": present == 1, "where": where}))
    answers = pd.concat(parts, ignore_index=True).drop_duplicates([*keys, "present"])
    if (twice := answers.duplicated(keys, keep=False)).any():
        first, second = answers[twice].sort_values(keys, kind="stable")["where"].iloc[:2]
        raise ValueError(f"{first} and {second} give opposite answers to one question: keep one")
    return answers.drop(columns="where")
