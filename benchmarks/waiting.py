"""What a user waits for, beside version 0.2.0. The two take turns, and each has its best run."""

import collections
import tempfile
from pathlib import Path

import jax
import numpy as np

from benchmarks import metagen_data as data
from benchmarks import releases
from benchmarks.measure import compiled, fastest, timed
from metajax import metagen


def run(quick):
    figures = collections.defaultdict(lambda: collections.defaultdict(list))
    with releases.both() as versions:
        for turn in range(1 if quick else 3):
            for version, release in versions.items():
                measured = _command(release, 8 if quick else 35_000)
                measured |= releases.call(release, __name__, "first_call")
                if turn == 0:
                    measured |= releases.call(release, __name__, "papers_filter", quick)
                    for method in ("smc", "em"):
                        measured |= releases.call(release, __name__, "categories", method, quick)
                for name, value in measured.items():
                    figures[name][version].append(value)
    return [
        releases.row(name, {version: min(values) for version, values in each.items()})
        for name, each in figures.items()
    ]


def _command(release, systems):
    with tempfile.TemporaryDirectory() as folder:
        line = (
            "-m",
            "metajax",
            "metagen",
            "study",
            "--systems",
            systems,
            "--out",
            Path(folder, "out"),
        )
        cache = {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, "cache"))}
        return {
            f"study command, {which} run (s)": timed(
                lambda: releases.python(release, *line, **cache)
            )[0].wall
            for which in ("first", "second")
        }


def first_call():
    detected = np.random.default_rng(0).binomial(10, 0.3, (75, 5))
    arguments = jax.random.key(0), metagen.paper_model(), detected, np.full(75, 10)
    first, *later = (timed(lambda: metagen.infer(*arguments))[0].wall for _ in range(20))
    return {"infer, first call (s)": first, "infer, later calls (ms)": 1000 * min(later)}


def papers_filter(quick):
    """Warm, through both drivers of `metagen_peers`."""
    count = 8 if quick else 2048
    systems = data.inputs(data.simulate(count))
    jobs = {
        "lax.map": compiled(data.batched(data.online, method="paper"), systems)[1],
        "batch.each": data.driven(systems, method="paper"),
    }
    return {
        f"paper's filter, {name} (CPU µs a system)": 1e6 * cost.cpu / count
        for name, (cost, _) in fastest(jobs, 3).items()
    }


def categories(method, quick):
    """The study's warm cost for each system, on all devices."""
    scale = 1 if jax.default_backend() == "cpu" else 32
    systems = {5: 8, 80: 8} if quick else {5: 16_384 * scale, 80: 1024 * scale}
    jobs = {
        count: lambda count=count: (
            metagen.study(method=method, systems=systems[count], categories=count).summary
        )
        for count in systems
    }
    cost = {count: 1e6 * x.wall / systems[count] for count, (x, _) in fastest(jobs, 3).items()}
    return {
        **{f"{method} study, {count} categories (µs a system)": cost[count] for count in cost},
        f"{method} study, 80 categories over 5": cost[80] / cost[5],
    }
