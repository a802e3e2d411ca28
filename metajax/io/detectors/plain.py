"""The plain table: `scene, frame, category`, and perhaps `score` and `detector`.

Under other names of columns it is also supervision's CSVSink, and a crowd's answers.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metajax.io.detectors import roles
from metajax.io.detectors.output import Output, Rows
from metajax.io.labels import Labels
from metajax.io.table import Table

LAYOUTS = (("category",), ("class_id",))
OPTIONAL = ("scene", "frame", "image", "score", "detector")
_CSVSINK = {"x_min", "y_min", "x_max", "y_max", "class_id", "tracker_id"}


def read(found: Table, where: Mapping[str, Any], *, one_video: bool) -> Output:
    """With `one_video`, a CSVSink file that names no scene is a scene."""
    named = "category" in found and not ("class_id" in found and found.blank("category").all())
    if "frame" in found and "image" in found and "scene" not in found:
        frame, image = (found.texts(x, required=False) for x in ("frame", "image"))
        first = np.zeros(len(frame.texts), image.codes.dtype)
        first[frame.codes[::-1]] = image.codes[::-1]
        advice = f"If each is a video, add --column scene={found.columns['image'].name}"
        found.refuse("frame", first[frame.codes] != image.codes, "a frame of one file only", advice)
    table = roles.keeping(
        found,
        scene="scene",
        frame="frame" if "frame" in found else "image",
        category="category" if named else "class_id",
        score="score",
        detector="detector",
    )
    if "scene" not in table and "frame" not in table:
        raise missing(table.name, table.roles(), "scene")
    rows, notes = Rows.of(table, where), table.roles()
    names = None
    if named and "class_id" in found:
        ids = found.texts("class_id", required=False)
        found.refuse("category", rows.category.blank() & ~ids.blank(), "a name, as in other rows")
        names = _names(ids, rows.category)
    if unnamed := int(rows.category.blank().sum()):
        notes["rows_without_a_category"] = unnamed
    ignored = set(notes["ignored_columns"])
    if one_video and "scene" not in table and "tracker_id" in ignored and ignored <= _CSVSINK:
        rows = rows._replace(scene=Labels.repeat(Path(table.name).stem, len(table)))
    step = 1 if "frame" in found else None
    filtered = roles.filtered(table, where)
    return Output(table.name, "table", rows, notes, names=names, step=step, filtered=filtered)


def missing(name: str, notes: Mapping[str, Any], role: str, advice: str = "") -> ValueError:
    present = ", ".join([*notes["columns"].values(), *notes["ignored_columns"]])
    return ValueError(
        f"{name} has no column {role!r}; it has {present[:300]}. "
        f"Name another with --column {role}=NAME{advice}"
    )


def _names(ids: Labels, category: Labels) -> dict[str, str]:
    """The ids that have just one name."""
    pairs = pd.Series(ids.codes.astype(np.int64) * len(category.texts) + category.codes)
    rows = pairs.drop_duplicates().index.to_numpy()
    rows = rows[~pd.Series(ids.codes[rows]).duplicated(keep=False).to_numpy()]
    return {ids.at(row): category.at(row) for row in rows if ids.at(row)}
