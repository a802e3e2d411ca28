"""The two tables that every format returns, and the facts that it declares of itself."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells, keys, labels
from metajax.io.reader import Where, matches
from metajax.io.table import Table


class Options(NamedTuple):
    """The arguments of `read_detections` on which the reading of one file depends."""

    columns: Mapping[str, str] | None
    where: Where
    """Only the conditions on a table's other columns."""
    frames_per_scene: int | None
    listed: bool
    """Whether there is a list of frames."""
    scenes: int | re.Pattern[str] | None
    one_per_scene: bool
    missing: Collection[str]
    labels: Collection[str]
    ignore_case: bool | None = None
    timed: bool = False
    """Whether it matters when in its recording a frame is."""

    @property
    def cut(self) -> bool:
        """Whether an option gives the scenes, so that a file need not be one."""
        return self.listed or self.scenes is not None


class Format(NamedTuple):
    name: str
    place: str = "{file}, row {row}"
    """How an error names a row."""
    lists_empty_frames: bool = False
    step: float | None = None
    """How far the numbers of successive frames are apart. None if frames only have names."""
    may_skip_frames: bool = True
    """Whether a user may have analysed only every nth frame."""
    first_frame: float | None = None
    """The number with which every recording starts, if that is known."""
    frame_name: str | None = None
    """A pattern with the groups `recording` and `number`, if a frame's name holds both."""
    still_name: str | None = None
    """A pattern for the names that fit `frame_name` too, but are a camera's stills."""
    names_are_paths: bool = True
    """Whether other files may write these names without folder or extension."""
    one_recording: bool = False
    """A file is one recording, which nothing in it names."""
    first_class_ids: tuple[int, ...] = (0,)
    """The ids that the first of a list of classes may have."""
    in_seconds: bool = False
    """A frame is named by the time at which it starts, and lasts for `step`."""


class Output(NamedTuple):
    """What one file holds, or one folder with a file for each frame."""

    name: str
    format: Format
    frames: pd.DataFrame
    """A row for each frame that it mentions and each detector. `recording` (a video, a sound file
    or a scene), `frame`, `detector` and an image's `file_name` are labels, "" if it omits them.
    `row` is the first mention, and a frame that `failed` is none after all. `kept` and `dropped`
    say whether the conditions of `where` keep any of its rows, and whether they drop any."""
    boxes: pd.DataFrame
    """A row for each detection: `frame` (a position in `frames`), `category`, `score`, `row` and
    `kept`, and any other column that the format has, such as `track`."""
    notes: dict[str, Any]
    maker: str | None = None
    """Files of one maker about different recordings are parts of one detector's output."""
    title: str = ""
    """What its one recording is called when that is a scene."""
    names: Mapping[str, str] | None = None
    """The file's own names of class ids. None if its categories may still be ids."""
    categories: Sequence[str] = ()
    """Those that the file declares."""
    vocabulary: str | None = None
    """Which of a species' names it uses."""
    filtered: frozenset[str] = frozenset()
    """The conditions of `where` that name one of its columns."""
    left_out: Mapping[str, int] = {}
    warnings: Sequence[str] = ()
    source: Path | pd.DataFrame | Sequence[Path] = ()
    """What was read, for `originals.py` to go back to."""

    def has(self, role: str) -> bool:
        return role in self.notes.get("columns", ())

    def place(self, row: int, frame: str) -> str:
        return self.format.place.format(file=self.name, row=row, frame=frame)

    def assign(self, **columns: "str | pd.Series[str]") -> "Output":
        coded = {
            name: labels.repeated(x, len(self.frames)) if isinstance(x, str) else labels.encode(x)
            for name, x in columns.items()
        }
        return self._replace(frames=self.frames.assign(**coded))

    def texts(self, name: str) -> "pd.Series[str]":
        return labels.written_out(self.frames[name])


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
    """For a summary: formats, columns, what was left out, and how frames were counted."""


_NAMES = {"scene": "recording", "frame": "frame", "detector": "detector", "file_name": "file_name"}


def rows_of(table: Table, where: Where, *, blank_scenes: bool = False) -> pd.DataFrame:
    """A table's checked columns. A row is a box or, without a category, the mention of a frame."""
    rows: dict[str, np.ndarray | pd.Categorical] = {
        name: table.texts(
            role, required=not (role == "file_name" or (role == "scene" and blank_scenes))
        )
        for role, name in _NAMES.items()
        if role in table
    }
    if "frame" in rows:
        rows["frame"] = frame_names(pd.Categorical(rows["frame"]))
    category, score = table.texts("category", required=False), table.numbers("score")
    table.refuse("score", (score < 0) | (score > 1), "a probability, from 0 to 1")
    table.refuse(
        "category", (category == "") & ~np.isnan(score), "a category, since there is a score"
    )
    rows |= {"category": category, "score": score, "row": table.rows.to_numpy(np.int32)}
    return pd.DataFrame({**rows, "kept": selected(table, where)}, copy=False)


def two_tables(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frames and the boxes of an `Output`, from `rows_of` and perhaps a column `failed`."""
    pa.default_memory_pool().release_unused()  # what parsing the columns took
    names = [name for name in _NAMES.values() if name in rows]
    frame, first = number_rows(*(pd.Categorical(rows[name]).codes for name in names))

    def in_any_row(flags: np.ndarray) -> np.ndarray:
        found = np.full(len(first), flags.all())
        if not flags.all():
            found[frame[flags]] = True
        return found

    kept = rows["kept"].to_numpy()
    seen = ~rows["failed"].to_numpy() if "failed" in rows else np.ones(len(rows), bool)
    columns = {
        **dict.fromkeys(_NAMES.values(), labels.repeated("", len(first))),
        **{name: rows[name].array[first] for name in names},
        "row": rows["row"].to_numpy()[first],
        "failed": ~in_any_row(seen),
        "kept": in_any_row(kept & seen),
        "dropped": in_any_row(~kept & seen),
    }
    frames = pd.DataFrame(columns, copy=False)
    own = {name: x.array for name, x in rows.items() if name not in (*names, "failed")}
    boxes = pd.DataFrame(own | {"frame": frame}, copy=False)
    detected = own["category"] != ""
    return frames, boxes if np.all(detected) else boxes[detected].reset_index(drop=True)


def number_rows(*columns: "np.ndarray | pd.Series[Any]") -> tuple[np.ndarray, np.ndarray]:
    """Numbers the distinct rows as they come: each row's number, and each number's first row.

    The columns are text, or positions from -1. A group-by would take five times as long.
    """
    coded = [np.asarray(x) if x.dtype.kind in "iu" else _codes(x) for x in columns]
    new = functools.reduce(np.logical_or, map(keys.firsts, coded))  # most rows repeat the one above
    starts = np.flatnonzero(new)
    heads = coded if new.all() else [x[starts] for x in coded]
    key = keys.packed(heads, [int(x.max(initial=0)) + 2 for x in heads])
    number, first = np.arange(len(starts), dtype=np.int32), starts
    if not keys.firsts(np.sort(key)).all():
        number[:] = pd.factorize(key)[0]
        first = starts[keys.firsts(np.maximum.accumulate(number))]
    return number if new.all() else number.repeat(np.diff(starts, append=len(new))), first


def _codes(texts: "np.ndarray | pd.Series[Any]") -> np.ndarray:
    return pd.Categorical(texts).codes if texts.dtype == "category" else pd.factorize(texts)[0]


def frame_names(frames: pd.Categorical) -> pd.Categorical:
    """A start time of 3.0 in one file is the 3 of another."""
    texts = cells.arrow(frames.categories)
    whole = cells.replace(texts, ".0", r"^(\d+)\.0+$", r"\1")
    return frames if whole is texts else labels.from_codes(frames.codes, whole)


def filtered(table: Table, where: Where) -> frozenset[str]:
    return frozenset(name for name in where if f"where {name}" in table)


def selected(table: Table, where: Where) -> np.ndarray:
    kept = np.ones(len(table), bool)
    for name in filtered(table, where):
        kept &= matches(table.texts(f"where {name}", required=False), where[name])
    return kept
