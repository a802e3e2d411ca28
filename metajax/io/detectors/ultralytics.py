"""Ultralytics' text labels, a file for each image, and the names in its data YAML."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from metajax.io import text
from metajax.io.detectors import documents
from metajax.io.detectors.output import Output, Rows

FORMAT = "Ultralytics labels"
VIDEO_FRAME = r"^(?P<video>.*)_(?P<number>\d+)$"
_MOST_YAML_BYTES = 2**20


def is_labels(path: Path) -> bool:
    numbers = r"\d+(\.0+)?([ \t]+[-+.\de]+){4}"
    return path.suffix.lower() == ".txt" and bool(re.match(numbers, documents.beginning(path)))


def read(folder: Path, paths: Sequence[Path]) -> Output:
    """A line is `class x y width height`, then a score if one was saved, then a track's id."""
    found: list[tuple[int, str, str | None, list[float]]] = []
    for path in paths:
        parts = path.relative_to(folder).with_suffix("").parts
        image = "/".join([*(part for part in parts[:-1] if part != "labels"), parts[-1]])
        found.append((0, image, None, []))
        for number, line in enumerate(text.read_text(path).splitlines(), start=1):
            if line.strip():
                kind, *extras = _numbers(f"{path}, line {number}", line)
                found.append((number, image, str(int(kind)), extras))
    # A lone sixth number is a track's id if all of them are whole.
    lone = [extras[0] for *_, extras in found if len(extras) == 1]
    tracked = all(x.is_integer() and x >= 0 for x in lone)
    scores: list[float | None] = []
    for number, image, _, extras in found:
        scores.append(None if len(extras) <= tracked else extras[0])
        if not 0 <= (scores[-1] or 0) <= 1:
            raise ValueError(
                f"{folder / image}.txt, line {number}: "
                f"expected a probability, from 0 to 1, after the box, found {extras[0]:g}"
            )
    fields: dict[str, tuple[str, list[Any]]] = {
        "frame": ("file", [row[1] for row in found]),
        "category": ("class", [row[2] for row in found]),
        "score": ("score", scores),
    }
    table = documents.table_of(str(folder), fields, [row[0] for row in found], "line")
    return Output(str(folder), FORMAT, Rows.of(table, {}), {"files": len(paths)}, unit="line")


def names(path: Path) -> dict[str, str]:
    """`names` is a list, or a mapping from ids."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    text.size_of(path, _MOST_YAML_BYTES)
    try:
        document: Any = YAML(typ="base", pure=True).load(text.read_text(path))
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


def _numbers(place: str, line: str) -> list[float]:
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
    return [numbers[0], *numbers[5:]]
