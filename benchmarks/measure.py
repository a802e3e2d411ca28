"""Timing, and the record of where it was done."""

import importlib.metadata
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

_PACKAGES = {"metajax", "jax", "jaxlib", "numpy", "numba", "numpyro", "blackjax"}
# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Cost(NamedTuple):
    cpu: float
    """Seconds, over all threads."""
    wall: float


def timed(work: Callable[[], Any]) -> tuple[Cost, Any]:
    cpu, wall = time.process_time(), time.perf_counter()
    result = jax.block_until_ready(work())
    return Cost(time.process_time() - cpu, time.perf_counter() - wall), result


def fastest(jobs: dict[str, Callable[[], Any]], rounds: int) -> dict[str, tuple[Cost, Any]]:
    """Each job's cheapest run. The jobs take turns, so that a noisy minute slows them alike."""
    best: dict[str, tuple[Cost, Any]] = {}
    for _ in range(rounds):
        for name, work in jobs.items():
            cost, result = timed(work)
            if name not in best or cost < best[name][0]:
                best[name] = cost, result
    return best


def compiled(function: Callable[..., Any], *arguments: Any) -> tuple[float, Callable[[], Any]]:
    """The wall seconds that tracing and compiling took, and the warm call."""
    cost, executable = timed(lambda: jax.jit(function).lower(*arguments).compile())
    return cost.wall, lambda: executable(*arguments)


def command(*arguments: Any, cache: Path) -> tuple[Cost, float]:
    """A whole `metajax` command, and its peak memory in GiB."""
    return python("-m", "metajax", *arguments, cache=cache)


def python(*arguments: Any, cache: Path) -> tuple[Cost, float]:
    line = [sys.executable, "-c", _MEASURE_CHILD, sys.executable, *arguments]
    environment = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(cache)}
    cost, output = timed(lambda: subprocess.check_output(list(map(str, line)), env=environment))
    cpu, peak = map(float, output.split())
    return Cost(cpu, cost.wall), peak / (2**30 if sys.platform == "darwin" else 2**20)


def environment() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    installed = {each.name: each.version for each in importlib.metadata.distributions()}
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "devices": [device.device_kind for device in jax.devices()],
        "python": platform.python_version(),
        "versions": {name: installed[name] for name in sorted(_PACKAGES & set(installed))},
    }


def run_suite(name: str, quick: bool) -> Any:
    suite = importlib.import_module(f"benchmarks.{name}")
    if getattr(suite, "DEVICE_PER_CORE", False):
        jax.config.update("jax_num_cpu_devices", os.cpu_count())
    return environment(), suite.run(quick)
