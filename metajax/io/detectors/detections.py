"""From detectors' files to their boxes, and the number of frames in which each saw each scene."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells
from metajax.io.detectors import placing, selection, views
from metajax.io.detectors import scenes as grouping
from metajax.io.detectors.classes import Classes, ClassesSource, named, read_classes
from metajax.io.detectors.listing import FramesSource, read_listing
from metajax.io.detectors.merged import Merged, merge
from metajax.io.detectors.notes import describe
from metajax.io.detectors.sources import Options, Sources, read_sources
from metajax.io.keys import firsts
from metajax.io.labels import Labels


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
    boxes = _boxes(merged, placed, chosen, seen, _known(merged, names, by_role))
    notes = describe(merged, placed, boxes["category"].cat.categories, window=isinstance(rule, int))
    return Detections(boxes, seen.table, named_by is not None or merged.renamed, notes)


def _known(merged: Merged, classes: Classes | None, by_role: Mapping[str, Any]) -> Labels:
    """The categories that `classes` and the files name, detected or not."""
    names = [name for output in merged.outputs for name in output.categories]
    names += classes.names.values() if classes else ()
    known = Labels.of(cells.composed(pa.array(names, cells.TEXT)))
    return known.take(selection.having(known, by_role, "category")).used()


def _boxes(
    merged: Merged,
    placed: placing.Placed,
    chosen: selection.Chosen,
    seen: views.Views,
    known: Labels,
) -> pd.DataFrame:
    kept: Any = slice(None) if chosen.boxes.all() else chosen.boxes
    rows, frame = merged.rows, placed.row[kept]
    detector = rows.detector.codes[kept]
    frame_id = frame
    if len(rows.detector.texts) > 1:
        keys = frame.astype(np.int64) * len(rows.detector.texts) + detector
        order, frame_id = np.argsort(keys, kind="stable"), np.empty_like(frame)
        frame_id[order] = np.cumsum(firsts(keys[order]), dtype=np.int32) - 1
    category = Labels.concat([rows.category.take(kept).used(), known.take(slice(0))])
    columns = {
        "scene": seen.scenes.take(placed.frames.scene.codes[frame]),
        "frame": placed.frames.frame.take(frame).categorical(),
        "detector": seen.detectors.take(detector),
        "category": category.categorical(unused=True),
        "score": rows.score[kept],
        "row": rows.row[kept],
        "frame_id": frame_id.astype(np.int32, copy=False),
    }
    return pd.DataFrame(columns, copy=False)
