"""Back to a detector's own files: for its boxes and tracks, and to write them without some boxes.

A fit of scenes needs neither, so the formats' readers pass over them.
"""

import collections
import csv
import io
import itertools
import json
import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from jaxtyping import Bool, Float

from metajax.io import cells, delimited, files, labels, sheets, text
from metajax.io.detectors import coco, documents, megadetector, mot, plain
from metajax.io.detectors.documents import Record
from metajax.io.detectors.schema import Output
from metajax.io.reader import read_table
from metajax.io.table import Table

_ALIASES = {
    "track": ("tracker_id", "track_id", "object_id"),
    "left": ("x_min", "x1", "x", "bb_left"),
    "top": ("y_min", "y1", "y", "bb_top"),
    "right": ("x_max", "x2"),
    "bottom": ("y_max", "y2"),
    "width": ("w", "bb_width"),
    "height": ("h", "bb_height"),
}
ROLES = tuple(_ALIASES)

type Kept = Bool[np.ndarray, " box"]
type Content = bytes | pd.DataFrame


class Original(NamedTuple):
    """Its arrays have a row for each of an `Output`'s boxes."""

    corners: Float[np.ndarray, "box 4"]
    """Left, top, right and bottom, in pixels or in shares of the picture. NaN if unknown."""
    track: pd.Categorical
    """An id, or "" for a box without one."""
    frame_rate: Float[np.ndarray, " box"]
    columns: dict[str, str]
    keeping: Callable[[Kept], dict[Path, Content]] | None
    """Each file with only these of its boxes, and all else as it was."""


class CleanedFile(NamedTuple):
    """A file in the format in which it came. Several are a ZIP archive."""

    name: str
    content: bytes

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.content)


def reopen(output: Output, columns: Mapping[str, str]) -> Original:
    """`columns` has the user's own names for any of `ROLES`."""
    count, source = len(output.boxes), output.source
    blank = Original(
        np.full((count, 4), np.nan, np.float32),
        _tracks(output.boxes["track"] if "track" in output.boxes else np.full(count, np.nan)),
        np.full(count, np.nan, np.float32),
        {},
        None,
    )
    if isinstance(source, Path) and not source.is_file():  # a pipe can be read only once
        return blank
    if not isinstance(source, Path | pd.DataFrame):
        return _of_labels(source, blank)
    if isinstance(source, Path) and documents.is_json(source):
        of_json = {coco.FORMAT.name: _of_coco, megadetector.FORMAT.name: _of_megadetector}
        return of_json.get(output.format.name, lambda *_: blank)(source, blank)
    return _of_table(source, output, columns, blank)


def cleaned(opened: Sequence[Original], kept: Kept) -> CleanedFile | pd.DataFrame | None:
    """None if some file's format cannot be written."""
    ends = np.cumsum([len(x.track) for x in opened])
    parts: list[tuple[Path, Content]] = []
    for original, own in zip(opened, np.split(kept, ends[:-1]), strict=True):
        if original.keeping is None:
            return None
        parts += original.keeping(own).items()
    if len(parts) == 1:
        ((path, content),) = parts
        return (
            CleanedFile(f"cleaned{path.suffix}", content) if isinstance(content, bytes) else content
        )
    root = os.path.commonpath([path.absolute().parent for path, _ in parts] or [Path()])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, (path, content) in enumerate(parts, start=1):
            name = path.absolute().relative_to(root)
            if isinstance(content, pd.DataFrame):
                name, content = (
                    name.with_name(f"{name.stem} {number}.csv"),
                    content.to_csv(index=False).encode(),
                )
            archive.writestr(name.as_posix(), content)
    return CleanedFile("cleaned.zip", packed.getvalue())


def _tracks(ids: "pd.Series[float] | np.ndarray") -> pd.Categorical:
    codes, distinct = pd.factorize(ids)
    return labels.from_codes(codes, [*(f"{x:.0f}" for x in distinct), ""])


def _from_sizes(boxes: Sequence[Sequence[float] | None] | np.ndarray) -> np.ndarray:
    if not isinstance(boxes, np.ndarray):
        boxes = np.array([x if x and len(x) == 4 else [np.nan] * 4 for x in boxes], float)
    corners = boxes.reshape(-1, 4).astype(np.float32)
    corners[:, 2:] += corners[:, :2]
    return corners


def _of_table(
    source: Path | pd.DataFrame, output: Output, columns: Mapping[str, str], blank: Original
) -> Original:
    row, used = output.boxes["row"].to_numpy(), output.notes.get("columns", {})

    def misfit(header: Sequence[object]) -> tuple[int, int]:
        return len(set(map(cells.simplify, used.values())) - set(map(cells.simplify, header))), 0

    def keeping(kept: Kept) -> dict[Path, Content]:
        # One row may stand for several windows of sound.
        dropped = np.bincount(row, minlength=1) > 0
        dropped[row[kept]] = False
        gone = np.flatnonzero(dropped)
        if isinstance(source, pd.DataFrame):
            return {Path("table"): source.iloc[np.delete(np.arange(len(source)), gone)]}
        if source.suffix.lower() in files.WORKBOOKS:
            sheet = sheets.open_sheet(source, misfit)
            whole = sheet.read(list(range(len(sheet.header)))).set_axis(list(sheet.header), axis=1)
            return {source: whole.drop(gone)}
        if source.suffix.lower() == ".parquet":
            table, sink = pyarrow.parquet.read_table(source), pa.BufferOutputStream()
            pyarrow.parquet.write_table(
                table.take(np.delete(np.arange(len(table)), gone - 1)), sink
            )
            return {source: sink.getvalue().to_pybytes()}
        return {source: _without_rows(source, gone, misfit)}

    found, table = blank._replace(keeping=keeping), None
    if output.format.name == mot.FORMAT.name and isinstance(source, Path):
        table, frame_rate = mot.boxes_and_frame_rate(source)
        found.frame_rate[:] = frame_rate
    elif output.format.name == plain.FORMAT.name:
        names = {cells.simplify(x) for role in ROLES for x in (role, *_ALIASES[role])}
        if columns or not names.isdisjoint(map(cells.simplify, output.notes["ignored_columns"])):
            own = {role: used[role] for role in ("frame", "category") if role in used}
            table = read_table(
                source,
                [list(own)],
                ROLES,
                columns={**own, **columns},
                aliases=_ALIASES,
                others=False,
                may_be_empty=True,
            )
    return (
        found if table is None else _with_boxes(found, table, table.rows.get_indexer(pd.Index(row)))
    )


def _with_boxes(found: Original, table: Table, places: np.ndarray) -> Original:
    roles: list[str] = []
    for far in (("right", "bottom"), ("width", "height")):
        if not roles and all(x in table for x in ("left", "top", *far)):
            roles = ["left", "top", *far]
            boxes = np.stack([table.numbers(x)[places] for x in roles], axis=1, dtype=np.float32)
            found = found._replace(corners=boxes if "right" in far else _from_sizes(boxes))
    if "track" in table:
        roles.append("track")
        track = table.texts("track", required=False)
        untracked = track.categories.str.lower().isin([*cells.MISSING, "-1"])
        ids = track.categories.where(~untracked, "")
        found = found._replace(track=labels.from_codes(track.codes[places], cells.arrow(ids)))
    return found._replace(columns={x: str(table.columns[x].name) for x in roles})


def _without_rows(path: Path, rows: np.ndarray, misfit: delimited.Misfit) -> bytes:
    """The other lines stay as they are, byte for byte."""
    content = path.read_bytes()
    wide = b"\0" in content
    encoding = text.decode(path, content)[1] if wide else "latin_1"
    content = content.decode(encoding).encode() if wide else content
    characters = np.frombuffer(content, np.uint8)
    # As for the parser, a carriage return ends a row too, unless a line feed follows.
    breaks = characters == ord("\n")
    breaks |= (characters == ord("\r")) & ~np.append(breaks[1:], False)
    ends = np.flatnonzero(breaks) + 1
    row = np.arange(1, len(ends) + 2)
    quotes = np.bincount(np.searchsorted(ends, np.flatnonzero(characters == ord('"')), "right"))
    lengths = np.diff(ends, prepend=0, append=len(content))
    if (quotes % 2).any() and misfit([])[0]:  # a quoted cell may run over several lines
        header = delimited.find_header(delimited.load(path), misfit)
        lines = (
            content[end - n : end].decode("latin_1")
            for end, n in zip(lengths.cumsum(), lengths, strict=True)
        )
        body = csv.reader(
            itertools.islice(lines, header.last_line, None),
            delimiter=header.separator,
            skipinitialspace=True,
        )
        spans = np.diff([0, *(body.line_num for _ in body)]).astype(int)
        row[: header.last_line] = 0
        row[header.last_line :] = header.row + 1 + np.arange(len(spans)).repeat(spans)
    left = characters[np.isin(row, rows, invert=True).repeat(lengths)].tobytes()
    return left.decode().encode(encoding) if wide else left


class _Result(Record):
    bbox: list[float] | None = None
    track_id: float | None = None


def _of_coco(path: Path, blank: Original) -> Original:
    document = documents.load(path)
    records = document.decode(list[_Result])

    def keeping(kept: Kept) -> dict[Path, Content]:
        each = itertools.compress(document.decode(list[msgspec.Raw]), kept.tolist())
        return {path: msgspec.json.encode(list(each))}

    tracks = np.array([x.track_id for x in records], float)
    return blank._replace(
        corners=_from_sizes([x.bbox for x in records]),
        track=_tracks(np.where(tracks < 0, np.nan, tracks)),
        keeping=keeping,
    )


def _of_megadetector(path: Path, blank: Original) -> Original:
    document = documents.load(path)
    whole = json.loads(document.content)
    images = whole["images"] if document.fields else whole
    places = list(megadetector.places_of_boxes(document))

    def keeping(kept: Kept) -> dict[Path, Content]:
        gone = collections.defaultdict(set)
        for image, box in itertools.compress(places, ~kept):
            gone[image].add(box)
        now = list(images)
        for image, boxes in gone.items():
            left = [x for box, x in enumerate(images[image]["detections"]) if box not in boxes]
            now[image] = images[image] | {"detections": left}
            if "max_detection_conf" in now[image]:
                best = max((float(x.get("conf", 0)) for x in left), default=0.0)
                now[image]["max_detection_conf"] = best
        return {
            path: json.dumps(whole | {"images": now} if document.fields else now, indent=1).encode()
        }

    boxes = msgspec.convert(
        [images[i]["detections"][j] for i, j in places], list[_Result], strict=False
    )
    rates = pd.to_numeric(
        pd.Series([images[i].get("frame_rate") for i, _ in places], dtype=object), errors="coerce"
    )
    return blank._replace(
        corners=_from_sizes([x.bbox for x in boxes]),
        frame_rate=rates.to_numpy(float),
        keeping=keeping,
    )


def _of_labels(paths: Sequence[Path], blank: Original) -> Original:
    """Ultralytics gives a box's centre and size."""
    lines = {x: [line for line in text.read_text(x).splitlines() if line.strip()] for x in paths}

    def keeping(kept: Kept) -> dict[Path, Content]:
        flags = iter(kept)
        return {
            path: "".join(f"{line}\n" for line in own if next(flags)).encode()
            for path, own in lines.items()
        }

    boxes = np.array([line.split()[1:5] for own in lines.values() for line in own], float).reshape(
        -1, 4
    )
    boxes[:, :2] -= boxes[:, 2:] / 2
    return blank._replace(corners=_from_sizes(boxes), keeping=keeping)
