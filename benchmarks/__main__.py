"""Run the benchmarks, print their tables, and write them as JSON with the hardware and versions."""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.measure import run_suite

SUITES = (
    "metagen_peers",
    "jax_peers",
    "waiting",
    "gpu_compilation",
    "metagen_scaling",
    "metagen_calibration",
    "metagen_audit",
    "metagen_large_files",
    "timeline_accuracy",
    "timeline_speed",
    "spe_peers",
    "metad_peers",
    "confidence_speed",
    "confidence_accuracy",
    "effects",
    "interfaces",
    "large_runs",
    "device_floor",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="tiny inputs: only shows that it runs")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks.json"))
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()!r}")

    results = {"quick": options.quick}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    for suite in options.suites or SUITES:
        # A process for each suite, since JAX fixes its devices when it starts.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            setting, rows = process.submit(run_suite, suite, options.quick).result()
        results[suite] = {"environment": setting, "rows": rows}
        table = pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.4g}".format)
        print(f"\n{suite}\n{table}", flush=True)
        options.out.write_text(json.dumps(results, indent=2, default=float) + "\n")


main()
