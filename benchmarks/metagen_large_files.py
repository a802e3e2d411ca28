"""`metagen fit` beside crowd-kit on a million labels, and from file to file at its largest."""

import functools
import tempfile
from pathlib import Path

import pyarrow as pa
from crowdkit.aggregation import DawidSkene
from pyarrow import csv

from benchmarks import detector_sets as sets
from benchmarks.measure import command, fastest
from metajax import metagen

# Scenes, categories, and false-alarm rates that give 100 detections a scene.
FILES = [(10_000, 80, 0.055), (100_000, 80, 0.055), (10_000, 1203, 0.0035)]


def run(quick):
    rows = [_crowd(2000 if quick else 200_000, classes) for classes in ((2,) if quick else (2, 5))]
    with tempfile.TemporaryDirectory() as folder:
        for size in [(100, 8, 0.05)] if quick else FILES:
            rows.append(_file_to_file(Path(folder, str(size[:2])), *size))
    return rows


def _crowd(tasks, classes):
    answers, truth = sets.crowd(tasks, tasks // 200, classes)
    jobs = {
        "own": functools.partial(metagen.fit, answers, one_per_scene=True),
        "peer": lambda: DawidSkene().fit_predict(answers),
    }
    (own, audit), (peer, labels) = fastest(jobs, 3).values()
    chosen = audit.scenes["category"][audit.scenes["present"] == 1].astype(int)
    return {
        "case": f"{len(answers):,} labels, {classes} classes",
        "cpu_s": own.cpu,
        "crowd_kit_cpu_s": peer.cpu,
        "ratio": peer.cpu / own.cpu,
        "accuracy": (chosen.to_numpy() == truth["label"]).mean(),
        "crowd_kit_accuracy": (labels.sort_index().to_numpy() == truth["label"]).mean(),
    }


def _file_to_file(folder, scenes, categories, most_false_alarms):
    data = metagen.simulate_detections(
        scenes=scenes,
        categories=categories,
        frames=20,
        objects=5,
        false_alarm=(most_false_alarms / 10, most_false_alarms),
    )
    folder.mkdir()
    for name in ("detections", "frames"):
        csv.write_csv(pa.Table.from_pandas(getattr(data, name)), folder / f"{name}.csv")
    line = "metagen", "fit", folder / "detections.csv", "--frames", folder / "frames.csv", "--out"
    case = f"{len(data.detections):,} detections, {scenes:,} scenes, {categories:,} categories"
    del data
    (first, peak), (later, _) = (command(*line, folder / x, cache=folder / "cache") for x in "ab")
    return {"case": case, "first_wall_s": first.wall, "later_wall_s": later.wall, "gib": peak}
