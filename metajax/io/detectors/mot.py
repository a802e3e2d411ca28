"""MOTChallenge's det.txt, and trackers' results: https://motchallenge.net/instructions

A line is `frame, id, left, top, width, height, confidence, x, y, z`, with -1 for what is unused.
"""

import configparser
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from metajax.io import labels, text
from metajax.io.detectors import documents
from metajax.io.detectors.schema import Format, Options, Output, rows_of, two_tables
from metajax.io.table import Table

FORMAT = Format("MOTChallenge", step=1, first_frame=1, one_recording=True)
_TITLES = ("frame", "id", "left", "top", "width", "height", "confidence", "x", "y", "z")
_ROLES = {"frame": "frame", "track": "id", "raw": "confidence", "class": "x"}
_ONE_CLASS = "object"
_MOST_FRAMES = 10**7


def set_aside(paths: Sequence[Path]) -> dict[Path, str]:
    return {path: "MOTChallenge's ground truth" for path in paths if path.name == "gt.txt"}


def read(path: Path, options: Options) -> Output | None:
    table = documents.headless(path, _fits, _TITLES, _ROLES)
    if table is None:
        return None
    if set_aside([path]):
        raise ValueError(f"{path} is MOTChallenge's ground truth, not a detector's output")
    frame, score, kind = (table.numbers(role) for role in ("frame", "raw", "class"))
    table.refuse("frame", ~(frame >= 0) | (frame % 1 != 0) | (frame > 2**53), "a frame's number")
    warnings = []
    if len(np.unique(score)) == 1 and abs(score[0]) == 1:  # a tracker's filler
        score = np.full(len(table), np.nan)
    elif ((score < 0) | (score > 1)).any():
        score = pd.Series(score).rank().to_numpy() / (len(score) + 1)
        warnings.append(f"{path}: its scores are no probabilities, so each is replaced by its rank")
    # Trackers of several classes write the class in place of x.
    classed = bool(((kind >= 0) & (kind % 1 == 0) & (kind < 2**31)).all())
    table = table.with_column("category", kind if classed else _ONE_CLASS, "x")
    table = table.with_column("frame", frame, "frame").with_column("score", score, "confidence")
    track = table.numbers("track")
    rows = rows_of(table, {}).assign(track=np.where(track < 0, np.nan, track))
    facts = FORMAT._replace(first_frame=min(frame.min(), 1))
    sequence = _sequence(path)
    if path.name == "det.txt" and (length := _length(sequence / "seqinfo.ini")):
        table.refuse("frame", frame > length, f"one of the {length:,} frames of seqinfo.ini")
        rows, facts = _with_every_frame(rows, length), facts._replace(lists_empty_frames=True)
    return Output(
        str(path),
        facts,
        *two_tables(rows),
        {},
        title=sequence.name if path.resolve().parent.name == "det" else path.stem,
        names=None if classed else {},
        warnings=warnings,
    )


def boxes_and_frame_rate(path: Path) -> tuple[Table | None, float]:
    table = documents.headless(path, _fits, _TITLES, {x: x for x in _TITLES[2:6]})
    info = _sequence(path) / "seqinfo.ini"
    known = path.name == "det.txt" and info.is_file()
    rate = re.search(r"(?im)^frameRate\s*=\s*(\d+\.?\d*)", text.read_text(info) if known else "")
    return table, float(rate[1]) if rate else np.nan


def _sequence(path: Path) -> Path:
    return path.resolve().parents[path.resolve().parent.name == "det"]


def _fits(row: list[float]) -> bool:
    return 6 <= len(row) <= len(_TITLES) and bool(np.isfinite(row[:6]).all())


def _length(path: Path) -> int | None:
    if not path.is_file():
        return None
    settings = configparser.ConfigParser()
    try:
        settings.read_string(text.read_text(path))
        length = settings.getint("Sequence", "seqLength")
    except (configparser.Error, ValueError) as error:
        raise ValueError(f"{path}: expected a number as seqLength in [Sequence]: {error}") from None
    if length > _MOST_FRAMES:
        raise ValueError(f"{path}: seqLength is over the limit of {_MOST_FRAMES:,} frames")
    return length


def _with_every_frame(rows: pd.DataFrame, length: int) -> pd.DataFrame:
    every = {"frame": np.arange(1, length + 1).astype(str), "category": "", "row": 0, "kept": True}
    rows = pd.concat([rows, pd.DataFrame(every)], ignore_index=True)
    return rows.assign(**{x: labels.encode(rows[x].astype(str)) for x in ("frame", "category")})
