"""`metagen timeline` from file to files on long videos, and a frame of the live filter."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.measure import command, python
from metajax import metagen

AN_HOUR = 30 * 3600


def run(quick):
    with tempfile.TemporaryDirectory() as folder:
        lengths = [1000] if quick else [AN_HOUR // 2, AN_HOUR, 2 * AN_HOUR]
        return [*(_file_to_files(Path(folder), x) for x in lengths), _live(256 if quick else 4096)]


def long_video(frames):
    """An hour has a million boxes of 80 categories."""
    fixtures = [("class 0", 0.5), ("class 1", 0.3)]
    return metagen.simulate_video(
        frames=frames, categories=80, absence=900, fixtures=fixtures, tracks=True
    )


def _file_to_files(folder, frames):
    detections, path, cache = long_video(frames).detections, folder / "video.csv", folder / "cache"
    csv.write_csv(pa.Table.from_pandas(detections), path, csv.WriteOptions(quoting_style="none"))
    line = "metagen", "timeline", path, "--fps", 30, "--out"
    (first, peak), (later, _) = (command(*line, folder / f"{frames}{x}", cache=cache) for x in "ab")
    imports = min(python("-c", "import jax, pandas", cache=cache)[0].wall for _ in range(3))
    return {
        "case": f"{frames:,} frames, {len(detections):,} boxes",
        "first_wall_s": first.wall,
        "later_wall_s": later.wall,
        "imports_s": imports,
        "times_the_imports": later.wall / imports,
        "gib": peak,
    }


def _live(frames):
    """From a NumPy row to a NumPy row. Every 64th frame also learns."""
    found = long_video(frames).detections
    scores = np.zeros((frames, 80), np.float32)
    np.maximum.at(scores, (found["frame_index"], found["class_id"]), found["confidence"])
    state, seconds = metagen.live.init(80), []
    for row in scores:
        start = time.perf_counter()
        state, probability = metagen.live.step(state, row)
        np.asarray(probability)
        seconds.append(time.perf_counter() - start)
    each = 1000 * np.array(seconds[1:])
    return {
        "case": "live, 80 categories",
        "mean_ms": each.mean(),
        "median_ms": np.median(each),
        "learning_ms": np.median(each[62::64]),
    }
