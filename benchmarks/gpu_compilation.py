"""What XLA makes of the engines for an H100, beside version 0.2.0, on a machine without one.

It needs the `gpu-compiler` extra. Launches and waits are counts and not times. A wait is the host's
reading of a condition from the device. Every pass of a loop counts, but a loop whose length the
compiler does not know counts once, and a conditional counts as its larger branch.
"""

import collections
import dataclasses
import functools
import importlib.util
import re

import jax
import numpy as np
from jax.experimental import topologies

from benchmarks import releases
from benchmarks.measure import timed
from metajax import metagen
from metajax.batch import driver
from metajax.metagen.evaluation.scoring import Scorer

SYSTEMS, SCENES, CATEGORIES, STUDY_CHUNK = 35_000, 75, 5, 65_536
_H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "cuda_compute_capability": "{ major: 9 }",
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "l2_cache_size": 50 * 2**20,
    "memory_bandwidth": 3_352_320_000_000,
    "device_memory_size": 84_978_434_048,
}
_LAUNCHED = {"copy", "custom-call", "fusion", "fusion-start", "scatter", "sort"}
_INSTRUCTION = re.compile(r"[\]})] (?P<kind>[a-z-]+)\((?P<rest>.*)")


def run(quick):
    if importlib.util.find_spec("jax_cuda13_plugin") is None:
        return [{"name": 'not run: it needs pip install -e ".[gpu-compiler]"'}]
    (toolkit,) = importlib.util.find_spec("nvidia.cu13").submodule_search_locations
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "XLA_FLAGS": f"--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir={toolkit}",
    }
    figures = collections.defaultdict(dict)
    with releases.both() as versions:
        for method in ["em"] if quick else ["em", "smc", "paper"]:
            for version, release in versions.items():
                for name, x in releases.call(
                    release, __name__, "measure", method, **settings
                ).items():
                    figures[f"{method}: {name}"][version] = x
    return [releases.row(name, each) for name, each in figures.items()]


def measure(method):
    fields = " ".join(f"{name}: {value}" for name, value in _H100.items())
    target = f'platform_name: "CUDA" dnn_version_info {{ major: 9 }} gpu_device_info {{ {fields} }}'
    devices = topologies.get_topology_desc(
        platform="cuda", target_config=target, topology="1x1x1"
    ).devices
    there = jax.sharding.make_single_device_sharding(devices[0])
    model = metagen.paper_model(size_cap=24)

    def compile_for_it(function, *arguments):
        shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=there),
            jax.eval_shape(lambda *given: given, *arguments),
        )
        return function.trace(*shapes).lower(lowering_platforms=("cuda",)).compile()

    def infer(key, detected, frames):
        fit = metagen.infer(key, model, detected, frames, method)
        return fit.false_alarm, fit.miss, fit.worlds

    # The study comes first, so that it finds nothing traced already.
    scorer = Scorer(method, metagen.engines.ENGINES[method].particles, CATEGORIES, SCENES)
    if hasattr(scorer, "few_frames"):  # as the study sets it, since 0.2.0
        scorer = dataclasses.replace(scorer, few_frames=True)
    study = driver._sharded(scorer, True, STUDY_CHUNK, tuple(devices))
    arguments = (np.uint32(SYSTEMS), jax.random.key(0), (model, model)), np.zeros(1, np.uint32)
    cost, whole = timed(lambda: compile_for_it(study, *arguments))
    counts = np.zeros((SYSTEMS, SCENES, CATEGORIES), np.int32)
    keys = jax.random.split(jax.random.key(0), SYSTEMS)
    engine = compile_for_it(jax.jit(jax.vmap(infer)), keys, counts, counts[..., 0])
    return {
        **{f"infer's {name}": x for name, x in count(engine.as_text()).items()},
        **{f"the study's {name}": x for name, x in count(whole.as_text()).items()},
        "seconds to trace and compile the study": cost.wall,
    }


def count(program):
    """Launches and waits in one run of an optimised HLO module."""
    computations, entry = {}, None
    for line in program.splitlines():
        if header := re.match(r"(ENTRY )?%([\w.-]+) .*\{$", line):
            instructions = computations[header[2]] = []
            entry = header[2] if header[1] else entry
        elif line.startswith(" ") and (found := _INSTRUCTION.search(line)):
            instructions.append(found)

    @functools.cache
    def tally(computation):
        total = collections.Counter()
        for kind, rest in (each.groups() for each in computations[computation]):
            callees = [x for x in re.findall(r"%([\w.-]+)", rest) if x in computations]
            if kind in _LAUNCHED:
                total["launches"] += 1
            elif kind == "while":
                passes = re.search(r"known_trip_count\D+(\d+)", rest)
                body = tally(re.search(r"body=%([\w.-]+)", rest)[1])
                total.update(
                    {name: x * int(passes[1] if passes else 1) for name, x in body.items()}
                )
                total["waits"] += passes is None
            elif kind == "conditional":
                total.update(max(map(tally, callees), key=collections.Counter.total))
                total["waits"] += 1
            elif kind in ("call", "async-start"):
                total += sum(map(tally, callees), collections.Counter())
        return total

    return {name: tally(entry)[name] for name in ("launches", "waits")}
