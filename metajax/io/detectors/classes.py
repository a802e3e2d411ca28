"""Names for class ids."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from metajax.io import cells, files, labels, text
from metajax.io.detectors import documents, formats, roles
from metajax.io.detectors.schema import Output
from metajax.io.reader import Source, read_table
from metajax.io.table import Table

type ClassesSource = Source | Sequence[str] | Mapping[int, str] | Mapping[str, str]

_ALIASES = {
    "id": ("class_id", "category_id", "index"),
    "category": (*roles.ALIASES["category"], "name"),
}
_HEADINGS = set(map(cells.simplify, ("category", *_ALIASES["category"])))
_HAS_AN_ID = re.compile(
    r'(?i)\t|^[ "]*(\d+|id)[ "]*[,;|]|[,;|][ "]*(\d+|id)[ "]*([,;|]|$)|^0 \S'
).search
_CLASSES_WITH_GAPS = 80  # so many may be COCO's own, whose ids run to 90


class Classes(NamedTuple):
    source: str
    names: dict[str, str]
    stated: bool
    """The user wrote these ids for these detections. Those of a data set's files may differ."""


def read_classes(source: ClassesSource) -> Classes:
    if isinstance(source, Mapping):
        return _from_names("--classes", source, stated=True)
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return _from_names("--classes", source)
    path = Path() if isinstance(source, pd.DataFrame) else Path(source)
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        return _from_names(str(path), formats.listed_names(path))
    if documents.is_json(path):
        document = documents.load(path)
        if {"categories", "images"}.isdisjoint(document.fields or ()):
            if document.fields is None:
                return _from_names(str(path), document.decode(list[str]))
            return _from_names(str(path), document.decode(dict[str, str]), stated=True)
        table, from_one = formats.listed_categories(document)
        classes = _from_table(table, stated=False)
        return classes._replace(
            names={k: x for k, x in classes.names.items() if k != "0" or not from_one}
        )
    if not isinstance(source, pd.DataFrame) and suffix not in (".parquet", *files.WORKBOOKS):
        lines = text.read_text(path).rstrip().splitlines()
        # Names may hold commas and spaces, but only a table has an id in a cell of its own.
        tabular = suffix in (".csv", ".tsv")
        if not any(_HAS_AN_ID(x) or (tabular and re.search("[,;|]", x)) for x in lines):
            headed = tabular and bool(lines) and cells.simplify(lines[0]) in _HEADINGS
            return _from_names(str(path), lines[headed:])
    return _from_table(read_table(source, [["id", "category"]], aliases=_ALIASES), stated=True)


def named(output: Output, classes: Classes, first_id: int | None) -> Output:
    """Ids become names; a category that is a name already stays."""
    if output.names is not None:
        return output
    category = pd.Categorical(output.boxes["category"]).remove_unused_categories()
    texts = category.categories.tolist()
    names = _numbered_as_in(output, classes, set(texts), first_id)
    known, only_ids = set(names.values()), set(texts) <= set(names)
    renamed = [x if x in known and not only_ids else names.get(x, x) for x in texts]
    if (unknown := ~pd.Index(renamed).isin(known)[category.codes]).any():
        box = output.boxes.iloc[int(unknown.argmax())]
        raise ValueError(
            f"{output.place(box['row'], output.frames['frame'][box['frame']])}: unknown class id "
            f"or name {box['category']!r}; {classes.source} has the ids "
            + ", ".join(cells.natural_order(names))[:200]
        )
    boxes = output.boxes.assign(category=labels.from_codes(category.codes, renamed))
    return output._replace(boxes=boxes, names=names)


def _numbered_as_in(
    output: Output, classes: Classes, ids: set[str], first: int | None
) -> dict[str, str]:
    """Where the names count from 0, the detections may count from 1."""
    names, possible = classes.names, output.format.first_class_ids
    ordered = [names[key] for key in cells.natural_order(names)]
    if first is not None:
        return {str(key): name for key, name in enumerate(ordered, start=first)}
    from_one = {str(key): name for key, name in enumerate(ordered, start=1)}
    from_zero = set(names) == set(map(str, range(len(names))))
    if 1 not in possible or not from_zero or not ids or not ids <= set(from_one):
        return names
    evident = 0 not in possible or str(len(names)) in ids
    if classes.stated and 0 in possible:
        return names
    if evident and not classes.stated and len(names) != _CLASSES_WITH_GAPS:
        return from_one
    raise ValueError(
        f"{output.name} has no class id 0, so its ids may count from 0 or from 1 in "
        f"{classes.source}: add --first-class-id 0 or --first-class-id 1. If they have gaps, give "
        "--classes a table with those ids"
    )


def _from_names(
    source: str,
    names: Sequence[str] | Mapping[int, str] | Mapping[str, str],
    *,
    stated: bool = False,
) -> Classes:
    pairs = list(names.items() if isinstance(names, Mapping) else enumerate(names))
    fields: documents.Fields = {
        "id": ("id", [x for x, _ in pairs]),
        "category": ("name", [x for _, x in pairs]),
    }
    return _from_table(documents.table_of(source, fields, unit="entry"), stated=stated)


def _from_table(table: Table, *, stated: bool) -> Classes:
    if not len(table):
        raise ValueError(f"{table.name} is empty: expected names of classes")
    pairs = pd.DataFrame({role: table.texts(role) for role in ("id", "category")})
    table.refuse("id", pairs.duplicated("id") & ~pairs.duplicated(), "one name for each id")
    return Classes(table.name, dict(pairs.itertuples(index=False, name=None)), stated)
