"""The paper's online filter in GenJAX: generative functions and its library of SMC moves.

The loop is that of `genjax.rejuvenation_smc`, whose kernel cannot move what a step's arguments
hold. In GenJAX's favour, a move scores counts in place of the whole history, resampling is
systematic, and estimates are weighted in place of resampled.
"""

import math
import sys
import time

import genjax
import jax
import jax.numpy as jnp
import numpy as np
from genjax import beta, binomial, categorical, const, gen, modular_vmap, uniform
from tensorflow_probability.substrates.jax import distributions

CATEGORIES, PARTICLES, PRIOR, SIGMA = 5, 100, (2.0, 10.0), 0.1
WORLDS = (np.arange(1, 2**CATEGORIES)[:, None] >> np.arange(CATEGORIES)) & 1 == 1
LOG_PRIOR = np.array([-math.log(math.perm(CATEGORIES, size)) for size in WORLDS.sum(axis=1)], "f")

truncated_normal = genjax.tfp_distribution(distributions.TruncatedNormal, name="TruncatedNormal")


@gen
def rate_given(errors, successes):
    return beta(PRIOR[0] + errors, PRIOR[1] + successes) @ "rate"


@gen
def drift(rate):
    return truncated_normal(rate, SIGMA, 0.0, 1.0) @ "rate"


@gen
def detections(frames, chance):
    return binomial(frames, probs=chance) @ "count"


@gen
def scene(rates, errors, successes, frames):
    """Arrays are `[2, category]`: false alarms, then misses."""
    present = jnp.asarray(WORLDS)[categorical(jnp.asarray(LOG_PRIOR)) @ "world"]
    chance = jnp.where(present, 1 - rates[1], rates[0])
    detected = detections.vmap(in_axes=(None, 0))(frames, chance) @ "detected"
    applies, wrong = jnp.stack([~present, present]), jnp.stack([detected, frames - detected])
    return rates, errors + applies * wrong, successes + applies * (frames - wrong)


def _move(rate, errors, successes):
    forward = drift.simulate(rate)
    new, old = forward.get_choices(), {"rate": rate}
    gain = (
        rate_given.assess(new, errors, successes)[0] - rate_given.assess(old, errors, successes)[0]
    )
    hastings = drift.assess(old, new["rate"])[0] + forward.get_score()  # a score is -log q
    return jnp.where(jnp.log(uniform.sample(0.0, 1.0)) < gain + hastings, new["rate"], rate)


def _filter(detected, frames):
    shape = (PARTICLES, 2, CATEGORIES)

    def step(carry, observation):
        particles, (rates, errors, successes) = carry
        count, frames = observation
        rates = modular_vmap(_move)(*map(jnp.ravel, (rates, errors, successes))).reshape(shape)
        arguments = rates, errors, successes, jnp.full(PARTICLES, frames)
        particles = genjax.extend(particles, scene, arguments, {"detected": {"count": count}})
        weights = jax.nn.softmax(particles.log_weights)
        votes = jnp.zeros(len(WORLDS)).at[particles.traces.get_choices()["world"]].add(weights)
        estimates = *jnp.tensordot(weights, rates, 1), jnp.asarray(WORLDS)[votes.argmax()]
        particles = jax.lax.cond(
            particles.effective_sample_size() < PARTICLES / 2,
            lambda each: genjax.resample(each, "systematic"),
            lambda each: each,
            particles,
        )
        return (particles, particles.traces.get_retval()), estimates

    # A scene of no frames starts the collection, with equal weights.
    nothing = jnp.zeros(shape[1:])
    blank = (nothing + 0.5, nothing, nothing, jnp.zeros(()))
    particles = genjax.init(scene, blank, const(PARTICLES), {"detected": {"count": nothing[0]}})
    start = beta.sample(*PRIOR, sample_shape=shape), jnp.zeros(shape), jnp.zeros(shape)
    observations = detected.astype(float), frames.astype(float)
    return jax.lax.scan(step, (particles, start), observations)[1]


online_filter = genjax.seed(_filter)
"""(key, detected, frames) -> false-alarm rates, miss rates and worlds after every scene."""

if __name__ == "__main__":  # replaces a file of counts by the estimates and their CPU time
    counts = dict(np.load(sys.argv[1]))
    keys = jax.random.split(jax.random.key(2), len(counts["frames"]))
    # One system at a time: under `vmap` it was no faster with 16, and slower with 128.
    run = jax.jit(lambda *systems: jax.lax.map(lambda system: online_filter(*system), systems))
    seconds = []
    for _ in range(3):
        began = time.process_time()
        estimates = jax.block_until_ready(run(keys, counts["detected"], counts["frames"]))
        seconds.append(time.process_time() - began)
    np.savez(sys.argv[1], *estimates, seconds=min(seconds))
