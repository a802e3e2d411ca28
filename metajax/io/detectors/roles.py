"""The columns of detectors' tables, by their usual names."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from metajax.io import cells
from metajax.io.reader import Source, Where, read_table
from metajax.io.table import Table

_IMAGE = ("image", "image_name", "file_name", "image_path", "file", "file_path", "path", "image_id")
ALIASES = {
    "scene": (
        *("scene_id", "item", "item_id", "task", "task_id", "sequence", "sequence_id", "seq_id"),
        *("burst", "video", "video_id", "video_name", "clip", "recording"),
    ),
    "frame": ("frame_index", "frame_id", "frame_number", "frame_idx", "frame_num", "frame_no"),
    "image": _IMAGE,
    "category": ("class_name", "category_name", "label", "species", "class", "answer", "choice"),
    "class_id": ("category_id", "cls"),
    "score": ("confidence", "conf", "probability"),
    "detector": ("annotator", "annotator_id", "worker", "worker_id", "rater", "model"),
    "start": ("File Offset (s)", "Start (s)", "Begin Time (s)", "offset"),
    "audio": ("Begin Path", "File", "Begin File", "filepath", "in file"),
}


def read(
    source: Source,
    layouts: Sequence[Sequence[str]],
    optional: Sequence[str],
    columns: Mapping[str, str] | None,
    where: Where,
    *,
    aliases: Mapping[str, Sequence[str]] = ALIASES,
    shared: bool = False,
) -> Table:
    """Any column that `where` names is read if it is there.

    A table that merely `shared` the detections' `columns` may use the usual names instead.
    """
    columns = {role.strip().lower(): name for role, name in (columns or {}).items()}
    names = {**aliases, **{f"where {name}": (name,) for name in where}}
    if shared:
        names |= {role: (name, *names.get(role, ())) for role, name in columns.items()}
    taken = set(map(cells.simplify, columns.values()))
    names |= {
        role: tuple(x for x in names[role] if cells.simplify(x) not in taken)
        for role in itertools.chain(*layouts, optional)
        if role not in columns and role in names
    }
    return read_table(
        source,
        layouts,
        [*optional, *(f"where {name}" for name in where)],
        columns=None if shared else columns,
        aliases=names,
        others=False,
        may_be_empty=True,
    )


def keeping(table: Table, **roles: str) -> Table:
    """The table with each new role given the column of an old one. The rest count as ignored."""
    columns = {role: table.columns[old] for role, old in roles.items() if old in table}
    columns |= {role: x for role, x in table.columns.items() if role.startswith("where ")}
    used = {x.name for x in columns.values()}
    unused = dict.fromkeys(str(x.name) for x in table.columns.values() if x.name not in used)
    return dataclasses.replace(table, columns=columns, unread=(*unused, *table.unread))


def missing(name: str, notes: Mapping[str, Any], role: str, advice: str = "") -> ValueError:
    present = ", ".join([*notes["columns"].values(), *notes["ignored_columns"]])
    return ValueError(
        f"{name} has no column {role!r}; it has {present[:300]}. "
        f"Name another with --column {role}=NAME{advice}"
    )
