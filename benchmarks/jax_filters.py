"""The paper's online filter as a JAX user would write it: plainly, and on BlackJAX's SMC step.

Both do the work of `method="paper"`. Tuning: moves score running counts, particles lie on the last
axis, worlds come from a table by one uniform, and the suite tries batch sizes and key types.
"""

import math

import blackjax.smc
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import resampling

CATEGORIES, PARTICLES, PRIOR, SIGMA = 5, 100, (2, 10), 0.1
WORLDS = (np.arange(1, 2**CATEGORIES)[None] >> np.arange(CATEGORIES)[:, None]) & 1 == 1
_WEIGHTS = np.array([1 / math.perm(CATEGORIES, size) for size in WORLDS.sum(axis=0)])
WORLD_CDF = np.float32(np.cumsum(_WEIGHTS / _WEIGHTS.sum())[:-1])
SHAPE = (2, CATEGORIES, PARTICLES)


def _start(key):
    # Beta(2, 10) is the second smallest of 11 uniforms, and `jax.random.beta` is a slow loop.
    first, second = jax.random.uniform(key, (2, *SHAPE), minval=1e-7, maxval=1 - 1e-6)
    rates = 1 - first ** (1 / 11) * second ** (1 / 10)
    return (
        jnp.maximum(rates, 1e-6),
        jnp.full(SHAPE, PRIOR[0] - 1.0),
        jnp.full(SHAPE, PRIOR[1] - 1.0),
    )


def _move(key, rates, errors, successes):
    scale = SIGMA * math.sqrt(2)

    def mass(x):  # the farther bound cuts off under 3e-7
        return 1 + jax.lax.erf(jnp.minimum(x, 1 - x) / scale)

    position, threshold = jax.random.uniform(key, (2, *SHAPE), minval=1e-7)
    step = scale * jax.lax.erf_inv(1 - position * mass(rates))
    new = rates + jnp.where(rates < 0.5, step, -step)
    gain = errors * jnp.log(new / rates) + successes * jnp.log((1 - new) / (1 - rates))
    return jnp.where(threshold * mass(new) < jnp.exp(gain) * mass(rates), new, rates)


def _extend(key, particles, detected, frames):
    rates, errors, successes = particles
    code = (jax.random.uniform(key, (PARTICLES,)) > WORLD_CDF[:, None]).sum(axis=0)
    present = jnp.asarray(WORLDS)[:, code]
    wrong = jnp.where(present, frames - detected[:, None], detected[:, None])
    rate, applies = jnp.where(present, rates[1], rates[0]), jnp.stack([~present, present])
    log_likelihood = (wrong * jnp.log(rate) + (frames - wrong) * jnp.log(1 - rate)).sum(axis=0)
    counted = errors + applies * wrong, successes + applies * (frames - wrong)
    return (rates, *counted), log_likelihood, code


def _multinomial(key, weights):
    positions = jax.random.uniform(key, (PARTICLES,))
    found = jnp.searchsorted(jnp.cumsum(weights), positions, method="scan_unrolled")
    return jnp.minimum(found, PARTICLES - 1)


def _estimates(rates, code, sample):
    offspring = jnp.zeros(PARTICLES).at[sample].add(1)
    votes = jnp.zeros(WORLDS.shape[1]).at[code].add(offspring)
    return *(rates @ offspring / PARTICLES), jnp.asarray(WORLDS)[:, votes.argmax()]


def _degenerate(weights):
    return 1 / (weights**2).sum() < PARTICLES / 2


def _run(step, key, detected, frames):
    start_key, key = jax.random.split(key)
    state = _start(start_key), jnp.full(PARTICLES, 1 / PARTICLES), jnp.arange(PARTICLES)
    keys = jax.random.split(key, (len(frames), 3))
    return jax.lax.scan(step, state, (keys, detected.astype(float), frames.astype(float)))[1]


def plain(key, detected, frames):
    def step(state, scene):
        ((rates, *counts), weights, sample), (keys, *observation) = state, scene
        particles, resample = (_move(keys[0], rates, *counts), *counts), _degenerate(weights)
        ancestors = jnp.where(resample, sample, jnp.arange(PARTICLES))
        particles = jax.tree.map(lambda x: x[..., ancestors], particles)
        particles, log_likelihood, code = _extend(keys[1], particles, *observation)
        weights = jax.nn.softmax(jnp.where(resample, 0, jnp.log(weights)) + log_likelihood)
        sample = _multinomial(keys[2], weights)
        return (particles, weights, sample), _estimates(particles[0], code, sample)

    return _run(step, key, detected, frames)


def on_blackjax(key, detected, frames):
    """BlackJAX keeps particles on the first axis, so a gather copies whole rows."""

    def rows(particles):
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), particles)

    def step(state, scene):
        ((rates, *counts), weights, sample), (keys, *observation) = state, scene
        moved, resample = (_move(keys[0], rates, *counts), *counts), _degenerate(weights)
        kept = jnp.where(resample, 0, jnp.log(weights))

        def update(_, particles, __):
            columns = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), particles)
            return rows(_extend(keys[1], columns, *observation)), None

        after, _ = blackjax.smc.base.step(
            keys[2],
            blackjax.smc.base.SMCState(rows(moved), weights, {}),
            update,
            lambda extended: kept + extended[1],
            lambda *_: jnp.where(resample, sample, jnp.arange(PARTICLES)),
        )
        particles, _, code = jax.tree.map(lambda x: jnp.moveaxis(x, 0, -1), after.particles)
        sample = resampling.multinomial(keys[2], after.weights, PARTICLES)
        return (particles, after.weights, sample), _estimates(particles[0], code, sample)

    return _run(step, key, detected, frames)
