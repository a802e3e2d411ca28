"""MegaDetector's batch output, format 1.0 to 1.6: https://lila.science/megadetector-output-format"""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from metajax.io import cells
from metajax.io.detectors import documents
from metajax.io.detectors.output import Output, Rows

FORMAT = "MegaDetector"
_SINGLE_FRAMES_BY_CHANCE = 4
_FAILURES_SHOWN = 100


def is_megadetector(document: Any) -> bool:
    if isinstance(document, dict) and "detection_categories" in document:
        return True
    images = document.get("images") if isinstance(document, dict) else document
    first = images[0] if isinstance(images, list) and images else None
    return isinstance(first, dict) and ("detections" in first or "failure" in first)


def read(name: str, document: Any, *, whole_videos: bool) -> Output:
    """An image is a frame. A video is a scene of frames, or with `whole_videos` one frame."""
    document = document if isinstance(document, dict) else {"images": document}
    kinds, species = (
        _names(name, document, f"{each}_categories") for each in ("detection", "classification")
    )
    entries = documents.objects(document.get("images"), f"{name}, 'images'")
    files = documents.fields_of(name, entries, frame="file").texts("frame")
    paths = files.texts.take(files.codes).to_pylist()
    found: list[tuple[Any, ...]] = []
    failed, complete = {}, True
    unlisted: collections.Counter[str] = collections.Counter()
    in_videos = collections.defaultdict(set)
    for number, (entry, path) in enumerate(zip(entries, paths, strict=True), start=1):
        place, path = f"{name}, record {number}", path.replace("\\", "/")
        if entry.get("failure") is not None:
            failed[number] = path
            found.append((number, None, path, None, None))
            continue
        boxes = documents.objects(entry.get("detections"), f"{place}, field 'detections'")
        video = "frames_processed" in entry or any("frame_number" in box for box in boxes)
        split = video and not whole_videos
        scene, frames = (path, _frames(place, entry)) if split else (None, [path])
        processed = set(frames)
        complete &= bool(frames)
        found += [(number, scene, frame, None, None) for frame in frames]
        for box, category, score in _categories(place, boxes, kinds, species, unlisted):
            frame = box.get("frame_number") if split else path
            if isinstance(frame, list | dict) or (frames and frame not in processed):
                raise ValueError(
                    f"{place}, field 'frame_number': expected one of 'frames_processed', "
                    f"found {documents.shown(frame)}"
                )
            found.append((number, scene, frame, category, score))
            if len(frames) > 1:
                in_videos[path, category].add(frame)

    numbers, *columns = ([row[place] for row in found] for place in range(5))
    fields = {"scene": "file", "frame": "frame_number", "category": "category", "score": "conf"}
    values = {role: (x, each) for (role, x), each in zip(fields.items(), columns, strict=True)}
    table = documents.table_of(name, values, numbers)
    scenes = table.texts("scene", required=False)
    del table.columns["scene"]
    rows = Rows.of(table, {})._replace(scene=scenes, failed=np.isin(numbers, list(failed)))
    if unlisted and rows.category.blank().all():
        raise ValueError(f"{name}: 'detection_categories' lacks the class id {min(unlisted)!r}")
    notes: dict[str, Any] = {
        "failed": len(failed),
        "failed_files": list(failed.values())[:_FAILURES_SHOWN],
        "boxes_of_unlisted_categories": dict(unlisted),
    }
    warnings = [f"{name}: boxes of the unlisted class id {x!r} were left out" for x in unlisted]
    if in_videos and all(len(frames) == 1 for frames in in_videos.values()):
        warning = f"{name} seems to keep one representative frame for each category in a video"
        if len(in_videos) > _SINGLE_FRAMES_BY_CHANCE:
            raise ValueError(
                f"{warning}, which gives no rates per frame: save every frame's detections, or "
                "count each video as one frame with --frames-per-scene 1"
            )
        warnings.append(warning)
    info = document.get("info")
    maker = f"{FORMAT} {info.get('detector') if isinstance(info, dict) else None}"
    return Output(
        name,
        FORMAT,
        rows,
        notes,
        unit="record",
        complete=complete,
        maker=maker,
        names={} if species else kinds,
        categories=[*kinds.values(), *species.values()],
        warnings=warnings,
    )


def _names(name: str, document: dict[str, Any], key: str) -> dict[str, str]:
    names = document.get(key) or {}
    if not isinstance(names, dict) or not all(
        isinstance(x, str) and x.strip() for x in names.values()
    ):
        raise ValueError(f"{name}, {key!r}: expected an object that gives each id a name")
    return {key: x.strip() for key, x in names.items()}


def _frames(place: str, entry: dict[str, Any]) -> list[int]:
    """Empty for a video from before format 1.5, which did not list them."""
    frames = entry.get("frames_processed") or []
    if not isinstance(frames, list) or not all(isinstance(x, int | float) for x in frames):
        raise ValueError(f"{place}, field 'frames_processed': expected a list of frame numbers")
    return frames


def _categories(
    place: str,
    boxes: list[dict[str, Any]],
    kinds: dict[str, str],
    species: dict[str, str],
    unlisted: collections.Counter[str],
) -> Iterator[tuple[dict[str, Any], str, float]]:
    """A classified box is its best species, with the product of the two confidences."""
    for box in boxes:
        kind = box.get("category")
        if not isinstance(kind, str | int) or kind == "":
            found = documents.shown(kind)
            raise ValueError(f"{place}, field 'category': expected a class id, found {found}")
        if kinds and str(kind) not in kinds:  # the specification calls this no detection
            unlisted[str(kind)] += 1
            continue
        category = kinds.get(str(kind), str(kind))
        score = _probability(place, "conf", box.get("conf", box.get("confidence")))
        if pairs := box.get("classifications"):
            if not isinstance(pairs, list) or any(type(x) is not list or len(x) < 2 for x in pairs):
                raise ValueError(f"{place}, field 'classifications': expected [id, score] pairs")
            chances = [_probability(place, "classifications", pair[1]) for pair in pairs]
            best = pairs[chances.index(max(chances))]
            if str(best[0]) not in species:
                raise ValueError(
                    f"{place}: 'classification_categories' lacks the class id "
                    + documents.shown(best[0])
                )
            category, score = species[str(best[0])], score * max(chances)
        yield box, category, score


def _probability(place: str, field: str, value: Any) -> float:
    number = cells.to_number(value) if isinstance(value, str) else value
    if type(number) not in (int, float) or not 0 <= number <= 1:
        raise ValueError(
            f"{place}, field {field!r}: expected a probability, from 0 to 1, "
            f"found {documents.shown(value)}"
        )
    return float(number)
