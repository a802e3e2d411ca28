"""BirdNET-Analyzer's CSV and Raven tables. A recording is a scene, and a window a frame."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from metajax.io.cells import simplify
from metajax.io.detectors import roles
from metajax.io.detectors.output import Output, Rows
from metajax.io.labels import Labels
from metajax.io.table import Table

FORMAT = "BirdNET"
LAYOUTS = (("start", "end", "scientific_name"), ("start", "end", "common_name"))
OPTIONAL = ("begin", "audio")
_NOTHING_HEARD = "nocall"


def is_birdnet(table: Table) -> bool:
    plain = all(role in table for role in ("scene", "frame", "category"))
    return not plain and any(all(role in table for role in layout) for layout in LAYOUTS)


def is_result(path: Path) -> bool:
    """One recording's table, and not the settings or the combined table beside it."""
    return ".birdnet." in path.name.lower()


def refuse_mixed_names(outputs: list[Output]) -> None:
    """Raven tables may have only common names, which never equal another table's Latin ones."""
    columns = {simplify(x.notes["columns"]["category"]): x for x in outputs if x.format == FORMAT}
    if len(columns) > 1:
        raise ValueError(
            f"{' and '.join(x.name for x in columns.values())} name species differently, one by "
            "its common name: give tables of one kind"
        )


def read(found: Table, where: Mapping[str, Any]) -> Output:
    """A frame is named by its start within the recording, in seconds."""
    species = next(x for x in ("scientific_name", "common_name") if x in found)
    # BirdNET's own column `model` is the path of its weights.
    named = len(found) and "detector" in found and found.columns["detector"].name != "model"
    table = roles.keeping(
        found,
        scene="audio" if "audio" in found else "scene",
        frame="start",
        category=species,
        score="score",
        detector="detector" if named else "",
    )
    rows, start = Rows.of(table, where), found.numbers("start")
    found.refuse("start", ~(start >= 0), "a time in seconds")
    table.refuse("category", rows.category.blank(), "a species")
    stem = re.sub(r"(?i)\.birdnet\..*|\.\w+$", "", Path(table.name).name)
    silent = np.asarray(pc.equal(rows.category.texts, _NOTHING_HEARD))
    rows = rows._replace(
        scene=rows.scene.renamed([x.replace("\\", "/") or stem for x in rows.scene.texts.tolist()]),
        frame=Labels.numbered(start.round(4)),
        category=rows.category.renamed(pc.if_else(silent, "", rows.category.texts)),
    )
    if not len(table):  # the recording was heard all the same
        mention = pd.DataFrame({"scene": [stem], "frame": [0]})
        rows = Rows.of(Table(table.name, dict(mention.items()), mention[[]]), {})  # type: ignore[arg-type]
    lengths = (found.numbers("end") - found.numbers("begin")).round(4)
    return Output(
        table.name,
        FORMAT,
        rows,
        table.roles(),
        maker=FORMAT,
        names={},
        step=float(lengths.max()) if len(lengths) and lengths.max() > 0 else None,
        filtered=roles.filtered(table, where),
    )
