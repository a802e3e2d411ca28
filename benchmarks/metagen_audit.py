"""How right `metagen.fit` is, with one set of defaults. Real sets need METAJAX_DATA."""

import os

import numpy as np

from benchmarks import detector_sets as sets
from metajax import metagen


def run(quick):
    rows = []
    if "METAJAX_DATA" in os.environ and not quick:
        for name, arguments in sets.real(os.environ["METAJAX_DATA"]).items():
            audit = metagen.fit(**arguments)
            errors = sets.rate_errors(audit, arguments) if name in sets.ROOMS else {}
            rows.append({"set": name, **sets.measures(audit), **errors})

    covered, ghosts = [], []
    for seed in range(2 if quick else 100):
        data = metagen.simulate_detections(
            scenes=250, categories=6, ghosts=1, scores=seed % 2, seed=seed
        )
        audit = metagen.fit(data.detections, frames=data.frames)
        covered.append(sets.covered(audit, data.rates)[:, :5])
        ghosts.append(audit.scenes["present"][audit.scenes["category"] == "c6"].sum() / 250)
    false_alarm, miss = np.mean(covered, axis=(0, 2))
    coverage = {"false_alarm_coverage": false_alarm, "miss_coverage": miss}
    rows.append({"set": "simulated", **coverage, "ghosts": np.mean(ghosts)})

    own, of_smc = sets.on_the_papers_data(2 if quick else 256)
    return [*rows, {"set": "the paper's", "accuracy": own.mean(), "paper_smc": of_smc.mean()}]
