"""How right `metagen.timeline` and the live filter are, with one set of priors.

Real sets need METAJAX_DATA.
"""

import os

import numpy as np
import pandas as pd

from benchmarks import timeline_sets as sets
from metajax import metagen


def run(quick):
    data = None if quick else os.environ.get("METAJAX_DATA")
    rows = [{"set": name, **_session(sets.real(data, name))} for name in sets.REAL if data]
    rows += [{"set": "mean of the real", **pd.DataFrame(rows).mean(numeric_only=True)}] * bool(data)
    for name in list(sets.SIMULATED)[: 1 if quick else None]:
        # The priors were chosen with seed 0.
        rows.append({"set": name, **_session(sets.simulated(name, seed=1))})
    return [*rows, coverage(2 if quick else 20)]


def coverage(videos):
    """The share of 90% intervals that hold the rates that were simulated."""
    held = []
    for seed in range(100, 100 + videos):
        rng = np.random.default_rng(seed)
        true = {"false_alarm": rng.uniform(0.005, 0.08), "miss": rng.uniform(0.05, 0.5)}
        video = metagen.simulate_video(**true, seed=seed)
        rates = metagen.timeline(video.detections, frames=video.frames).rates.dropna()
        held.append(
            {f"{x} held": rates.eval(f"{x}_low <= {y} <= {x}_high").mean() for x, y in true.items()}
            | {f"{x} error": (rates[x] - y).abs().mean() for x, y in true.items()}
        )
    return {"set": "intervals", **pd.DataFrame(held).mean()}


def _session(recordings):
    detections, frames, truth = recordings
    results = sets.rounds(recordings)
    mistaken = sets.rounds(recordings, wrong=(3, 14))[-1]
    return sets.rules_of_thumb(detections, frames, truth) | {
        "f1": sets.f1(results[0].events, truth),
        "f1_answered": sets.f1(results[-1].events, truth),
        "f1_two_wrong": sets.f1(mistaken.events, truth),
        "f1_live": sets.live_f1(recordings),
    }
