"""From detectors' files to their boxes, and the number of frames in which each saw each scene."""

import collections
from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells, files, keys
from metajax.io import labels as labelling
from metajax.io.detectors import scenes as grouping
from metajax.io.detectors import selection, views
from metajax.io.detectors.classes import ClassesSource, named, read_classes
from metajax.io.detectors.frames import FramesSource, read_listing
from metajax.io.detectors.joined import Joined, join
from metajax.io.detectors.schema import Detections, Options
from metajax.io.detectors.sources import Sources, read_sources
from metajax.io.reader import Where


class Arrangement(Protocol):
    """Another way than `scenes` to group frames, which also gets to see what was read."""

    def group(self, joined: Joined) -> grouping.Scenes: ...

    def keep(self, chosen: selection.Chosen) -> None: ...


def read_detections(
    sources: Sources,
    *,
    frames: FramesSource | None = None,
    frames_per_scene: int | None = None,
    scenes: int | str | None = None,
    classes: ClassesSource | None = None,
    one_per_scene: bool = False,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
    files_are: str | None = None,
    first_frame: float | None = None,
    first_class_id: int | None = None,
    image_ids: str | None = None,
    missing: Collection[str] = (),
    labels: Collection[str] = (),
    ignore_case: bool | None = None,
    arrangement: Arrangement | None = None,
) -> Detections:
    """Read detectors' output in any format of `docs/detector-files.md`.

    The arguments from `files_are` on choose between two readings, where the files cannot.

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
        files_are: whether several sources are different "detectors" or different "recordings".
        first_frame: the number of every recording's first frame, from which windows are cut.
        first_class_id: the detections' id for the first of `classes`.
        image_ids: whether the detections' images go by the "ids" or the file "names" of `frames`.
        missing: categories that mark a missing answer, such as "NA".
        labels: categories that only look like such a mark.
        ignore_case: whether detectors or annotators such as Ann and ANN are the same.
        arrangement: groups the frames in place of `scenes`.
    """
    if frames is not None and frames_per_scene is not None:
        raise ValueError("give --frames or --frames-per-scene, not both")
    if frames_per_scene is not None and not (
        1 <= frames_per_scene < 2**31 and frames_per_scene == int(frames_per_scene)
    ):
        raise ValueError(
            f"--frames-per-scene must be a whole number from 1, not {frames_per_scene}"
        )
    for option, value, choices in [
        ("--files-are", files_are, ("detectors", "recordings")),
        ("--first-class-id", first_class_id, (0, 1)),
        ("--image-ids", image_ids, ("ids", "names")),
    ]:
        if value not in (None, *choices):
            raise ValueError(f"{option} must be {choices[0]} or {choices[1]}, not {value!r}")
    rule, stated = grouping.parse(scenes), frames_per_scene and int(frames_per_scene)
    by_role, by_column = selection.split(where or {})
    names = None if classes is None else read_classes(classes)
    known = list(names.names.values()) if names else []
    missing, labels = ([x] if isinstance(x, str) else list(map(str, x)) for x in (missing, labels))
    listed = frames is not None
    labels = [*labels, *known]
    options = Options(
        columns, by_column, stated, listed, rule, one_per_scene, missing, labels, ignore_case
    )._replace(timed=isinstance(rule, int) or arrangement is not None)

    read = read_sources(sources, options, files_are)
    read = read._replace(
        outputs=[named(x, names, first_class_id) if names else x for x in read.outputs]
    )
    pa.default_memory_pool().release_unused()  # the files' text
    listing = None if frames is None else read_listing(frames, columns, by_column)
    joined = join(
        read, listing, grouped=rule is not None, ignore_case=ignore_case, image_ids=image_ids
    )
    grouped = (
        arrangement.group(joined)
        if arrangement
        else grouping.group(joined, rule, stated, first_frame)
    )
    chosen = selection.choose(joined, grouped, listing, where or {})
    if arrangement:
        arrangement.keep(chosen)
    seen = views.count(joined, grouped, chosen, named_by_files=read.named_by == "file")

    known += [name for output in joined.outputs for name in output.categories]
    declared = pd.Index(cells.composed(pa.array(known, cells.TEXT)).to_pylist(), dtype=str)
    declared = declared[selection.having(declared, by_role, "category")]
    boxes, seen = _by_name(joined, grouped, chosen, seen, declared)
    notes = _describe(joined, chosen, boxes["category"].cat.categories)
    notes["frames"] = listing.notes if listing else grouped.counted or "the files"
    notes["warnings"] += read.warnings + files.describe_skipped(listing.skipped if listing else {})
    notes["warnings"] += grouped.warnings
    if grouped.sizes is not None and not arrangement:
        notes["warnings"].append(
            "without --frames, a scene in which nothing was detected is unknown"
            + (" if it lies before the first detection or after the last" * isinstance(rule, int))
        )
    return Detections(boxes, seen, joined.named, notes)


def _by_name(
    joined: Joined,
    grouped: grouping.Scenes,
    chosen: selection.Chosen,
    seen: pd.DataFrame,
    declared: "pd.Index[str]",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The boxes and the views, with names in natural order in place of positions."""
    boxes = joined.boxes if chosen.boxes.all() else joined.boxes[chosen.boxes]
    frame, frames = boxes["frame"].to_numpy(), joined.frames
    place, detector = (frames[name].to_numpy() for name in ("place", "detector"))

    def ordered(
        names: "pd.Index[str] | pd.Series[str] | pd.Categorical", used: np.ndarray
    ) -> pd.Categorical:
        every = names if isinstance(names, pd.Categorical) else labelling.encode(pd.Series(names))
        kept = np.zeros(len(every.categories), bool)
        kept[every.codes[used]] = True
        return labelling.in_order(every, kept)

    titles = grouped.scene.categories
    scenes = ordered(
        labelling.of_distinct(np.arange(len(titles)), titles), seen["scene"].to_numpy()
    )
    detectors = ordered(joined.detectors["name"], seen["detector"].to_numpy())
    category = pd.Categorical(boxes["category"])
    every = category.categories.append(declared)
    used = np.append(pd.unique(category.codes), np.arange(len(category.categories), len(every)))
    detected = np.zeros(len(frames), bool)
    detected[frame] = True
    columns = {
        "scene": scenes.take(grouped.scene.codes[place]).take(frame),
        "frame": ordered(grouped.frame, place[detected]).take(place).take(frame),
        "detector": detectors.take(detector).take(frame),
        "category": ordered(every, used).take(category.codes),
        "score": boxes["score"].to_numpy(float),
        "row": boxes["row"].to_numpy(np.int32),
        "frame_id": frames["id"].to_numpy()[frame],
    }
    views = {
        "scene": scenes[seen["scene"].to_numpy()],
        "detector": detectors[seen["detector"].to_numpy()],
    }
    order = np.argsort(
        keys.packed([x.codes for x in views.values()], [len(scenes), len(detectors)])
    )
    ordered_views = {name: x[order] for name, x in views.items()}
    seen = pd.DataFrame({**ordered_views, "frames": seen["frames"].to_numpy()[order]}, copy=False)
    return pd.DataFrame(columns, copy=False), seen


def _describe(
    joined: Joined, chosen: selection.Chosen, categories: "pd.Index[str]"
) -> dict[str, Any]:
    outputs = joined.outputs
    left_out = sum((collections.Counter(x.left_out) for x in outputs), collections.Counter[str]())
    left_out += {"detections that --where does not keep": int((~chosen.boxes).sum())}
    left_out += {"frames that --frames does not list": int((joined.frames["place"] < 0).sum())}
    warnings = [warning for output in outputs for warning in output.warnings]
    warnings += [f"left out {what}: {count:,}" for what, count in left_out.items()]
    spellings, meanings = collections.defaultdict(list), collections.defaultdict(set)
    for name in categories:
        spellings[name.casefold().rstrip(".")].append(name)
    warnings += [
        f"{' and '.join(map(repr, names))} are different categories"
        for names in spellings.values()
        if len(names) > 1
    ]
    for key, name in (item for output in outputs for item in (output.names or {}).items()):
        meanings[key].add(name)
    return {
        "files": [{"name": x.name, "format": x.format.name, **x.notes} for x in outputs],
        "names_are_paths": any(x.format.names_are_paths for x in outputs),
        "class_ids": {key: names.pop() for key, names in meanings.items() if len(names) == 1},
        "left_out": dict(left_out),
        "warnings": warnings,
    }
