"""The columns of detectors' tables, by their usual names."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from metajax.io import cells
from metajax.io.reader import Source, matches, read_table
from metajax.io.table import Table

_IMAGE = ("image", "image_name", "file_name", "image_path", "file", "file_path", "path", "image_id")
_FRAME = ("frame_index", "frame_id", "frame_number", "frame_idx", "frame_num", "frame_no")
ALIASES = {
    "scene": (
        *("scene_id", "item", "item_id", "task", "task_id", "sequence", "sequence_id", "seq_id"),
        *("burst", "video", "video_id", "video_name", "clip", "recording"),
    ),
    "frame": _FRAME,
    "image": _IMAGE,
    "category": ("class_name", "category_name", "label", "species", "class", "answer"),
    "class_id": ("category_id", "cls"),
    "score": ("confidence", "conf", "probability"),
    "detector": ("annotator", "annotator_id", "worker", "worker_id", "rater", "model"),
    "start": ("File Offset (s)", "Start (s)", "Begin Time (s)"),
    "begin": ("Start (s)", "Begin Time (s)", "start"),
    "end": ("End (s)", "End Time (s)"),
    "scientific_name": (),
    "common_name": (),
    "audio": ("Begin Path", "File", "Begin File", "filepath"),
}


def read(
    source: Source,
    layouts: Sequence[Sequence[str]],
    optional: Sequence[str],
    columns: Mapping[str, str] | None,
    where: Mapping[str, Any],
    *,
    shared: bool = False,
) -> Table:
    """Any column that `where` names is read if it is there.

    A table that merely `shared` the detections' `columns` may use the usual names instead.
    """
    columns = {role.strip().lower(): name for role, name in (columns or {}).items()}
    aliases = {**ALIASES, **{f"where {name}": (name,) for name in where}}
    if shared:
        aliases |= {role: (name, *aliases.get(role, ())) for role, name in columns.items()}
    taken = set(map(cells.simplify, columns.values()))
    aliases |= {
        role: tuple(x for x in aliases[role] if cells.simplify(x) not in taken)
        for role in itertools.chain(*layouts, optional)
        if role not in columns and role in aliases
    }
    return read_table(
        source,
        layouts,
        [*optional, *(f"where {name}" for name in where)],
        columns=None if shared else columns,
        aliases=aliases,
        others=False,
        may_be_empty=True,
    )


def filtered(table: Table, where: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(name for name in where if f"where {name}" in table)


def selected(table: Table, where: Mapping[str, Any]) -> np.ndarray:
    kept = np.ones(len(table), bool)
    for name in filtered(table, where):
        kept &= matches(table.texts(f"where {name}", required=False), where[name])
    return kept


def keeping(table: Table, **roles: str) -> Table:
    """The table with each new role given the column of an old one. The rest count as ignored."""
    columns = {role: table.columns[old] for role, old in roles.items() if old in table}
    columns |= {role: x for role, x in table.columns.items() if role.startswith("where ")}
    used = {x.name for x in columns.values()}
    unused = dict.fromkeys(str(x.name) for x in table.columns.values() if x.name not in used)
    return Table(table.name, columns, table.others, (*unused, *table.unread), table.unit)
