"""What cores, checkpoints and ten million systems do to the study's cost."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np

from benchmarks.measure import command, fastest, timed
from metajax import batch, metagen


def run(quick):
    systems, cores = 8 if quick else 140_000, sorted(os.sched_getaffinity(0))
    rows = []
    for used in (cores[:1], cores):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows += process.submit(_on_cores, used, systems).result()
    rows = [{**row, "x_first_row": rows[0]["wall_s"] / row["wall_s"]} for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        # The first run fills the compilation cache.
        for run, systems in enumerate([8] if quick else [100_000, 100_000, 10_000_000]):
            line = (
                "metagen",
                "study",
                "--method=em",
                "--systems",
                systems,
                "--out",
                Path(folder, str(run)),
            )
            cost, peak = command(*line, cache=Path(folder, "cache"))
            rows.append(
                {"name": f"em command, {systems:,} systems", "wall_s": cost.wall, "peak_gib": peak}
            )
    return rows


def _on_cores(cores, systems):
    os.sched_setaffinity(0, cores)
    jax.config.update("jax_num_cpu_devices", len(cores))
    saves, save = [], batch.Checkpoint.save

    def timed_save(*arguments):
        saves.append(timed(lambda: save(*arguments))[0].wall)

    def with_checkpoints():
        saves.clear()
        with tempfile.TemporaryDirectory(dir=".") as folder:
            metagen.study(systems=systems, checkpoint=folder)

    batch.Checkpoint.save = timed_save
    metagen.study(systems=min(systems, 2000))
    name = f"smc, {systems:,} systems, {len(cores)} cores"
    jobs = {name: lambda: metagen.study(systems=systems), f"{name}, checkpoints": with_checkpoints}
    plain, saving = (
        {"name": name, "wall_s": cost.wall} for name, (cost, _) in fastest(jobs, 2).items()
    )
    return [plain, {**saving, "share_spent_saving": float(np.sum(saves)) / saving["wall_s"]}]
