"""`--frames`: the list of the frames that were seen, and each detection's place in it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells, text
from metajax.io.detectors import coco, documents, paths, roles
from metajax.io.detectors.output import Rows, frame_names
from metajax.io.labels import Labels, pair
from metajax.io.reader import Source
from metajax.io.table import Table

type FramesSource = Source | Sequence[str | os.PathLike[str]]

_LAYOUTS = (("frame",), ("image",), ("start",))
_HEADINGS = {cells.simplify(x) for (role,) in _LAYOUTS for x in (role, *roles.ALIASES[role])}


class Listing(NamedTuple):
    name: str
    scene: Labels
    """Blank if the list names no scenes."""
    frame: Labels
    image: Labels | None
    """Another name of each frame."""
    detector: Labels | None
    kept: np.ndarray
    filtered: frozenset[str]
    notes: dict[str, Any]


def read_listing(
    source: FramesSource, columns: Mapping[str, str] | None, where: Mapping[str, Any]
) -> Listing:
    table = _table(source, columns, where)
    if not len(table):
        raise ValueError(f"{table.name} lists no frames")
    frame = frame_names(table.texts("frame"))
    detector = table.texts("detector") if "detector" in table else None
    if "scene" in table:
        scene = table.texts("scene")
    else:
        scene = Labels.repeat("", len(table))
        repeated = pd.Series(pair(frame, detector or scene)).duplicated().to_numpy()
        advice = "If frames are numbered within scenes, name their column with --column scene=NAME"
        table.refuse("frame", repeated, "each frame once", advice)
    image = table.texts("image", required=False) if "image" in table else None
    kept, filtered = roles.selected(table, where), roles.filtered(table, where)
    notes = {"name": table.name, **table.roles()}
    return Listing(table.name, scene, frame, image, detector, kept, filtered, notes)


def locate(rows: Rows, listing: Listing, *, loosely: bool) -> np.ndarray:
    """An entry of the list with each row's frame, or -1. Scenes may match `loosely`, as paths."""
    entry = np.full(len(rows.row), -1, np.int32)
    alone = rows.scene.blank() | listing.scene.blank().all()
    if not alone.all():
        scene = paths.places_among(rows.scene, listing.scene.texts, loosely=loosely)
        frame = rows.frame.places_in(listing.frame.texts)
        wanted = pair(Labels(scene, listing.scene.texts), Labels(frame, listing.frame.texts))
        wanted[frame < 0] = -1
        keys = pd.Series(pair(listing.scene, listing.frame)).drop_duplicates()
        entry = np.concatenate([keys.index, [-1]]).astype(np.int32)[
            pd.Index(keys).get_indexer(wanted)
        ]
    if alone.any():
        names = rows.frame.take(alone).used()
        ways = (
            _by_name(names, x, listing) for x in (listing.image, listing.frame) if x is not None
        )
        entry[alone] = max(ways, key=lambda found: np.count_nonzero(found >= 0))
    return entry


def _by_name(names: Labels, listed: Labels, listing: Listing) -> np.ndarray:
    """A name that stands for several frames matches none."""
    frames = pd.DataFrame({"name": listed.codes, "frame": pair(listing.scene, listing.frame)})
    unique = frames.drop_duplicates()["name"].drop_duplicates(keep=False)
    entries = np.full(len(listed.texts) + 1, -1)
    entries[unique.to_numpy()] = unique.index
    return entries[paths.places_among(names, listed.texts)]


def _table(source: Any, columns: Mapping[str, str] | None, where: Mapping[str, Any]) -> Table:
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return _of_names("--frames", list(map(str, source)))
    if not isinstance(source, pd.DataFrame):
        path = Path(source)
        if path.is_dir():
            images = [x for x in paths.files_in(path) if x.suffix.lower() in paths.IMAGES]
            return _of_names(str(path), [x.relative_to(path).as_posix() for x in images])
        if documents.is_json(path):
            document = documents.load(path)
            names = isinstance(document, list) and all(isinstance(x, str | int) for x in document)
            return _of_names(str(path), document) if names else coco.images(str(path), document)
        if _is_bare_list(path, columns):
            return _of_names(str(path), text.read_text(path).splitlines())
    table = roles.read(
        source, _LAYOUTS, ("scene", "audio", "detector"), columns, where, shared=True
    )
    frame = next(role for role in ("frame", "start", "image") if role in table)
    return roles.keeping(
        table,
        scene="audio" if frame == "start" and "scene" not in table else "scene",
        frame=frame,
        image="image" if frame == "frame" else "",
        detector="detector",
    )


def _is_bare_list(path: Path, columns: Mapping[str, str] | None) -> bool:
    """A name on each line, and no header."""
    lines = documents.beginning(path).splitlines() or [""]
    headings = _HEADINGS | set(map(cells.simplify, (columns or {}).values()))
    words = (cells.simplify(word) for line in lines for word in re.split(r"[,;\t|]", line))
    headed = not headings.isdisjoint([*words, *map(cells.simplify, lines[0].split())])
    image = lines[0].strip().lower().endswith(paths.IMAGES)
    return image or (path.suffix.lower() == ".txt" and not headed)


def _of_names(name: str, names: list[Any]) -> Table:
    fields = {"frame": ("name", [str(x).replace("\\", "/") for x in names])}
    table = documents.table_of(name, fields, range(1, len(names) + 1), "line")
    return table.select(~table.blank("frame"))
