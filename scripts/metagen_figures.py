"""Figures 2 and 3 of Berke et al. (2020) by the paper's own filter, as PDF for print."""

import argparse
from pathlib import Path

from metajax import metagen, plots

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--systems", type=int, default=35_000)
parser.add_argument("--out", type=Path, required=True)
options = parser.parse_args()

study = metagen.study(method="paper", systems=options.systems)
options.out.mkdir(parents=True, exist_ok=True)
plots.figure2(study).savefig(options.out / "metagen_figure2.pdf")
plots.figure3(study).savefig(options.out / "metagen_figure3.pdf")
