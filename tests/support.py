"""Helpers for statistical tests."""

import jax
import numpy as np

from metajax import metagen
from metajax.numerics import random

METHODS = ("smc", "paper", "em")
SIGMAS = 4.5
"""Chance alone exceeds this many standard errors once in 150,000 comparisons."""
SMALLEST_P = 1e-4


def keys(count, seed=0):
    return jax.random.split(jax.random.key(seed), count)


def seeds(count, seed=0):
    return jax.vmap(random.seed_from, out_axes=-1)(keys(count, seed))


def assert_mean(samples, expected, bias=0.0):
    """The mean over the first axis is `expected`, within Monte Carlo error plus a stated bias."""
    samples = np.asarray(samples, np.float64)
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    np.testing.assert_array_less(
        np.abs(samples.mean(axis=0) - expected), SIGMAS * error + bias + 1e-12
    )


def assert_same(first, second, **tolerance):
    """Two pytrees of arrays agree."""
    tolerance = {"rtol": 1e-4, "atol": 1e-5} | tolerance
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, **tolerance), first, second)


def simulate_many(model, systems, **shape):
    return jax.jit(jax.vmap(lambda key: metagen.simulate(key, model, **shape)))(keys(systems, 1))


def infer_many(model, detected, frames, **options):
    def infer(key, detected, frames):
        return metagen.infer(key, model, detected, frames, **options)

    return jax.device_get(jax.jit(jax.vmap(infer))(keys(len(frames), 2), detected, frames))
