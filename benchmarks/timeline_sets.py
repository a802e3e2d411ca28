"""Recordings with their truth, the rules of thumb, and F1 over frames and categories."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from metajax import metagen

REAL = ("people", "bottles", "cars", "sound_events")
SIMULATED = {
    "plain": {},
    "often missed": {"miss": 0.6},
    "many stray boxes": {"false_alarm": 0.15, "false_score": 0.4},
    "faint": {"score": 0.45, "false_score": 0.12},
    "all scores high": {"score": 0.995, "false_score": 0.8, "fixtures": [("post", 0.85)]},
    "brief": {"stay": 6, "absence": 60},
    "one frame each": {"stay": 1, "absence": 40, "miss": 0.05},
    "rare": {"stay": 40, "absence": 3000, "categories": 10},
    "always there": {"stay": 1e9, "absence": 1, "categories": 2},
    "faint fixtures": {"fixtures": [("class 0", 0.3), ("post", 0.2), ("sign", 0.4)]},
    "rare, beside faint fixtures": {
        "absence": 4000,
        "stay": 60,
        "categories": 10,
        "fixtures": [("post", 0.2), ("sign", 0.3)],
    },
    "middling fixtures": {"fixtures": [("class 0", 0.6), ("post", 0.55)]},
    "sure fixture": {"fixtures": [("class 0", 0.85)]},
    "a real thing that is still": {"fixtures": [("parked car", 0.7)]},
    "no scores": {"false_alarm": 0.05},
}
KEYS = ["recording", "frame", "category"]


class Set(NamedTuple):
    detections: pd.DataFrame
    frames: pd.DataFrame
    truth: set[tuple[str, int, str]]


def real(data, name):
    folder = Path(data, "detectors", "sound_events" if name == "sound_events" else "video")
    events = pd.read_csv(folder / "events.csv", dtype={"recording": str})
    if name == "sound_events":
        detections, frames = (
            pd.read_csv(folder / f"{x}.csv", dtype={"scene": str}).rename(
                columns={"scene": "recording"}
            )
            for x in ("detections", "frames")
        )
        return Set(detections, frames, cells(events))
    length = pd.read_csv(folder / "lengths.csv", index_col=0)["frames"][name]
    return _of_video(
        name, pd.read_csv(folder / f"{name}.csv"), length, events[events["recording"] == name]
    )


def simulated(name, seed=0):
    video = metagen.simulate_video(**SIMULATED[name], seed=seed)
    found = _of_video(
        "video", video.detections, len(video.frames), video.events.assign(recording="video")
    )
    if name == "a real thing that is still":
        found.truth.update(("video", frame, "parked car") for frame in video.frames["frame"])
    if name == "no scores":
        return found._replace(detections=found.detections.drop(columns="score"))
    return found


def _of_video(name, detections, length, events):
    names = {"frame_index": "frame", "class_name": "category", "confidence": "score"}
    frames = pd.DataFrame({"recording": name, "frame": range(length)})
    return Set(detections.rename(columns=names).assign(recording=name), frames, cells(events))


def cells(events):
    rows = events[["recording", "category", "start", "end"]].itertuples(index=False)
    return {
        (str(x), t, category) for x, category, start, end in rows for t in range(start, end + 1)
    }


def f1(events, truth):
    found = cells(events[events["present"] == 1])
    return 2 * len(found & truth) / (len(found) + len(truth))


def rounds(recordings, wrong=()):
    """The results with no answers, ten and twenty. Those at the places `wrong` are."""
    detections, frames, truth = recordings
    answers, results = [], [metagen.timeline(detections, frames=frames)]
    for start in (0, 10):
        asked = results[-1].questions.head(10)
        places = enumerate(asked[KEYS].itertuples(index=False, name=None), start)
        answers.append(asked.assign(present=[(x in truth) != (i in wrong) for i, x in places]))
        results.append(metagen.timeline(detections, frames=frames, answers=answers))
    return results


def live_f1(recordings):
    """From nothing, a frame at a time, with a cut at a half. Recordings follow each other."""
    best, there = tabulate(*recordings)
    state, found = metagen.live.init(best.shape[1], scored="score" in recordings.detections), []
    for scores in best:
        state, probability = metagen.live.step(state, scores)
        found.append(np.asarray(probability) >= 0.5)
    return 2 * (found & there).sum() / (np.sum(found) + len(recordings.truth))


def tabulate(detections, frames, truth):
    """Each frame's best score of each category, and whether that is there."""
    rows = pd.MultiIndex.from_frame(frames[KEYS[:2]])
    table = detections if "score" in detections else detections.assign(score=1.0)
    best = table.groupby(KEYS, observed=True)["score"].max().unstack().reindex(rows).fillna(0)
    there = pd.Series(True, pd.MultiIndex.from_tuples(truth)).unstack(fill_value=False)
    there = there.reindex(index=rows, columns=best.columns, fill_value=False)
    return best.to_numpy(), there.to_numpy(bool)


def rules_of_thumb(detections, frames, truth):
    """A cut-off, and a majority over a window. The usual rule is the better of 0.5 alone and 0.5
    over five frames. The tuned rule picks both with the whole truth."""
    best, there = tabulate(detections, frames, truth)
    place = pd.Series(np.arange(len(best))).groupby(frames["recording"].to_numpy())
    first, last = (place.transform(x).to_numpy() for x in ("min", "max"))

    def score(cut, window):
        sums = np.pad(np.cumsum(best >= cut, axis=0), ((1, 0), (0, 0)))
        low = np.maximum(np.arange(len(best)) - window // 2, first)
        high = np.minimum(np.arange(len(best)) + window // 2, last) + 1
        found = 2 * (sums[high] - sums[low]) > (high - low)[:, None]
        return 2 * (found & there).sum() / (found.sum() + len(truth))

    cuts = (*np.arange(0.05, 1, 0.05), 0.97, 0.99)
    tuned = max(score(cut, window) for cut in cuts for window in (1, 3, 5, 9, 15, 31))
    return {"usual": max(score(0.5, 1), score(0.5, 5)), "tuned": tuned}
