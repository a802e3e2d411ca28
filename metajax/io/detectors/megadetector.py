"""MegaDetector's batch output, format 1.0 to 1.6: https://lila.science/megadetector-output-format"""

import collections
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec

from metajax.io.detectors import documents
from metajax.io.detectors.documents import Document, Id, Probability, Record
from metajax.io.detectors.schema import Format, Options, Output, rows_of, two_tables

FORMAT = Format("MegaDetector", "{file}, record {row}", lists_empty_frames=True)
# What classifiers call a box that holds nothing, and one whose species they cannot tell.
NOTHING = ("blank", "empty", "false detection", "false trigger", "background", "nothing")
UNKNOWN = ("no cv result", "unknown")
_SINGLE_FRAMES_BY_CHANCE = 4
_FAILURES_SHOWN = 100

type Row = tuple[int, str | None, Id | None, str | None, float | None]
"""A record's number, the video, the frame, and a box's category and score."""
type _Confidence = Annotated[float, msgspec.Meta(ge=-1, le=1)]
type _Name = Annotated[str, msgspec.Meta(pattern=r"\S")]


class _Species(Record, array_like=True):
    id: int | str
    score: Probability


class _Box(Record):
    category: int | _Name
    conf: _Confidence | None = None
    confidence: _Confidence | None = None
    classifications: list[_Species] | None = None
    frame_number: int | float | None = None


class _Image(Record):
    file: _Name | int
    failure: object = None
    detections: list[_Box] | None = None
    frames_processed: list[int | float] | None = None


class _Batch(Record):
    images: list[_Image]
    info: object = None
    detection_categories: dict[str, _Name] | None = None
    classification_categories: dict[str, _Name] | None = None


def read(document: Document, options: Options) -> Output | None:
    """An image is a frame. A video is a recording, or with one frame to a scene it is a frame."""
    name, fields = document.name, [*(document.fields or ()), *document.first_record("images")]
    if {"detection_categories", "detections", "failure"}.isdisjoint(fields):
        return None
    batch, kinds, species = _decode(document)
    rows: list[Row] = []
    failed, complete = {}, True
    left_out: collections.Counter[str] = collections.Counter()
    in_videos = collections.defaultdict(set)
    for number, image in enumerate(batch.images, start=1):
        place, path = f"{name}, record {number}", str(image.file).replace("\\", "/")
        if image.failure is not None:
            failed[number] = path
            rows.append((number, None, path, None, None))
            continue
        if image.detections is None:
            raise ValueError(f"{place}, field 'detections': expected a list, found nothing")
        numbered = any(box.frame_number is not None for box in image.detections)
        video = (numbered or image.frames_processed is not None) and options.frames_per_scene != 1
        # Before format 1.5, a video did not list its frames.
        frames: Sequence[Id] = (image.frames_processed or []) if video else [path]
        complete &= bool(frames)
        rows += [(number, path if video else None, frame, None, None) for frame in frames]
        processed = set(frames)
        for box, category, score in _classified(place, image.detections, kinds, species, left_out):
            frame = box.frame_number if video else path
            if frames and frame not in processed:
                raise ValueError(
                    f"{place}, field 'frame_number': expected one of 'frames_processed', "
                    f"found {frame}"
                )
            rows.append((number, path if video else None, frame, category, score))
            if len(frames) > 1:
                in_videos[path, category].add(frame)

    output = output_of(name, FORMAT._replace(lists_empty_frames=complete), rows, failed, left_out)
    if unlisted := [x for x in left_out if "lacks" in x and output.boxes.empty]:
        raise ValueError(f"{name} has only {min(unlisted)}")
    warning = f"{name} seems to keep one representative frame for each category in a video"
    sparse = bool(in_videos) and all(len(each) == 1 for each in in_videos.values())
    if sparse and len(in_videos) > _SINGLE_FRAMES_BY_CHANCE:
        raise ValueError(
            f"{warning}, which gives no rates per frame: save every frame's detections, or "
            "count each video as one frame with --frames-per-scene 1"
        )
    info = batch.info if isinstance(batch.info, dict) else {}
    declared = [*kinds.values(), *species.values()]
    return output._replace(
        maker=f"{FORMAT.name} {info.get('detector')}",
        names={} if species else kinds,
        categories=[x for x in declared if _last_rank(x) not in (*NOTHING, *UNKNOWN)],
        warnings=[warning] if sparse else [],
    )


def places_of_boxes(document: Document) -> Iterator[tuple[int, int]]:
    """Of each box that `read` gives: its record, and its place in that record's list, from 0."""
    batch, kinds, species = _decode(document)
    for record, image in enumerate(batch.images):
        for place, box in enumerate(image.detections or [] if image.failure is None else []):
            if list(_classified("", [box], kinds, species, collections.Counter())):
                yield record, place


def _decode(document: Document) -> tuple[_Batch, dict[str, str], dict[str, str]]:
    batch = document.decode(_Batch) if document.fields else _Batch(document.decode(list[_Image]))
    kinds, species = (
        {key: x.strip() for key, x in (names or {}).items()}
        for names in (batch.detection_categories, batch.classification_categories)
    )
    return batch, kinds, species


def output_of(
    name: str, facts: Format, rows: list[Row], failed: dict[int, str], left_out: dict[str, int]
) -> Output:
    """From rows of images and their boxes, and the path of each record that `failed`."""
    fields = {"scene": "file", "frame": "frame_number", "category": "category", "score": "conf"}
    values = {x: (fields[x], [row[i] for row in rows]) for i, x in enumerate(fields, start=1)}
    table = documents.table_of(name, values, [row[0] for row in rows])
    checked = rows_of(table, {}, blank_scenes=True)
    notes: dict[str, Any] = {
        "failed": len(failed),
        "failed_files": list(failed.values())[:_FAILURES_SHOWN],
    }
    frames, boxes = two_tables(checked.assign(failed=checked["row"].isin(failed)))
    return Output(
        name, facts, frames, boxes, notes, left_out={**left_out, "failed files": len(failed)}
    )


def _classified(
    place: str,
    boxes: list[_Box],
    kinds: dict[str, str],
    species: dict[str, str],
    left_out: collections.Counter[str],
) -> Iterator[tuple[_Box, str, float]]:
    """A classified box is its best species, with the product of the two confidences."""
    for box in boxes:
        kind, score = str(box.category), box.confidence if box.conf is None else box.conf
        if score is None:
            raise ValueError(f"{place}, field 'conf': expected a probability, found nothing")
        category, repeat = kinds.get(kind, kind), score < 0
        if box.classifications:
            best = max(box.classifications, key=lambda each: each.score)
            if str(best.id) not in species:
                raise ValueError(
                    f"{place}: 'classification_categories' lacks the class id {best.id!r}"
                )
            if _last_rank(species[str(best.id)]) not in UNKNOWN:
                category, score = species[str(best.id)], score * best.score
        if kinds and kind not in kinds:  # the specification calls this no detection
            left_out[f"boxes whose list of categories lacks the class id {kind!r}"] += 1
        elif repeat:  # repeat-detection elimination negates the confidence of a false alarm
            left_out["boxes marked as repeat detections"] += 1
        elif _last_rank(category) in NOTHING:
            left_out[f"boxes classified as {_last_rank(category)!r}"] += 1
        else:
            yield box, category, score


def _last_rank(name: str) -> str:
    """A name may be a whole taxonomy, between semicolons."""
    return name.rpartition(";")[2].lower()
