"""An experiment's trials: one table, or several files with a participant in each."""

import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from metajax.io import cells, files, labels
from metajax.io.reader import ALIASES, Source, Where, name_of, read_table
from metajax.io.table import FILE, Table

type Sources = Source | Sequence[str | os.PathLike[str]]

_NAMES_PEOPLE = re.compile(
    r"subj(?!ective)|partic|prolific|worker|observer|person"
    r"|^(sub|ppt?|user|run)?(id|pid|sid)$|^(sub|ppt?|user)(no|nr|num|number)?$"
).search
_DIVIDES_A_SESSION = re.compile(r"block|session|run$|phase|cond|task|trial|this|pract|train").search
_FEWEST_TRIALS_OF_A_PERSON = 10


def read_trials(
    sources: Sources,
    layouts: Sequence[Sequence[str]],
    optional: Collection[str] = (),
    *,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
    aliases: Mapping[str, Sequence[str]] = ALIASES,
    subject_per_file: bool = False,
    ignore_case: bool | None = None,
) -> tuple[Table, list[str]]:
    """The trials with a `subject` in every row, and notes on the files that were not read.

    `layouts` leave the subject out. See `read_table` for the arguments that it shares.
    """
    given = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    found, skipped = _find(given)
    several = len(found) > 1
    paths = [Path(name_of(source)) for source in found]
    parts = []
    for source, name in zip(found, files.short_names(paths), strict=True):
        named = isinstance(source, pd.DataFrame) and not subject_per_file
        table = read_table(
            source,
            [["subject", *each] for each in layouts] if named else layouts,
            ["subject", *optional],
            columns=columns,
            where=where,
            aliases=aliases,
            may_be_empty=several,
        )
        if "subject" not in table and not subject_per_file:
            _refuse_unnamed_subjects(table, alone=not several)
        if several and "subject" in table and (blank := table.blank("subject")).any():
            ids = table.texts("subject", required=False)[~blank].unique()
            if len(ids) <= 1:  # it was written on some rows only, or never typed in
                own = labels.repeated(str(ids[0]) if len(ids) else name, len(table))
                table = table.with_column("subject", own, table.columns["subject"].name)
        if "subject" not in table or subject_per_file:
            table = table.with_column(
                "subject", labels.repeated(name, len(table)), "the file's name"
            )
        if len(table):
            parts.append(table.with_column(FILE, labels.repeated(table.name, len(table)), FILE))
        else:
            skipped[table.name] = "no rows that --where keeps" if where else "no rows"
    whole = name_of(given[0]) if len(given) == 1 else f"the {len(found):,} files"
    if not parts:
        raise ValueError(f"there are no rows in {whole}" + (" that --where keeps" if where else ""))
    if several:
        _refuse_unlike(parts, layouts)
    table = Table.concat(whole, parts) if several else parts[0]
    written = table.texts("subject", required=False)
    subject = labels.one_spelling(written, ignore_case, f"{table.name}: the subjects")
    if subject is not written:
        table = table.with_column("subject", subject, table.columns["subject"].name)
    notes = _describe_sessions(subject, table) if several else []
    return table, files.describe_skipped(skipped) + notes


def _find(given: Sequence[Source]) -> tuple[list[Source], dict[str, str]]:
    found: list[Source] = []
    skipped = {}
    for source in given:
        if isinstance(source, pd.DataFrame) or not Path(source).is_dir():
            found.append(source)
            continue
        for path in files.files_in(Path(source)):
            if files.holds_data(path) and path.stat().st_size:
                found.append(path)
            else:
                skipped[str(path)] = "empty" if files.holds_data(path) else "not a table"
    if not found:
        raise ValueError(
            f"there is no table in {', '.join(map(name_of, given)) or 'an empty list'}"
        )
    if len(found) > 1:
        paths = [Path(name_of(source)) for source in found]
        files.refuse_repeats(paths)
        stems = pd.Series([path.with_suffix("") for path in paths])
        if (twice := stems.duplicated()).any():
            raise ValueError(
                f"{stems[twice].iloc[0]} is there in two formats, and its trials would count "
                "twice: give the files of one format, as in FOLDER/*.csv"
            )
    return found, skipped


def _describe_sessions(subject: pd.Categorical, table: Table) -> list[str]:
    counts = table.columns[FILE].groupby(pd.CategoricalIndex(subject), observed=True).nunique()
    names = ", ".join(map(repr, counts.index[counts > 1][:5]))
    note = f"files with the same subject are joined, as for {names}. See --subject-per-file"
    return [note] if names else []


def _refuse_unnamed_subjects(table: Table, *, alone: bool) -> None:
    """A column may hold subjects if its name says so or, in a lone file, if it has long runs."""
    if table.parts > 1:
        raise ValueError(
            f"{table.name} joins {table.parts} tables and has no column 'subject'. If each is a "
            "subject's, give them as files of their own; if all are one's, add --subject-per-file"
        )
    for title, column in table.others.items():
        name, (codes, values) = cells.simplify(title), pd.factorize(column)
        repeated = 1 < len(values) <= len(column) / 2
        in_runs = (np.diff(codes) >= 0).all() and codes.size and codes.min() >= 0
        long = in_runs and np.bincount(codes).min() >= _FEWEST_TRIALS_OF_A_PERSON
        if repeated and (_NAMES_PEOPLE(name) or (alone and long and not _DIVIDES_A_SESSION(name))):
            raise ValueError(
                f"{table.name} has no column 'subject'. If {title!r} holds the subjects, add "
                f"--column {shlex.quote(f'subject={title}')}; if the file is one subject's, add "
                "--subject-per-file"
            )


def _refuse_unlike(parts: Sequence[Table], layouts: Sequence[Sequence[str]]) -> None:
    """Files must hold the same kind of table, and none may be a copy of another."""
    seen: dict[bytes, str] = {}
    kinds = [next(x for x in layouts if all(role in part for role in x)) for part in parts]
    for part, kind in zip(parts, kinds, strict=True):
        if kind != kinds[0]:
            raise ValueError(
                f"{parts[0].name} has the columns {', '.join(kinds[0])}, and {part.name} has "
                f"{', '.join(kind)}: give files of one kind"
            )
        values = [x.to_frame() for role, x in part.columns.items() if role != FILE]
        rows = pd.concat([*values, part.others], axis=1, ignore_index=True)
        digest = pd.util.hash_pandas_object(rows, index=False).to_numpy().tobytes()
        if seen.setdefault(digest, part.name) != part.name:
            raise ValueError(f"{part.name} is a copy of {seen[digest]}: leave one out")
