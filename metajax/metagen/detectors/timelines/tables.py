"""A timeline's results, as the tables that `docs/timelines.md` lists."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from metajax.io.detectors.recordings import Recordings
from metajax.metagen.detectors import tables
from metajax.metagen.detectors.rates import Rates
from metajax.metagen.detectors.scores import THRESHOLDS
from metajax.metagen.detectors.state import Learned
from metajax.metagen.detectors.timelines.frame_rates import Deployed
from metajax.metagen.detectors.timelines.judging import Judged
from metajax.metagen.detectors.timelines.layout import Layout

CORNERS = ["left", "top", "right", "bottom"]
_MOST_TO_REVIEW = 100


def recordings(read: Recordings, frame_rates: dict[str, float]) -> pd.DataFrame:
    """`origin` is the number of the frame at time 0. BirdNET's frames are seconds."""
    each = read.frames.groupby("recording", observed=True)["frame"]
    table = each.agg(start="min", end="max", frames="size").reset_index()
    rate = table["recording"].astype(str).map(frame_rates).astype(float)
    origin = read.facts.first_frame or 0
    return table.assign(frame_rate=1.0 if read.facts.in_seconds else rate, origin=origin)


def events(
    found: pd.DataFrame, read: Recordings, clocks: pd.DataFrame, categories: list[str]
) -> pd.DataFrame:
    found = found.sort_values(["start", "category", "end"], ignore_index=True)
    first, last = (
        read.frames.take(found[x].to_numpy()).reset_index(drop=True) for x in ("start", "end")
    )
    table = pd.DataFrame(
        {
            "recording": first["recording"],
            "category": tables.named(found["category"].to_numpy(), categories),
            "start": first["frame"],
            "end": last["frame"],
            "probability": tables.rounded(found["probability"].to_numpy()),
            "present": found["present"],
        }
    )
    if (read.track != "").any():
        names = np.append(read.track.categories.to_numpy(object), "")
        table["track"] = pd.array(names[found["track"]], dtype="str")
    if clocks["frame_rate"].notna().any():
        length = read.facts.step if read.facts.in_seconds and read.facts.step else 1
        start, end = (
            _seconds(first, clocks),
            _seconds(last.assign(frame=last["frame"] + length), clocks),
        )
        table = table.assign(start_time=_clock(start), end_time=_clock(end))
        table = table.assign(start_seconds=start, end_seconds=end)
    if "name" in first:
        table = table.assign(start_name=first["name"], end_name=last["name"])
    return table


def questions(
    pair: Int[np.ndarray, " row"],
    read: Recordings,
    layout: Layout,
    judged: Judged,
    clocks: pd.DataFrame,
    categories: list[str],
) -> pd.DataFrame:
    """With the frame's best box. Names are text, and `present` may be filled with anything."""
    category, position = np.divmod(pair, layout.length)
    frames = read.frames.take(layout.frame[position]).reset_index(drop=True)
    probability = judged.probability[np.searchsorted(judged.pair, pair)]
    table = (
        frames[["recording", "frame"]]
        .astype({"recording": str})
        .assign(
            category=pd.array(np.array(categories, object)[category], dtype="str"),
            probability=tables.rounded(probability),
            present=pd.Series(None, frames.index, object),
        )
    )
    if clocks["frame_rate"].notna().any():
        table["time"] = _clock(_seconds(frames, clocks))
    if "name" in frames:
        table["name"] = frames["name"]
    near = np.flatnonzero(np.isin(layout.boxes.position, position, kind="table"))
    boxes = pd.DataFrame(read.corners[near], columns=CORNERS).assign(
        score=read.found.boxes["score"].to_numpy()[near],
        pair=layout.category[layout.boxes.strand[near]] * layout.length
        + layout.boxes.position[near],
        probability=judged.of_boxes[near],
    )
    best = boxes.sort_values(["probability", "score"]).drop_duplicates("pair", keep="last")
    best = best.set_index("pair").reindex(pair).reset_index(drop=True)
    return table.join(best[["score", *CORNERS]].dropna(axis=1, how="all"))


def review(
    found: pd.DataFrame,
    read: Recordings,
    layout: Layout,
    judged: Judged,
    clocks: pd.DataFrame,
    categories: list[str],
) -> pd.DataFrame:
    """The middle frames of the events that are nearest to being judged the other way."""
    closeness = np.minimum(
        found["probability"] / judged.cut, (1 - found["probability"]) / (1.001 - judged.cut)
    )
    doubt = closeness * np.log(found["end"] - found["start"] + 2)
    worst = found.loc[doubt.sort_values(ascending=False, kind="stable").index]
    middle = layout.position[(worst["start"] + worst["end"]) // 2]
    pair = worst["category"].to_numpy() * layout.length + middle
    first = np.flatnonzero(~judged.settled[np.searchsorted(judged.pair, pair)])[:_MOST_TO_REVIEW]
    number = read.frames["frame"].to_numpy()
    spans = {x: number[worst[x].to_numpy()[first]] for x in ("start", "end")}
    return questions(pair[first], read, layout, judged, clocks, categories).assign(**spans)


def verdicts(read: Recordings, judged: Judged) -> pd.DataFrame:
    boxes, kept = read.found.boxes, (judged.of_boxes >= judged.cut).astype(np.int8)
    columns = {
        "row": boxes["row"],
        "recording": boxes["scene"],
        "frame": read.frames["frame"].to_numpy()[read.frame],
        **{x: boxes[x] for x in ("detector", "category", "score")},
        "probability": tables.rounded(judged.of_boxes),
        "verdict": tables.named(kept, ["false alarm", "kept"]),
    }
    return pd.DataFrame(columns, copy=False)


def rates(
    estimates: Rates, deployed: Deployed, names: Learned
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """As for scenes, with what a threshold would give."""
    whole, by_score = tables.rates(estimates, names)
    scored = np.array(names.scored, bool)
    best = np.where(scored[:, None], deployed.best, 0)
    whole["threshold"] = np.where(scored[:, None], np.append(THRESHOLDS, 1)[best], np.nan).ravel()
    for name in ("precision", "recall"):
        each = getattr(deployed, name)
        padded = np.dstack([each, each[..., 0] * (0 if name == "recall" else np.nan)])
        whole[name] = np.take_along_axis(padded, best[..., None], axis=2).ravel()
        if by_score is not None:
            by_score[name] = each[scored].ravel()
    return whole, by_score


def tracks(read: Recordings) -> Int[np.ndarray, " box"]:
    """A number for each track of each recording and detector, or -1."""
    boxes, tracked = read.found.boxes, np.asarray(read.track != "")
    columns = [
        x.codes[tracked] for x in (boxes["scene"].array, boxes["detector"].array, read.track)
    ]
    track = np.full(len(boxes), -1, np.int32)
    track[tracked] = pd.DataFrame(dict(enumerate(columns))).groupby([0, 1, 2]).ngroup()
    return track


def _seconds(frames: pd.DataFrame, clocks: pd.DataFrame) -> Float[np.ndarray, " frame"]:
    own = clocks.set_index("recording").loc[frames["recording"]]
    return ((frames["frame"].to_numpy() - own["origin"]) / own["frame_rate"]).to_numpy().round(3)


def _clock(seconds: Float[np.ndarray, " time"]) -> "pd.Series[str]":
    def spelled(x: float) -> str:
        return f"{x // 3600:.0f}:{x // 60 % 60:02.0f}:{x % 60:06.3f}" if x >= 0 else ""

    return pd.Series(list(map(spelled, seconds.tolist())), dtype=str)
