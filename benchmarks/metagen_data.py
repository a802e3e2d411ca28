"""Simulated systems, and `infer` batched over them as the manual advises."""

import jax
import numpy as np

from metajax import batch, metagen

BATCH_SIZE, CHUNK = 256, 64


def simulate(systems, model=None, **shape):
    model = model or metagen.paper_model()
    keys = jax.random.split(jax.random.key(1), systems)
    return jax.jit(jax.vmap(lambda key: metagen.simulate(key, model, **shape)))(keys)


def inputs(truth, systems=None):
    """(keys, detected, frames) of the first systems."""
    detected, frames = truth.detected[:systems], truth.frames[:systems]
    return jax.random.split(jax.random.key(2), len(frames)), detected, frames


def batched(read, batch_size=BATCH_SIZE, **options):
    """A function of `inputs` that returns what `read` takes from each system's fit."""
    model = metagen.paper_model()

    def one(system):
        key, detected, frames = system
        return read(metagen.infer(key, model, detected, frames, **options))

    return lambda systems: jax.lax.map(one, systems, batch_size=batch_size)


def online(fit):
    return fit.online.false_alarm, fit.online.miss, fit.online.world


def driven(systems, **options):
    """A job that gives the online estimates of these `inputs` through the batch driver."""
    keys, detected, frames = systems
    rows = jax.tree.map(np.asarray, (jax.random.key_data(keys), detected, frames))

    def one(model, system):
        return online(metagen.infer(system[0], model, *system[1:], **options))

    return lambda: batch.each(one, rows, metagen.paper_model(), chunk=CHUNK)
