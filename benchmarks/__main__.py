"""Run the benchmarks, print their tables, and write them as JSON with the hardware and versions."""

import argparse
import importlib
import json
from pathlib import Path

import pandas as pd

from benchmarks.measure import environment

SUITES = ("metagen_peers", "metagen_scaling", "metagen_calibration", "spe_peers")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="tiny inputs: only shows that it runs")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks.json"))
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()!r}")

    results = {"environment": environment(), "quick": options.quick}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    for suite in options.suites or SUITES:
        results[suite] = rows = importlib.import_module(f"benchmarks.{suite}").run(options.quick)
        table = pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.4g}".format)
        print(f"\n{suite}\n{table}", flush=True)
        options.out.write_text(json.dumps(results, indent=2) + "\n")


main()
