"""The paper's filter beside what a JAX user would write. Costs are as in `metagen_peers`.

GenJAX needs an older JAX than metajax does, so it runs only if GENJAX_PYTHON names the Python of
an environment that has it.
"""

import functools
import itertools
import os
import subprocess
import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks import jax_filters
from benchmarks import metagen_data as data
from benchmarks.measure import compiled, fastest

STUDY_SYSTEMS, OURS = 35_000, "paper, online"
PEERS = {"plain vmap": jax_filters.plain, "BlackJAX": jax_filters.on_blackjax}
KEY_TYPES, BATCH_SIZES = ("philox4x32", "rbg"), (1, 32)


def run(quick):
    systems = 2 if quick else 256
    truth = data.simulate(systems)
    jobs = {(OURS, ""): compiled(data.batched(data.online, method="paper"), data.inputs(truth))[1]}
    for name, key_type, size in itertools.product(PEERS, KEY_TYPES, BATCH_SIZES):
        keys = jax.random.split(jax.random.key(2, impl=key_type), systems)
        mapped = functools.partial(_mapped, PEERS[name], size if size > 1 else None)
        tuning = f"{key_type} keys, batches of {size}"
        jobs[name, tuning] = compiled(mapped, (keys, truth.detected, truth.frames))[1]
    results = {name: (cost.cpu, x) for name, (cost, x) in fastest(jobs, 1 if quick else 3).items()}
    if python := os.environ.get("GENJAX_PYTHON"):
        results["GenJAX", "one system at a time"] = _genjax(python, truth)

    rows = {}
    for (name, tuning), (seconds, estimates) in sorted(results.items(), key=lambda x: x[1][0]):
        false_alarm, miss, worlds = estimates
        row = {
            "name": name,
            "fastest_with": tuning,
            "cpu_s": seconds * STUDY_SYSTEMS / systems,
            "over_ours": seconds / results[OURS, ""][0],
            "accuracy": float(np.all(worlds == truth.worlds, axis=-1).mean()),
            "mse_false_alarm": float(np.mean((false_alarm[:, -1] - truth.false_alarm) ** 2)),
            "mse_miss": float(np.mean((miss[:, -1] - truth.miss) ** 2)),
        }
        rows.setdefault(name, row)
    return list(rows.values())


def _mapped(function, batch_size, systems):
    return jax.lax.map(lambda system: function(*system), systems, batch_size=batch_size)


def _genjax(python, truth):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "arrays.npz")
        np.savez(file, detected=truth.detected, frames=truth.frames)
        subprocess.run([python, Path(__file__).with_name("genjax_filter.py"), file], check=True)
        with np.load(file) as arrays:
            return float(arrays["seconds"]), [arrays[f"arr_{index}"] for index in range(3)]
