"""The study's throughput on whatever device JAX has, beside the floor of that device.

The arithmetic floor runs only a method's unavoidable arithmetic, on arrays of the size that the
study uses. The memory floor reads and writes its particles once for each scene, at the speed of a
plain pass over such an array.
"""

import jax
import jax.numpy as jnp

from benchmarks.measure import fastest
from metajax import batch, metagen, smc
from metajax.metagen.engines import ENGINES
from metajax.metagen.evaluation.running import chunk_for
from metajax.numerics import random
from metajax.numerics.beta import Beta
from metajax.numerics.layout import scan

DEVICE_PER_CORE = True
SYSTEMS, SCENES, RATES = 35_000, 75, 10
# For each method: what it must do for each rate of each particle, and the floats that hold one.
UNAVOIDABLE = {
    "paper": (
        lambda seed, x: smc.truncated_normal_move(seed, x, Beta(9.0, 40.0).log_density_ratio, 0.1),
        3,
    ),
    "smc": (lambda seed, x: -0.1 * Beta(2 + x, 10 + x).log_predictive(2.0, 8.0), 2),
    "em": (lambda seed, x: -0.1 * (jnp.log(x) + jnp.log(1 - x)), 2),
}


def run(quick):
    rows = []
    for method in ["em"] if quick else UNAVOIDABLE:
        floats = UNAVOIDABLE[method][1]
        slow = jax.default_backend() == "cpu" and method == "paper"
        systems, particles = 8 if quick else 4096 if slow else SYSTEMS, ENGINES[method].particles
        jobs = {
            "study_s": lambda method=method, systems=systems: (
                metagen.study(method=method, systems=systems).summary
            ),
            "arithmetic_floor_s": arithmetic_floor(method, systems),
            "memory_floor_s": _only(lambda _, x: 1 - x, (RATES * floats, particles), systems),
        }
        walls = {
            name: cost.wall * SYSTEMS / systems for name, (cost, _) in fastest(jobs, 3).items()
        }
        floor = max(walls["arithmetic_floor_s"], walls["memory_floor_s"])
        speed = {"systems_per_s": SYSTEMS / walls["study_s"], "x_floor": walls["study_s"] / floor}
        rows.append({"method": method, **walls, **speed})
    return rows


def arithmetic_floor(method, systems):
    return _only(UNAVOIDABLE[method][0], (RATES, ENGINES[method].particles), systems)


def _only(step, shape, systems):
    def each_scene(keys):
        seeds = random.branch(jax.vmap(random.key_words, out_axes=-1)(keys), SCENES)
        start = random.uniform(seeds[0], shape)
        return scan(lambda x, seed: (step(seed, x), None), start, seeds)[0].mean(axis=(0, 1))

    chunk = chunk_for(shape[1], RATES // 2, SCENES, sizes=RATES // 2 + 1)
    return lambda: batch.total(each_scene, jax.random.key(0), systems, chunk=chunk, vectorized=True)
