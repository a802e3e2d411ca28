"""Label Studio's CSV export, whose cells hold an annotation's regions or choices as JSON."""

import msgspec
import numpy as np
import pandas as pd

from metajax.io import labels
from metajax.io.table import Table

type _Region = str | dict[str, object]


def unpacked(table: Table, rows: pd.DataFrame, *, answers: bool) -> pd.DataFrame:
    """The `rows` of a table, with one for each class that a cell of JSON names."""
    written = pd.Categorical(rows["category"])
    packed = written.categories.str.match(r"""\[\s*[{"'\]]|\{\s*["']""")
    if not packed.any():
        return rows
    classes = [
        _classes(x) if own else [x] for x, own in zip(written.categories, packed, strict=True)
    ]
    unreadable = np.array([each is None for each in classes])[written.codes]
    table.refuse("category", unreadable, "a class, or Label Studio's JSON with labels or choices")
    # Two boxes around cats are one answer.
    named = pd.Series([list(dict.fromkeys(x or ())) if answers else x for x in classes])
    rows = rows.assign(category=named.to_numpy()[written.codes]).explode(
        "category", ignore_index=True
    )
    return rows.assign(category=labels.encode(rows["category"].fillna("").astype(str)))


def _classes(cell: str) -> list[str] | None:
    try:
        found = msgspec.json.decode(cell, type=list[_Region] | dict[str, object])
        names = []
        for region in found if isinstance(found, list) else [found]:
            fields = {"labels": [region]} if isinstance(region, str) else region
            keys = [key for key in fields if key.endswith(("labels", "choices"))]
            if not keys:
                return None
            names += [x.strip() for key in keys for x in msgspec.convert(fields[key], list[str])]
    except msgspec.DecodeError, RecursionError:
        return None
    return names
