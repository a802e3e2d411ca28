"""Each method beside Numba and NUTS. Costs are warm, and scaled to the study's 35,000 systems."""

import json
import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks import device_floor, numba_filter, numpyro_nuts
from benchmarks import metagen_data as data
from benchmarks.measure import command, compiled, fastest, timed

DEVICE_PER_CORE = True
STUDY_SYSTEMS = 35_000
FLOOR = "floor: random bits and MH arithmetic"
NUMBA, NUTS, DEFAULT = "Numba: paper's filter, online", "NumPyro NUTS", "smc"


def _retrospective(fit):
    return fit.false_alarm, fit.miss, fit.worlds


def _with_presence(fit):
    return (*_retrospective(fit), fit.presence)


def _nuts(systems):
    # One chain at a time is faster than `vmap`, where all wait for the longest trajectory.
    return jax.lax.map(lambda system: numpyro_nuts.infer(*system), systems)


def run(quick):
    few, some, many = (2, 8, 8) if quick else (256, 2048, 35_072)
    truth = data.simulate(many)
    functions = {
        NUTS: (few, _nuts),
        "paper, online": (some, data.batched(data.online, method="paper")),
        "paper, retrospective": (some, data.batched(_retrospective, method="paper")),
        DEFAULT: (many, data.batched(_retrospective)),
        "em": (many, data.batched(_retrospective, method="em")),
        "em, with presence": (many, data.batched(_with_presence, method="em")),
    }
    detected, frames = np.asarray(truth.detected[:some]), np.asarray(truth.frames[:some])
    warming, _ = timed(lambda: numba_filter.online_filter(0, detected[:1], frames[:1]))
    compile_seconds = {NUMBA: warming.wall}
    jobs = {NUMBA: lambda: numba_filter.online_filter(0, detected, frames)}
    for name, (systems, function) in functions.items():
        compile_seconds[name], jobs[name] = compiled(function, data.inputs(truth, systems))
    driven = "paper, online, batch.each"
    jobs[driven] = data.driven(data.inputs(truth, some), method="paper")
    compile_seconds[driven] = timed(jobs[driven])[0].wall - timed(jobs[driven])[0].wall
    jobs[FLOOR] = device_floor.arithmetic_floor("paper", some)
    jobs[FLOOR]()

    results = fastest(jobs, 1 if quick else 3)
    floor, _ = results.pop(FLOOR)
    cpu, wall = (seconds * STUDY_SYSTEMS / some for seconds in floor)
    rows = [{"name": FLOOR, "systems": some, "cpu_s": cpu, "wall_s": wall}]
    for name, (cost, (false_alarm, miss, worlds, *_)) in results.items():
        systems = len(worlds)
        right = np.asarray(worlds == truth.worlds[:systems]).all(axis=-1)
        last = np.s_[:, -1] if miss.ndim == 3 else np.s_[:]
        rows.append(
            {
                "name": name,
                "systems": systems,
                "compile_s": compile_seconds[name],
                "cpu_s": cost.cpu * STUDY_SYSTEMS / systems,
                "wall_s": cost.wall * STUDY_SYSTEMS / systems,
                "accuracy": right.mean(),
                "on_nuts_systems": right[:few].mean(),
                "mse_false_alarm": _mse(false_alarm[last], truth.false_alarm),
                "mse_miss": _mse(miss[last], truth.miss),
            }
        )
    rows += _command_line(8 if quick else STUDY_SYSTEMS)
    cpu = {row["name"]: row["cpu_s"] for row in rows}
    return [
        {**row, "x_numba": cpu[NUMBA] / row["cpu_s"], "x_nuts": cpu[NUTS] / row["cpu_s"]}
        for row in rows
    ]


def _mse(estimate, truth):
    return float(np.mean((estimate - truth[: len(estimate)]) ** 2))


def _command_line(systems):
    """The whole study: imports, simulation, every baseline, tables and figures."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        out, cache = Path(folder, "out"), Path(folder, "cache")
        for name in ("study command, first run", "study command, second run"):
            cost, peak = command(
                "metagen", "study", "--systems", systems, "--out", out, cache=cache
            )
            summary = json.loads((out / "summary.json").read_text())
            rows.append(
                {
                    "name": name,
                    "systems": systems,
                    "cpu_s": cost.cpu,
                    "wall_s": cost.wall,
                    "accuracy": summary["accuracy"]["retrospective"],
                    "peak_gib": peak,
                }
            )
    return rows
