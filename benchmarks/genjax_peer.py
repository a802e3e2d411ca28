"""The paper's filter beside GenJAX's, which needs Python 3.12. Costs are as in `metagen_peers`."""

import importlib.util

import jax
import numpy as np

from benchmarks import metagen_data as data
from benchmarks.measure import compiled, fastest

STUDY_SYSTEMS = 35_000


def run(quick):
    if importlib.util.find_spec("genjax") is None:
        return [{"name": "not run: GenJAX is not installed (it needs Python 3.12)"}]
    from benchmarks.genjax_filter import online_filter

    systems = 2 if quick else 256
    truth = data.simulate(systems)
    functions = {
        # One system at a time: under `vmap` it was no faster with 16, and slower with 128.
        "GenJAX": lambda systems: jax.lax.map(lambda system: online_filter(*system), systems),
        "paper, online": data.batched(data.online, method="paper"),
    }
    built = {name: compiled(function, data.inputs(truth)) for name, function in functions.items()}
    results = fastest({name: job for name, (_, job) in built.items()}, 1 if quick else 2)
    return [
        {
            "name": name,
            "compile_s": built[name][0],
            "cpu_s": cost.cpu * STUDY_SYSTEMS / systems,
            "wall_s": cost.wall * STUDY_SYSTEMS / systems,
            "accuracy": float(np.all(worlds == truth.worlds, axis=-1).mean()),
            "mse_false_alarm": float(np.mean((false_alarm[:, -1] - truth.false_alarm) ** 2)),
            "mse_miss": float(np.mean((miss[:, -1] - truth.miss) ** 2)),
            "x_genjax": results["GenJAX"][0].cpu / cost.cpu,
        }
        for name, (cost, (false_alarm, miss, worlds)) in results.items()
    ]
