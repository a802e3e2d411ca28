"""BirdNET-Analyzer's results: its CSV, and its tables for Raven, R, Kaleidoscope and Audacity.

A frame is a window, named by its start within the recording in seconds.
"""

import collections
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells, labels
from metajax.io.detectors import documents, roles
from metajax.io.detectors.schema import (
    Format,
    Options,
    Output,
    filtered,
    number_rows,
    rows_of,
    two_tables,
)
from metajax.io.table import Table

_USUAL_WINDOW = 3
FORMAT = Format(
    "BirdNET", step=_USUAL_WINDOW, may_skip_frames=False, first_frame=0, in_seconds=True
)
LAYOUTS = [("start", x, y) for x in ("end", "duration") for y in ("scientific_name", "common_name")]
OPTIONAL = ("begin", "audio", "indir", "folder", "top1dist")
ALIASES = {
    "begin": ("Start (s)", "Begin Time (s)", "start"),
    "end": ("End (s)", "End Time (s)"),
    "common_name": ("top1match",),
}
_OF_ONE_RECORDING = re.compile(r"(?i)(.+)\.birdnet\.(?!analy).+").fullmatch
_OF_A_RUN = re.compile(r"(?i)birdnet[._].*").fullmatch
_KINDS = ("results.csv", "combinedtable", "r.csv", "rtable", "kaleidoscope", "parquet", "selection")
_AUDACITY = {"start": "start", "end": "end", "scientific_name": "species", "score": "confidence"}
_NOTHING_HEARD = "nocall"
_ROUNDING = 0.02
_FEWEST_LONG_RUNS = 9  # fewer runs of merged 3 s windows may start at multiples of 6 s by luck
_MOST_MERGED, _MOST_HOPS_IN_A_WINDOW = 10**7, 30


def set_aside(paths: Sequence[Path]) -> dict[Path, str]:
    """An output folder holds settings too, and may hold each result in several types."""
    aside = {x: "BirdNET's settings" for x in paths if re.match(r"(?i)birdnet.*params", x.name)}
    results = collections.defaultdict(list)
    for path in (x for x in paths if x not in aside):
        if match := _OF_ONE_RECORDING(path.name):
            results[path.parent, match[1]].append(path)
        elif _OF_A_RUN(path.name) and any(x in path.name.lower() for x in (*_KINDS, "audacity")):
            results[path.parent, ""].append(path)
    covered = {parent for folder, name in results if name for parent in (folder, *folder.parents)}
    read = {
        min(each, key=lambda path: [x not in path.name.lower() for x in _KINDS])
        for (folder, name), each in results.items()
        if name or folder not in covered
    }
    again = {path for each in results.values() for path in each} - read
    others = set(paths) - read if covered else set()
    reasons = dict.fromkeys(sorted(others), "not named as BirdNET's results are")
    return reasons | dict.fromkeys(sorted(again), "the same results in another table") | aside


def read_audacity(path: Path, options: Options) -> Output | None:
    """`start, end, species, confidence` between tabs, with no header."""

    def fits(row: list[float]) -> bool:
        return len(row) == len(_AUDACITY) and row[0] < row[1] and bool(np.isnan(row[2]))

    table = documents.headless(path, fits, list(_AUDACITY.values()), _AUDACITY)
    if _OF_ONE_RECORDING(path.name) and not documents.beginning(path):  # nothing was heard
        table = documents.table_of(str(path), {role: (x, []) for role, x in _AUDACITY.items()})
    if table is None:
        return None
    latin = pd.Series(table.texts("scientific_name")).str.replace(r"(, |_).*", "", regex=True)
    return read(table.with_column("scientific_name", latin.array, "species"), options)


def read(found: Table, options: Options) -> Output | None:
    plain = all(role in found for role in ("scene", "frame", "category"))
    if plain or not any(all(role in found for role in layout) for layout in LAYOUTS):
        return None
    if (
        "top1dist" in found
        and "score" not in found
        and any("top2" in x.lower() for x in found.unread)
    ):
        raise ValueError(
            f"{found.name} is Kaleidoscope's own clustering, whose TOP1DIST is a distance: add a "
            "column `confidence`, from 0 to 1"
        )
    species = next(x for x in ("scientific_name", "common_name") if x in found)
    # BirdNET's own column `model` is the path of its weights.
    named = len(found) and "detector" in found and found.columns["detector"].name != "model"
    table = roles.keeping(
        found,
        scene="audio" if "audio" in found else "scene",
        frame="start",
        category=species,
        score="score" if "score" in found else "top1dist",
        detector="detector" if named else "",
    )
    start = found.numbers("start")
    found.refuse("start", ~((start >= 0) & (start < 2**31)), "a time in seconds")
    table.refuse("category", table.blank("category"), "a species")
    rows = rows_of(table, options.where)
    stem = re.sub(r"(?i)\.birdnet\..*|\.\w+$", "", Path(table.name).name)
    length = _lengths(found)
    if silent := rows.empty:  # the recording was heard all the same
        mention = {"category": pd.Categorical([""]), "score": np.nan, "row": 0, "kept": True}
        rows, start, length = pd.DataFrame(mention), np.zeros(1), np.full(1, np.nan)
    if silent or "scene" not in table:
        recording = labels.repeated(stem, len(rows))
    else:
        recording = _recordings(found, pd.Categorical(rows["recording"]))
    raven = str(found.columns["start"].name).lower().startswith("begin")
    if raven and options.timed and _runs_on(recording.codes, start):
        raise ValueError(
            f"{table.name}: times run on from one recording to the next, and no column File Offset "
            "says where each starts. Give each recording's own table"
            + ", or keep recordings whole with --frames-per-scene in place of --scenes"
            * bool(options.scenes)
        )
    heard = pd.Categorical(rows["category"])
    rows["category"] = labels.from_codes(
        heard.codes, heard.categories.where(heard.categories != _NOTHING_HEARD, "")
    )
    rows["recording"] = recording
    window, hop, count = _windows(recording.codes, start, length)
    if count.max() > 1:
        merged = count.sum() - len(rows) > _MOST_MERGED or hop < window / _MOST_HOPS_IN_A_WINDOW
        advice = "Run BirdNET without --merge_consecutive"
        found.refuse("start", merged & (count > 1), f"a few whole windows of {window:g} s", advice)
        rows = rows.loc[rows.index.repeat(count)]
        start = start[rows.index] + hop * rows.groupby(level=0).cumcount().to_numpy()
    codes, starts = pd.factorize(start.round(4))
    rows = rows.assign(frame=labels.from_codes(codes, pa.array(starts).cast(cells.TEXT)))
    return Output(
        table.name,
        FORMAT._replace(
            step=window if (length > 0).any() else None, one_recording="scene" not in table
        ),
        *two_tables(rows.reset_index(drop=True)),
        table.roles(),
        maker=FORMAT.name,
        names={},
        vocabulary=None if silent else species.replace("_", " "),
        filtered=filtered(table, options.where),
    )


def _recordings(found: Table, name: pd.Categorical) -> pd.Categorical:
    """The whole path. Kaleidoscope's table has it in three columns."""
    folders = [found.texts(x, required=False) for x in ("indir", "folder") if x in found]
    parts = [*folders, name] if "duration" in found else [name]
    codes, first = number_rows(*(x.codes for x in parts))
    paths = zip(*(part[first] for part in parts), strict=True)
    return labels.from_codes(
        codes, [posixpath.join(*(x.replace("\\", "/") for x in each)) for each in paths]
    )


def _lengths(found: Table) -> np.ndarray:
    if "end" not in found:
        return found.numbers("duration")
    return found.numbers("end") - found.numbers("begin" if "begin" in found else "start")


def _runs_on(recording: np.ndarray, start: np.ndarray) -> bool:
    """In Raven's tables of several recordings, each starts where the last one ended."""
    spans = pd.Series(start).groupby(recording).agg(["min", "max"]).sort_values("min")
    return len(spans) > 1 and bool((spans["min"] > spans["max"].shift()).iloc[1:].all())


def _windows(
    recording: np.ndarray, start: np.ndarray, length: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The length of a window, the time from one to the next, and how many each row stands for.

    With --merge_consecutive, BirdNET writes one row for several.
    """
    length = np.where((length > 0) & (length < 2**31), length, 0)
    if np.all(np.abs(length - _USUAL_WINDOW) < _ROUNDING):
        return _USUAL_WINDOW, _USUAL_WINDOW, np.ones(len(start), np.int8)
    # A recording's last window may be cut short.
    end = pd.Series(start + length)
    inner = length[(end < end.groupby(recording).transform("max") - _ROUNDING) & (length > 0)]
    window = round(float(inner.min() if len(inner) else max(length.max(), _USUAL_WINDOW)), 3)
    runs = np.count_nonzero((recording[1:] != recording[:-1]) | (start[1:] > end.to_numpy()[:-1]))
    if window % _USUAL_WINDOW == 0 and (runs < _FEWEST_LONG_RUNS or (start % window).any()):
        window = _USUAL_WINDOW
    hop = (
        np.gcd.reduce((1000 * np.r_[window, start, inner]).round().astype(np.int64), initial=0)
        / 1000
        or 1
    )
    return (
        window,
        hop,
        np.ceil((length - window - _ROUNDING).clip(min=0) / hop).astype(np.int64) + 1,
    )
