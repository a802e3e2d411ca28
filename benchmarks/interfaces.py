"""Every command and public call: first and later runs, small and large, and odd shapes.

Times are wall seconds. A command's first run has an empty compilation cache. Calls on tables then
use the commands' cache, which spares compiling twice, and calls on arrays compile from nothing.
A row with a `limit` is a target.
"""

import shutil
import string
import tempfile
import tracemalloc
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache

from benchmarks import interface_cases as cases
from benchmarks.measure import command, fastest, python, timed

DEVICE_PER_CORE = True
HELP, SMALL_FIT, TEN_TIMES = 0.5, 4, 12
_COLUMNS = ("name", "size", "first_s", "later_s", "gib", "measured", "limit", "met")


def run(quick):
    some = slice(1 if quick else None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache, kept = folder / "cache", folder / "kept"
        imports, helps = (
            min(python(*line, cache=cache)[0].wall for _ in range(3))
            for line in (["-c", "import jax, pandas"], ["-m", "metajax", "--help"])
        )
        rows = [dict.fromkeys(_COLUMNS) | {"name": "import jax, pandas", "later_s": imports}]
        rows += [_target("--help over that import", helps / imports, HELP) | {"later_s": helps}]
        for case in cases.COMMANDS[some]:
            cache.mkdir()
            rows += _command(case, folder, imports)
            shutil.copytree(cache, kept, dirs_exist_ok=True)
            shutil.rmtree(cache)

        kept.rename(cache)  # the cache's path may be part of its keys
        for calls, directory in [(cases.TABLE_CALLS, str(cache)), (cases.ARRAY_CALLS, None)]:
            jax.config.update("jax_compilation_cache_dir", directory)
            compilation_cache.reset_cache()
            for name, case in list(calls.items())[some]:
                rows += _call(name, case)
    return rows


def _command(case, folder, imports):
    cache = folder / "cache"

    def run_at(size):
        names = {name for _, name, _, _ in string.Formatter().parse(case.line)} - {None, "n"}
        files = {name: folder / f"{name}-{size}.csv" for name in names}
        for name, path in files.items():
            if not path.exists():
                cases.TABLES[name](size).to_csv(path, index=False)
        words = [word.format(n=size, **files) for word in case.line.split()]
        out = folder / f"out-{cases.COMMANDS.index(case)}-{size}"
        cost, peak = command(*words, "--out", out, cache=cache)
        return cost.wall, peak

    name = case.line.replace("{n}", "N").format_map({x: x.upper() for x in cases.TABLES})
    (first, _), (later, peak) = run_at(case.size), run_at(case.size)
    rows = [{"name": name, "size": case.size, "first_s": first, "later_s": later, "gib": peak}]
    if case.similar:
        programs = set(cache.iterdir())
        run_at(case.similar)
        compiled = len(set(cache.iterdir()) - programs)
        rows += [_target("  second run over the import", later / imports, SMALL_FIT)]
        rows += [_target("  programs compiled", compiled, 0) | {"size": case.similar}]
    if case.large:
        rows += _growth(10 * case.large, run_at(case.large), run_at(10 * case.large))
    return rows


def _call(name, case):
    job = case.job(case.size)
    first = timed(job)[0].wall
    usual = _warm(job, traced=case.grows)
    rows = [{"name": name, "size": case.size, "first_s": first, "later_s": usual[0]}]
    if case.grows:
        rows += _growth(10 * case.size, usual, _warm(case.job(10 * case.size), traced=True))
    return rows


def _warm(job, traced):
    """Seconds, and if `traced` the peak GiB that Python and NumPy allocate. XLA's are not seen."""
    seconds, peak = fastest({"": job}, 2)[""][0].wall, None
    if traced:
        tracemalloc.start()
        seconds = min(seconds, timed(job)[0].wall)
        peak = tracemalloc.get_traced_memory()[1] / 2**30
        tracemalloc.stop()
    return seconds, peak


def _growth(size, usual, larger):
    time, memory = (new / old for new, old in zip(larger, usual, strict=True))
    return [
        _target("  10x the input: time", time, TEN_TIMES) | {"size": size, "later_s": larger[0]},
        _target("  10x the input: memory", memory, TEN_TIMES) | {"size": size, "gib": larger[1]},
    ]


def _target(name, measured, limit):
    return {"name": name, "measured": measured, "limit": limit, "met": measured <= limit}
