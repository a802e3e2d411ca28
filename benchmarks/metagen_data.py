"""Simulated systems, and `infer` batched over them as the manual advises."""

import jax

from metajax import metagen

BATCH_SIZE = 256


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
