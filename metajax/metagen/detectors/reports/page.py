"""What the page shows of a `Timeline` or an `Audit`."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import jinja2
import numpy as np
import pyarrow as pa

from metajax.io import cells
from metajax.io.detectors import birdnet
from metajax.io.media import Media
from metajax.metagen.detectors.reports import charts, exhibits
from metajax.metagen.detectors.reports.charts import Chart
from metajax.metagen.detectors.reports.exhibits import Exhibit, Moment

if TYPE_CHECKING:
    from metajax.metagen.detectors.fit import Audit
    from metajax.metagen.detectors.timelines.timeline import Timeline

_DOUBTFUL, _FRAMES_OF_A_SCENE = 10, 3
_MOST_CHARTS, _MOST_ROWS, _TICKS = 12, 200, 6
_CORNERS = "left", "top", "right", "bottom"

type Row = Mapping[Any, Any]


class Case(NamedTuple):
    category: str
    place: str
    probability: float
    is_question: bool
    line: str
    """The start of its row in the file of answers."""
    exhibits: list[Exhibit]


class _Kind(NamedTuple):
    """What differs between a timeline's page and a fit's."""

    keys: list[str]
    headline: str
    charts: list[Chart]
    charts_left_out: int
    place: Callable[[Row], str]
    moments: Callable[[Row], list[Moment]]
    alone: bool


def report(result: Timeline | Audit, media: str | os.PathLike[str] | None = None) -> str:
    """The text of `report.html`: one file that holds all that it shows.

    Args:
        result: of `timeline` or `fit`.
        media: a video or a sound, or a folder of those or of pictures, for the cases in doubt. By
            default it is the one that `timeline` was given.
    """
    summary = result.summary
    media = media or summary["settings"].get("media")
    kind = _of_timeline(result) if hasattr(result, "events") else _of_audit(result)  # type: ignore[arg-type]
    asked = [] if result.questions is None else result.questions.to_dict("records")
    lines = {_line(x, kind.keys) for x in asked}
    others = [
        x
        for x in result.review.head(_MOST_ROWS).to_dict("records")
        if _line(x, kind.keys) not in lines
    ]
    rows = [*asked, *[x for x in others if 0.01 < x["probability"] < 0.99][:_DOUBTFUL]]

    moments = [kind.moments(x) if media else [] for x in rows]
    every = [x for each in moments for x in each]
    shown = iter(exhibits.gather(every, Media(media), alone=kind.alone) if media else ())
    cases = [
        Case(
            str(row["category"]),
            kind.place(row),
            row["probability"],
            number < len(asked),
            _line(row, kind.keys),
            list(dict.fromkeys([next(shown) for _ in own])),
        )
        for number, (row, own) in enumerate(zip(rows, moments, strict=True))
    ]
    earlier = summary["settings"].get("answers") or []
    rates = result.rates.sort_values("prevalence", ascending=False, kind="stable")
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html").render(
        summary=summary,
        notes=_without_folders(summary["warnings"], summary["settings"]),
        kind=kind,
        cases=cases,
        answerable=result.questions is not None,
        answers={
            "header": ",".join([*kind.keys, "present"]),
            "lines": [x.line for x in cases],
            "name": f"answers-{(len(earlier) if isinstance(earlier, list) else 1) + 1}.csv",
        },
        rates=rates.head(_MOST_ROWS).to_dict("records"),
        rates_left_out=max(len(rates) - _MOST_ROWS, 0),
        has_media=bool(media),
        width=charts.WIDTH,
    )


def _without_folders(notes: list[str], settings: Mapping[str, object]) -> list[str]:
    """A page gets passed on, so its notes name the user's files but not where those are kept."""
    folders = {str(Path(x).parent) + os.sep for x in _texts_in(settings) if Path(x).parent.name}
    for folder in sorted(folders, key=len, reverse=True):
        notes = [x.replace(folder, "") for x in notes]
    return notes


def _texts_in(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return _texts_in(list(value.values()))
    if isinstance(value, list):
        return [text for each in value for text in _texts_in(each)]
    return [value] if isinstance(value, str) else []


def _line(row: Row, keys: list[str]) -> str:
    line = io.StringIO()
    texts = pa.array([_text(row[x]) for x in keys], pa.string())
    csv.writer(line).writerow(cells.escape(texts).to_pylist())
    return line.getvalue().removesuffix("\r\n")


def _text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _of_timeline(result: Timeline) -> _Kind:
    events, clocks = result.events, result.recordings.set_index("recording")
    in_seconds = _in_seconds(result.summary)
    own = cast("dict[str, np.ndarray]", events.groupby("recording", observed=True).indices)
    drawn = []
    for name in list(own)[:_MOST_CHARTS]:
        some = events.take(own[name])
        start, end, frames, rate, origin = cast("Iterable[float]", clocks.loc[name])
        step = (end - start) / (frames - 1) if frames > 1 else 1
        label = "frames " + some["start"].astype(str) + " to " + some["end"].astype(str)
        if "start_time" in some and rate > 0:
            label += ", " + some["start_time"] + " to " + some["end_time"]
        if "track" in some:
            label += (", track " + some["track"]).where(some["track"] != "", "")
        numbers = np.unique(np.linspace(start, end, _TICKS).round())
        ticks = [(x, _minutes((x - origin) / rate) if rate > 0 else f"{x:,.0f}") for x in numbers]
        some = some.assign(stop=some["end"] + min(step, 1 + in_seconds * step), label=label)
        drawn.append(charts.chart(str(name), some, (start, end + step), ticks))

    def place(row: Row) -> str:
        time = f" ({row['time']})" if row.get("time") else ""
        return f"{row['recording']}, frame {_text(row['frame'])}{time}"

    def moments(row: Row) -> list[Moment]:
        clock = clocks.loc[row["recording"], ["frame_rate", "origin"]]
        rate, origin = cast("Iterable[float]", clock)
        index = row["frame"] - origin
        seconds = (index / rate, in_seconds or 1 / rate) if rate > 0 else None
        box = [row[x] for x in _CORNERS if x in row]
        frame = row.get("name") or _text(row["frame"])
        return [Moment(row["recording"], frame, math.nan if in_seconds else index, seconds, box)]

    headline = (
        "{events:,} events in {frames:,} frames. {kept:,} of {detections:,} detections were kept."
    ).format(**result.summary["counts"])
    keys = ["recording", "frame", "category"]
    return _Kind(keys, headline, drawn, len(own) - len(drawn), place, moments, len(clocks) == 1)


def _of_audit(result: Audit) -> _Kind:
    pairs, boxes, in_seconds = result.scenes, result.verdicts, _in_seconds(result.summary)
    names = pairs["scene"].cat.categories
    listed = pairs[(pairs["present"] == 1) | (pairs["probability"] >= 0.1)]
    number = listed["scene"].cat.codes.astype(int)
    events = listed.assign(start=number, stop=number + 1, label=listed["scene"].array)
    numbers = np.unique(np.linspace(0, len(names) - 1, _TICKS).round()).astype(int)
    ticks = [(x + 0.5, str(names[x])[-16:]) for x in numbers]
    drawn = [charts.chart("Scenes", events, (0, len(names)), ticks)] if len(events) else []
    in_windows = (
        isinstance(scenes := result.summary["settings"].get("scenes"), int) or str(scenes).isdigit()
    )
    # A window is called by its recording and its number, or by the number alone.
    recordings = names.str.replace(r"(^|#)\d+$", "", regex=True) if in_windows else names
    formats = {x["format"] for x in result.summary["inputs"]}
    origin = result.summary["settings"].get("first_frame") or int(formats == {"MOTChallenge"})

    def moments(row: Row) -> list[Moment]:
        """The frames with its best scores, or with any detection."""
        own = boxes[boxes["scene"] == row["scene"]]
        own = own.assign(asked=own["category"] == row["category"])
        own = own.sort_values(["asked", "score"], ascending=False).drop_duplicates("frame")
        recording, found = recordings[cast("int", names.get_loc(row["scene"]))], []
        for frame in own["frame"].astype(str).head(1 if in_seconds else _FRAMES_OF_A_SCENE):
            number = float(frame) if re.fullmatch(r"\d+(\.\d+)?", frame) else math.nan
            seconds = (number, in_seconds) if in_seconds else None
            found.append(
                Moment(recording, frame, math.nan if in_seconds else number - origin, seconds)
            )
        return found or [
            Moment(recording, recording, 0 if not (in_seconds or in_windows) else math.nan)
        ]

    headline = (
        "{scenes:,} scenes of {frames:,} frames. {kept:,} of {detections:,} detections were kept."
    ).format(**result.summary["counts"])
    alone = recordings.nunique() == 1
    return _Kind(
        ["scene", "category"], headline, drawn, 0, lambda x: f"scene {x['scene']}", moments, alone
    )


def _in_seconds(summary: Mapping[str, Any]) -> float:
    """The length of a frame if frames are named by their times, and else 0."""
    timed = all(x["format"] == birdnet.FORMAT.name for x in summary["inputs"])
    return timed * (birdnet.FORMAT.step or 0)


def _minutes(seconds: float) -> str:
    hours = f"{seconds // 3600:.0f}:" if seconds >= 3600 else ""
    return f"{hours}{seconds // 60 % 60:0{1 + bool(hours)}.0f}:{seconds % 60 // 1:02.0f}"
