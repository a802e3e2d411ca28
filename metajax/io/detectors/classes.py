"""Names for class ids."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells, formats, text
from metajax.io.detectors import coco, documents, roles, ultralytics
from metajax.io.detectors.output import Output
from metajax.io.reader import Source, read_table
from metajax.io.table import Table

type ClassesSource = Source | Sequence[str] | Mapping[Any, str]

_ALIASES = {
    "id": ("class_id", "category_id", "index"),
    "category": (*roles.ALIASES["category"], "name"),
}
_HEADINGS = set(map(cells.simplify, ("category", *_ALIASES["category"])))
_HAS_AN_ID = re.compile(
    r'(?i)\t|^[ "]*(\d+|id)[ "]*[,;|]|[,;|][ "]*(\d+|id)[ "]*([,;|]|$)|^0 \S'
).search
_COCO_CLASSES = 80


class Classes(NamedTuple):
    source: str
    names: dict[str, str]
    counted: bool
    """The ids are only places in a list, from 0."""


def read_classes(source: ClassesSource) -> Classes:
    if isinstance(source, pd.DataFrame):
        return _from_table(read_table(source, [["id", "category"]], aliases=_ALIASES))
    if not isinstance(source, str | os.PathLike):
        listed = source if isinstance(source, Mapping) else dict(enumerate(source))
        return _from_names("--classes", listed, counted=listed is not source)
    path = Path(source)
    if path.suffix.lower() in (".yaml", ".yml"):
        return _from_names(str(path), ultralytics.names(path), counted=True)
    if documents.is_json(path):
        document = documents.load(path)
        if isinstance(document, dict) and all(isinstance(x, str) for x in document.values()):
            return _from_names(str(path), document, counted=False)
        if isinstance(document, list) and all(isinstance(x, str) for x in document):
            return _from_names(str(path), dict(enumerate(document)), counted=True)
        return _from_table(coco.categories(str(path), document))
    if path.suffix.lower() not in (".parquet", *formats.WORKBOOKS):
        lines = text.read_text(path).rstrip().splitlines()
        # Names may hold commas and spaces, but only a table has an id in a cell of its own.
        tabular = path.suffix.lower() in (".csv", ".tsv")
        if not any(_HAS_AN_ID(x) or (tabular and re.search("[,;|]", x)) for x in lines):
            headed = tabular and bool(lines) and cells.simplify(lines[0]) in _HEADINGS
            return _from_names(str(path), dict(enumerate(lines[headed:])), counted=True)
    return _from_table(read_table(path, [["id", "category"]], aliases=_ALIASES))


def named(output: Output, classes: Classes) -> Output:
    """Ids become names; a category that is a name already stays."""
    if output.names is not None:
        return output
    category = output.rows.category.used()
    texts, names = category.texts.to_pylist(), classes.names
    if classes.counted and output.format == coco.FORMAT and texts and "0" not in texts:
        names = _from_one(output, classes, texts)
    known = {"", *names.values()}
    only_ids = set(texts) <= {"", *names}
    renamed = [x if x in known and not only_ids else names.get(x, x) for x in texts]
    unknown = np.array([x not in known for x in renamed], bool)[category.codes]
    if unknown.any():
        row = int(unknown.argmax())
        raise ValueError(
            f"{output.place(row)}: unknown class id or name {category.at(row)!r}; "
            f"{classes.source} has the ids {', '.join(cells.natural_order(names))[:200]}"
        )
    rows = output.rows._replace(category=category.renamed(renamed))
    return output._replace(rows=rows, names=names)


def _from_one(output: Output, classes: Classes, ids: list[str]) -> dict[str, str]:
    """Ultralytics' JSON has counted classes from 0, from 1, and by COCO's own ids with gaps."""
    shifted = {str(number): name for number, name in enumerate(classes.names.values(), start=1)}
    if not set(ids) <= set(shifted):
        return classes.names
    # Only versions that count from 1 write `file_name`.
    evident = str(len(shifted)) in ids or "file_name" in output.notes["ignored_columns"]
    if evident and len(shifted) != _COCO_CLASSES:
        return shifted
    raise ValueError(
        f"{output.name} has no class id 0, so its ids may count from 0 or from 1 in "
        f"{classes.source}: give --classes a table with the columns id and category"
    )


def _from_names(source: str, names: Mapping[Any, str], *, counted: bool) -> Classes:
    ids, texts = list(map(str, names)), list(map(str, names.values()))
    fields = {"id": ("id", ids), "category": ("name", texts)}
    table = documents.table_of(source, fields, range(1, len(ids) + 1), "entry")
    return _from_table(table)._replace(counted=counted and "0" in ids)


def _from_table(table: Table) -> Classes:
    if not len(table):
        raise ValueError(f"{table.name} is empty: expected names of classes")
    ids, categories = table.texts("id"), table.texts("category")
    names = {ids.at(row): categories.at(row) for row in reversed(range(len(table)))}
    other = [names[ids.at(row)] != categories.at(row) for row in range(len(table))]
    table.refuse("id", other, "one name for each id")
    return Classes(table.name, dict(reversed(names.items())), counted=False)
