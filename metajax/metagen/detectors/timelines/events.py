"""Runs of frames that are judged alike, with one for each track where there are tracks."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from metajax.io import keys
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.tables import WORTH_LISTING
from metajax.metagen.detectors.timelines.judging import EDGE, Judged
from metajax.metagen.detectors.timelines.layout import Layout


def find(layout: Layout, judged: Judged) -> pd.DataFrame:
    """`category, start, end, probability, present`, with places among the frames analysed.

    What is judged absent is listed if it is in doubt for more than a moment.
    """
    doubtful = (judged.probability >= WORTH_LISTING) & ~judged.settled
    listed = doubtful | (judged.probability >= judged.cut)
    category, position = np.divmod(judged.pair[listed], layout.length)
    frame, probability = layout.frame[position], judged.probability[listed]
    present = probability >= judged.cut
    apart = (
        keys.firsts(category)
        | keys.firsts(frame - np.arange(len(frame)))
        | layout.tape.fresh[position]
    )
    starts = np.flatnonzero(apart | keys.firsts(present))
    lengths = np.diff(starts, append=len(frame))
    sums = np.bincount(np.arange(len(starts)).repeat(lengths), probability)
    events = pd.DataFrame(
        {
            "category": category[starts],
            "start": frame[starts],
            "end": frame[starts] + lengths - 1,
            "probability": sums / lengths,
            "present": present[starts].astype(np.int8),
        }
    )
    return events[present[starts] | (lengths > EDGE)].reset_index(drop=True)


def by_track(
    events: pd.DataFrame,
    layout: Layout,
    judged: Judged,
    track: Int[np.ndarray, " box"],
    priors: Priors,
) -> pd.DataFrame:
    """With a `track`, or -1. A present event becomes one for each track that has kept boxes in it.

    They cover the same frames: a short stretch without a track goes to the one beside it, and a
    long one is an event of its own.
    """
    boxes, kept = layout.boxes, (track >= 0) & (judged.of_boxes >= judged.cut)
    if not kept.any():
        return events.assign(track=-1)
    kept &= (
        boxes.detector == boxes.detector[kept].min()
    )  # two detectors' tracks are the same things
    frame, length = layout.frame[boxes.position[kept]], np.int64(layout.length)
    pair = layout.category[boxes.strand[kept]] * length + frame
    starts = events["category"].to_numpy() * length + events["start"].to_numpy()
    event = np.searchsorted(starts, pair, "right") - 1
    own = pd.DataFrame(
        {"event": event, "track": track[kept], "frame": frame, "p": judged.of_boxes[kept]}
    )
    parts = own.groupby(["event", "track"], as_index=False).agg(
        start=("frame", "min"), end=("frame", "max"), probability=("p", "mean")
    )
    parts = parts.sort_values(["event", "start"], ignore_index=True)
    whole = events.take(parts["event"].to_numpy()).reset_index(drop=True)
    parts[["category", "present"]] = whole[["category", "present"]]

    reached = parts.groupby("event")["end"].cummax()
    furthest = parts.index.to_series().where(parts["end"] == reached).ffill().astype(int)
    until = (parts.groupby("event")["start"].shift(-1) - 1).fillna(whole["end"]).astype(int)
    after = whole.assign(start=reached + 1, end=until, beside=furthest)
    before = whole.assign(end=parts["start"] - 1, beside=parts.index)[~parts["event"].duplicated()]
    gaps = pd.concat([before, after]).query("start <= end")
    short = gaps["end"] - gaps["start"] < priors.longest_gap
    for column, pick in {"start": np.minimum, "end": np.maximum}.items():
        ends = parts[column].to_numpy(np.int64, copy=True)
        pick.at(ends, gaps["beside"][short].to_numpy(), gaps[column][short].to_numpy())
        parts[column] = ends
    others = pd.concat([events.drop(index=parts["event"].unique()), gaps[~short]]).assign(track=-1)
    return pd.concat([parts, others], ignore_index=True)[[*events, "track"]]
