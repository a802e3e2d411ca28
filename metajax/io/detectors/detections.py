# mypy: disable-error-code=import-untyped
"""From detectors' files to their boxes, and the number of frames in which each saw each scene."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells
from metajax.io.detectors import birdnet, placing, selection, views
from metajax.io.detectors import scenes as grouping
from metajax.io.detectors.classes import ClassesSource, named, read_classes
from metajax.io.detectors.listing import FramesSource, read_listing
from metajax.io.detectors.merged import Merged, merge
from metajax.io.detectors.sources import Options, Sources, read_sources
from metajax.io.labels import Labels, pair


class Detections(NamedTuple):
    boxes: pd.DataFrame
    """A row for each detection, in the files' order: `scene`, `frame`, `detector`, `category`,
    `score` (NaN for a detector without scores), `row` (in its file) and `frame_id` (distinct for
    each scene, frame and detector). The categoricals also list what has no detection."""
    views: pd.DataFrame
    """A row for each scene that a detector saw: `scene`, `detector`, and the number of `frames`."""
    named_detectors: bool
    """False if nothing names the one detector, which is then called "detector"."""
    notes: dict[str, Any]
    """For a summary: formats, columns, failed files, and how frames were counted."""


def read_detections(
    sources: Sources,
    *,
    frames: FramesSource | None = None,
    frames_per_scene: int | None = None,
    scenes: int | str | None = None,
    classes: ClassesSource | None = None,
    one_per_scene: bool = False,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
) -> Detections:
    """Read plain tables, COCO results, MegaDetector, Ultralytics or BirdNET.

    Args:
        sources: a file, folder or DataFrame, a list of them, or a mapping from detectors' names.
        frames: every frame that was seen: a table `scene, frame` and perhaps `detector`, a list or
            folder of images, or a COCO annotation file.
        frames_per_scene: in place of `frames`, how many each detector saw of each scene.
        scenes: a window of so many frames, or a regular expression that finds the scene in a
            frame's name.
        classes: names for class ids: a table `id, category`, a COCO annotation file, a data YAML,
            or a list or lines of names.
        one_per_scene: each row of a table without scores is an answer, and so a frame.
        columns: the user's own name for any role.
        where: keeps what has a value, or one of a list of values, in a column.
    """
    if frames is not None and frames_per_scene is not None:
        raise ValueError("give --frames or --frames-per-scene, not both")
    if frames_per_scene is not None and not (
        1 <= frames_per_scene < 2**31 and frames_per_scene == int(frames_per_scene)
    ):
        raise ValueError(
            f"--frames-per-scene must be a whole number from 1, not {frames_per_scene}"
        )
    rule = grouping.parse(scenes)
    by_role, by_column = selection.split(where or {})
    one_video = frames_per_scene is not None and rule is None
    outputs, named_by = read_sources(
        sources, Options(columns, by_column, one_video, whole_videos=frames_per_scene == 1)
    )
    names = None if classes is None else read_classes(classes)
    outputs = [named(output, names) if names else output for output in outputs]
    listing = None if frames is None else read_listing(frames, columns, by_column)
    merged = merge(
        outputs,
        named_by,
        listing,
        answers=one_per_scene,
        counted=frames is not None or frames_per_scene is not None,
        single=frames_per_scene == 1,
    )
    del outputs
    pa.default_memory_pool().release_unused()  # the files' text

    placed = placing.place(merged, rule, frames_per_scene)
    chosen = selection.choose(merged, placed, by_role, by_column)
    seen = views.count(merged, placed, chosen)
    known = [*(names.names.values() if names else ())]
    known += [name for output in merged.outputs for name in output.notes.get("categories", ())]
    notes = _notes(merged, placed, rule)
    boxes, seen = _tables(merged, placed, chosen, seen, known, by_role)
    return Detections(boxes, seen, named_by is not None or merged.renamed, notes)


def _tables(
    merged: Merged,
    placed: placing.Placed,
    chosen: selection.Chosen,
    seen: pd.DataFrame,
    known: list[str],
    by_role: Mapping[str, Any],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows: Any = slice(None) if chosen.boxes.all() else chosen.boxes
    place, detector = placed.row[rows], merged.rows.detector.take(rows)
    scene = placed.frames.scene.take(place)
    table, seen_table = {}, {}
    for role, labels in (("scene", scene), ("detector", detector)):
        seen_table[role] = Labels(seen[role].to_numpy(), labels.texts).categorical()
        codes = np.full(len(labels.texts), -1, seen_table[role].codes.dtype)
        codes[seen[role].to_numpy()] = seen_table[role].codes
        table[role] = pd.Categorical.from_codes(
            codes[labels.codes], dtype=seen_table[role].dtype, validate=False
        )
    category = merged.rows.category.take(rows).used()
    listed = Labels.of(cells.composed(pa.array(known, cells.TEXT)))
    listed = listed.take(selection.having(listed, by_role, "category")).used()
    several = len(detector.texts) > 1
    frame_id = (
        pd.factorize(pair(detector, Labels(place, placed.frames.frame.codes)))[0]
        if several
        else place
    )
    boxes = {
        "scene": table["scene"],
        "frame": placed.frames.frame.take(place).categorical(),
        "detector": table["detector"],
        "category": Labels.concat([category, listed.take(slice(0))]).categorical(unused=True),
        "score": merged.rows.score[rows],
        "row": merged.rows.row[rows],
        "frame_id": frame_id.astype(np.int32, copy=False),
    }
    counted = pd.DataFrame({**seen_table, "frames": seen["frames"].to_numpy(np.int64)})
    order = np.argsort(
        counted["scene"].cat.codes.to_numpy(np.int64) * len(detector.texts)
        + seen_table["detector"].codes,
        kind="stable",
    )
    return pd.DataFrame(boxes, copy=False), counted.take(order).reset_index(drop=True)


def _notes(
    merged: Merged, placed: placing.Placed, rule: "int | re.Pattern[str] | None"
) -> dict[str, Any]:
    files = [
        {"name": x.name, "format": x.format}
        | {key: value for key, value in x.notes.items() if key not in ("categories", "warning")}
        for x in merged.outputs
    ]
    warnings = [x.notes["warning"] for x in merged.outputs if "warning" in x.notes]
    species = {x.notes["columns"]["category"] for x in merged.outputs if x.format == birdnet.FORMAT}
    if len(set(map(cells.simplify, species))) > 1:
        raise ValueError(
            f"the BirdNET tables name species differently, by {' and '.join(sorted(species))}: "
            "give tables of one kind"
        )
    if placed.stated:
        warnings.append(
            "without --frames, a scene in which nothing was detected is unknown"
            + (", before the first detection or after the last" if isinstance(rule, int) else "")
        )
    meanings: dict[str, set[str]] = {}
    for output in merged.outputs:
        for key, name in (output.names or {}).items():
            meanings.setdefault(key, set()).add(name)
    listed = merged.listing.notes if merged.listing else "the files"
    return {
        "files": files,
        "frames": f"{placed.stated} in each scene" if placed.stated else listed,
        "class_ids": {key: names.pop() for key, names in meanings.items() if len(names) == 1},
        "warnings": warnings,
    }
