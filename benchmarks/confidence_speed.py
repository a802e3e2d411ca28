"""The nine models of confidence, beside statConfR's recorded time and SciPy's in this run."""

import functools
import os
import tempfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from benchmarks.measure import command, fastest
from metajax import metad
from metajax.metad.confidence import MODELS, coordinates

REFERENCE = Path(os.environ.get("METAJAX_DATA", ""), "confidence")
_PADDING = 1 / 6
"""statConfR's, for three ratings."""


def study():
    """Shekhar and Rahnev's 10 subjects and statConfR's CPU seconds, or the like, made up."""
    if not (REFERENCE / "shekhar3_counts.csv").exists():
        trials = metad.simulate_model(model="logN", n_subjects=10, trials=2800, n_ratings=3).trials
        counts = trials.rename(columns={"confidence": "rating"}).value_counts().reset_index()
        return counts, np.nan
    seconds = pd.read_csv(REFERENCE / "shekhar3_statconfr.csv").set_index("model")["cpu_s"]
    return pd.read_csv(REFERENCE / "shekhar3_counts.csv"), 10 * seconds[list(MODELS)].sum()


def copies(counts, times):
    each = (counts.assign(subject=counts["subject"] + 1000 * i) for i in range(times))
    return pd.concat(each, ignore_index=True)


@jax.jit
@jax.value_and_grad
def _loss(point, model, counts):
    cells = coordinates.log_probabilities(model, point, len(counts))
    return -(cells * counts.reshape(cells.shape)).sum()


@jax.enable_x64()
def with_scipy(tables):
    """L-BFGS-B from one start, given our coordinates and our compiled likelihood and gradient."""
    # Before the import: idle BLAS threads would spin, and count against SciPy's CPU time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from scipy import optimize

    levels, ratings = tables.shape[1], tables.shape[-1]
    boxes = np.stack(coordinates.box(np.ones(levels, bool), ratings, tables.dtype), axis=-1)
    heights = np.zeros((len(tables), len(MODELS)))
    for table, model in np.ndindex(heights.shape):
        start = coordinates.first_guess(levels, ratings)
        start[-2:] = 0.3, 0.1
        heights[table, model] = -optimize.minimize(
            lambda *arguments: jax.device_get(_loss(*arguments)),
            np.clip(start, *boxes[model].T),
            (model, tables[table]),
            "L-BFGS-B",
            jac=True,
            bounds=boxes[model],
        ).fun
    return heights.ravel()


def run(quick):
    counts, statconfr = study()
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        counts.to_csv(path := Path(folder, "counts.csv"), index=False)
        line = "metad", "compare", path, "--padding", str(_PADDING), "--out", Path(folder, "out")
        first, *later = (
            command(*line, cache=Path(folder, "cache"))[0].cpu for _ in range(2 if quick else 4)
        )
    seconds |= {"metad compare, first run": first, "metad compare, second run": min(later)}

    tables = metad.load(counts).by_level + _PADDING
    jobs = {
        "metad.compare, warm": functools.partial(metad.compare, counts, padding=_PADDING),
        "SciPy's L-BFGS-B on our likelihood, warm": lambda: with_scipy(
            tables[: 1 if quick else 10]
        ),
    }
    if not quick:
        for times in (10, 100):
            name = f"metad.compare, {times} times the subjects"
            jobs[name] = functools.partial(metad.compare, copies(counts, times), padding=_PADDING)
        jobs["metad.measures, warm"] = functools.partial(metad.measures, counts, by="difficulty")
    best = fastest(jobs, 2)
    seconds |= {name: cost.cpu for name, (cost, _) in best.items()}

    ours, theirs = (result for _, result in list(best.values())[:2])
    short = ours.fits["log_likelihood"][: len(theirs)] - theirs > 0.01
    rows = [{"what": name, "CPU s": value} for name, value in seconds.items()]
    for row in rows[:4]:
        row["statConfR over this"] = statconfr / row["CPU s"]
    rows[3]["fits over 0.01 short"] = int(short.sum())
    return rows
