"""`--frames`: the list of the frames that were seen, and the entry for each frame of the files."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells, files, text
from metajax.io.detectors import documents, formats, paths, roles, schema
from metajax.io.reader import Source, Where
from metajax.io.table import Table

type FramesSource = Source | Sequence[str | os.PathLike[str]]

_LAYOUTS = (("frame",), ("image",), ("start",))
_HEADINGS = {cells.simplify(x) for (role,) in _LAYOUTS for x in (role, *roles.ALIASES[role])}


class Listing(NamedTuple):
    name: str
    entries: pd.DataFrame
    """`recording` ("" if it names none), `frame`, `kept`, and perhaps `detector`, `image`, `id`."""
    filtered: frozenset[str]
    notes: dict[str, Any]
    skipped: dict[str, str]


def read_listing(source: FramesSource, columns: Mapping[str, str] | None, where: Where) -> Listing:
    skipped: dict[str, str] = {}
    table = _table(source, columns, where, skipped)
    if not len(table):
        raise ValueError(f"{table.name} lists no frames")
    named = {
        "recording" if role == "scene" else role: table.texts(
            role, required=role not in ("image", "id")
        )
        for role in ("scene", "frame", "detector", "image", "id")
        if role in table
    }
    named["frame"] = schema.frame_names(named["frame"])
    entries = pd.DataFrame({name: x.categories.take(x.codes) for name, x in named.items()})
    if "scene" not in table:
        advice = "If frames are numbered within scenes, name their column with --column scene=NAME"
        repeated = entries.filter(["frame", "detector"]).duplicated()
        table.refuse("frame", repeated, "each frame once", advice)
        entries["recording"] = ""
    entries["kept"] = schema.selected(table, where)
    notes = {"name": table.name, **table.roles()}
    return Listing(table.name, entries, schema.filtered(table, where), notes, skipped)


def locate(
    frames: pd.DataFrame,
    listed: pd.DataFrame,
    name: str,
    *,
    loosely: bool,
    numbered: bool,
    image_ids: str | None,
) -> np.ndarray:
    """Each frame's row among the distinct frames `listed`, or -1. Paths may match `loosely`."""
    found = np.full(len(frames), -1, np.int32)
    alone = (frames["recording"] == "").to_numpy() | (listed["recording"] == "").all()
    if not alone.all():
        ours, theirs = pd.DataFrame(), pd.DataFrame({"row": listed.index})
        for key in ("recording", "frame"):
            theirs[key], names = pd.factorize(listed[key])
            ours[key] = paths.places_among(frames[key], names, loosely=loosely and key != "frame")
        found[:] = ours.merge(theirs, "left")["row"].fillna(-1)
    if alone.any():
        found[alone] = _by_name(frames[alone], listed, name, numbered, image_ids)
    return found


def _by_name(
    frames: pd.DataFrame, listed: pd.DataFrame, name: str, numbered: bool, image_ids: str | None
) -> np.ndarray:
    """By the column that matches most. A name that stands for several frames matches none."""

    def way(ours: str, theirs: str) -> np.ndarray:
        unique = listed[theirs].drop_duplicates(keep=False)
        places = paths.places_among(frames[ours], unique, loosely=theirs != "id")
        return np.append(unique.index, -1)[places]

    by_id, by_name = ("id", "frame") if "id" in listed else ("frame", "image")
    if (frames["file_name"] != "").all() and image_ids is None:
        found = way("file_name", by_name if by_name in listed else "frame")
        if (found >= 0).all() or ("id" in listed and (found >= 0).any()):
            return found
    if by_name not in listed:
        return way("frame", "frame")
    ids, names = way("frame", by_id), way("frame", by_name)
    lead = np.count_nonzero(ids >= 0) - np.count_nonzero(names >= 0)
    if image_ids or lead or (ids == names).all():
        return ids if image_ids == "ids" or (lead > 0 and not image_ids) else names
    if numbered or not frames["frame"].str.isdigit().all():
        return ids if numbered else names
    at = int((ids != names).argmax())
    one, other = (listed[by_name].get(x[at], "no image") for x in (ids, names))
    raise ValueError(
        f"the image {frames['frame'].iloc[at]} is {one!r} by the ids of {name}, and {other!r} by "
        "its file names: add --image-ids ids or --image-ids names. Detectors that never read that "
        "file make an image's id of its name"
    )


def _table(
    source: FramesSource, columns: Mapping[str, str] | None, where: Where, skipped: dict[str, str]
) -> Table:
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        return _of_names("--frames", source)
    if not isinstance(source, pd.DataFrame):
        path = Path(source)
        if path.is_dir():
            present = {x: x.suffix.lower() in paths.IMAGES for x in files.files_in(path)}
            images = [x for x, is_image in present.items() if is_image]
            skipped |= {str(x): "not an image" for x, is_image in present.items() if not is_image}
            return _of_names(str(path), [x.relative_to(path).as_posix() for x in images])
        if documents.is_json(path):
            document = documents.load(path)
            if document.fields is not None:
                return formats.listed_images(document)
            return _of_names(str(path), document.decode(list[str | int]))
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


def _of_names(name: str, names: Sequence[object]) -> Table:
    fields = {"frame": ("name", [str(x).replace("\\", "/") for x in names])}
    table = documents.table_of(name, fields, unit="line")
    return table.select(~table.blank("frame"))
