"""Ultralytics' text labels, a file for each image, and the names in its data YAML.

`Results.save_txt` appends `class x y width height`, then any score, then any track's id.
"""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from metajax.io import text
from metajax.io.detectors import documents
from metajax.io.detectors.schema import Format, Output, rows_of, two_tables

FORMAT = Format("Ultralytics labels", "{file}/{frame}.txt, line {row}", step=1)
_OF_VIDEOS = FORMAT._replace(
    first_frame=1,
    frame_name=r"^(?P<recording>.*)_(?P<number>\d+)$",
    still_name=r"(?i)_0\d+$|(?:^|/)(?:img|image|dsc\w?|dji|pict|rcnx|mfdc|photo|cimg)_\d+$",
)
_MOST_YAML_BYTES = 2**20
_MANY_BOXES = 20
_ONE_CALL_AT_A_TIME = "Give Ultralytics the video itself as its source, not a frame at a time"


def claim(paths: Sequence[Path], *, whole_folder: bool) -> list[Path]:
    """The label files. Beside others they may be empty, and in a folder all may be."""
    numbers = r"\d+(\.0+)?(?![ \t]+-1\s)([ \t]+[-+.\de]+){4}"  # no box is centred on -1
    texts = [x for x in paths if x.suffix.lower() == ".txt" and x.name.lower() != "classes.txt"]
    labelled = (x for x in texts if re.match(numbers, documents.beginning(x)))
    if not whole_folder:
        found = set(labelled)
        folders = {x.parent for x in found}
        return [x for x in texts if x in found or (x.parent in folders and not x.stat().st_size)]
    empty = len(texts) == len(paths) and not any(map(documents.beginning, texts))
    return texts if empty or any(labelled) else []


def read(folder: Path, paths: Sequence[Path]) -> Output:
    found: list[tuple[int, str, int | None, list[float]]] = []
    for path in paths:
        inner = path.parts[len(folder.parts) : -1]
        image = "/".join([*(part for part in inner if part != "labels"), path.stem])
        found.append((0, image, None, []))
        for number, line in enumerate(text.read_text(path).splitlines(), start=1):
            if line.strip():
                found.append((number, image, *_numbers(f"{path}, line {number}", line)))
    # A lone sixth number is a track's id if all of them are whole.
    tracked = all(x[0].is_integer() and x[0] >= 0 for *_, x in found if len(x) == 1)
    scores = [x[0] if len(x) > tracked else None for *_, x in found]
    tracks = [x[-1] if len(x) == 2 or (x and tracked) else np.nan for *_, x in found]
    seen: set[tuple[str, float]] = set()
    for (number, image, *_), score, track in zip(found, scores, tracks, strict=True):
        place = f"{folder}/{image}.txt, line {number}"
        if not 0 <= (score or 0) <= 1:
            raise ValueError(
                f"{place}: expected a probability, from 0 to 1, after the box, found {score:g}"
            )
        if track >= 0 and (image, track) in seen:
            raise ValueError(
                f"{place}: track {track:g} is in this file twice, so the file holds several frames "
                f"and does not say where each ends. {_ONE_CALL_AT_A_TIME}"
            )
        seen.update([(image, track)] if track >= 0 else ())
    if [path.stem for path in paths] == ["image0"] and found[2:]:
        raise ValueError(
            f"{paths[0]} is where Ultralytics appends every image that it is given from memory, "
            f"and does not say where each ends. {_ONE_CALL_AT_A_TIME}"
        )
    lone = np.array(scores[1:] if len(paths) == 1 else [], float)
    if len(lone) >= _MANY_BOXES and np.mean(np.diff(lone) >= 0) > 1 / 3:
        raise ValueError(
            f"{paths[0]} is the only file, and its scores do not fall as those of one frame do, so "
            f"it holds several frames and does not say where each ends. {_ONE_CALL_AT_A_TIME}"
        )
    fields: documents.Fields = {
        "frame": ("file", [row[1] for row in found]),
        "category": ("class", [row[2] for row in found]),
        "score": ("score", scores),
    }
    table = documents.table_of(str(folder), fields, [row[0] for row in found], "line")
    frames, boxes = two_tables(rows_of(table, {}).assign(track=tracks))
    facts = FORMAT if frames["frame"].str.isdigit().any() else _OF_VIDEOS
    if facts.frame_name and frames["frame"].str.contains(r"_0+$").any():  # extracted frames
        facts = facts._replace(first_frame=0)
    return Output(str(folder), facts, frames, boxes, {"files": len(paths)}, source=paths)


def names(path: Path) -> dict[str, str]:
    """`names` is a list, or a mapping from ids."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        document = YAML(typ="base", pure=True).load(text.read_text(path, _MOST_YAML_BYTES))
    except (YAMLError, RecursionError) as error:
        raise ValueError(
            f"{path} is not valid YAML: {' '.join(str(error).split())[:300]}"
        ) from None
    listed = document.get("names") if isinstance(document, dict) else None
    listed = dict(enumerate(listed)) if isinstance(listed, list) else listed
    if not isinstance(listed, dict) or not all(isinstance(x, str) for x in listed.values()):
        raise ValueError(
            f"{path}: expected `names`, a list of names or a mapping from ids to names"
        )
    return {str(key): name for key, name in listed.items()}


def _numbers(place: str, line: str) -> tuple[int, list[float]]:
    """The class, and what follows the box."""
    try:
        numbers = list(map(float, line.split()))
    except ValueError:
        numbers = []
    if len(numbers) > 7:
        raise ValueError(
            f"{place}: a segment, pose or rotated box, whose score cannot be told from its "
            "points: validate with save_json=True instead"
        )
    whole = numbers and numbers[0].is_integer() and numbers[0] >= 0
    if len(numbers) < 5 or not whole or not all(map(math.isfinite, numbers)):
        raise ValueError(
            f"{place}: expected a class id, four numbers and perhaps a score, found {line[:60]!r}"
        )
    return int(numbers[0]), numbers[5:]
