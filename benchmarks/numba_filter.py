"""The paper's online filter as tuned Numba loops: the native code that metajax is timed against.

It does the same work as `method="paper"` and returns the same online estimates. Tuning: fast math,
ziggurat draws from SFC64, each rate's logarithms and truncation mass kept until a move is accepted,
one row a particle so that resampling copies whole rows, and a linear-time multinomial resampler.
"""

import math

import numba
import numpy as np

PRIOR_ALPHA, PRIOR_BETA, SIGMA = 2.0, 10.0, 0.1
# The fields that a particle keeps for each of its rates.
RATE, LOG_RATE, LOG_REST, MASS, ERRORS, SUCCESSES = range(6)

compiled = numba.njit(fastmath=True, error_model="numpy", nogil=True)


@compiled
def _truncation_mass(rate):
    # At this sigma the farther bound cuts off under 3e-7, so one erf is enough.
    return 0.5 + 0.5 * math.erf(min(rate, 1 - rate) / (SIGMA * math.sqrt(2)))


@compiled
def _rejuvenate(rng, cloud):
    for p in range(cloud.shape[0]):
        for r in range(cloud.shape[1]):
            proposed = -1.0
            while proposed <= 0 or proposed >= 1:
                proposed = cloud[p, r, RATE] + SIGMA * rng.standard_normal()
            log_rate, log_rest = math.log(proposed), math.log(1 - proposed)
            mass = _truncation_mass(proposed)
            log_ratio = (
                cloud[p, r, ERRORS] * (log_rate - cloud[p, r, LOG_RATE])
                + cloud[p, r, SUCCESSES] * (log_rest - cloud[p, r, LOG_REST])
                + math.log(cloud[p, r, MASS] / mass)
            )
            if log_ratio > -rng.standard_exponential():
                cloud[p, r, RATE], cloud[p, r, MASS] = proposed, mass
                cloud[p, r, LOG_RATE], cloud[p, r, LOG_REST] = log_rate, log_rest


@compiled
def _extend(rng, cloud, log_weights, codes, world_cdf, detected, frames):
    categories = len(detected)
    for p in range(cloud.shape[0]):
        codes[p] = code = min(np.searchsorted(world_cdf, rng.random()), len(world_cdf) - 1)
        for c in range(categories):
            present = (code >> c) & 1
            r = c + present * categories
            errors = detected[c] + present * (frames - 2 * detected[c])
            log_weights[p] += errors * cloud[p, r, LOG_RATE]
            log_weights[p] += (frames - errors) * cloud[p, r, LOG_REST]
            cloud[p, r, ERRORS] += errors
            cloud[p, r, SUCCESSES] += frames - errors


@compiled
def _multinomial(rng, weights, spacings, ancestors):
    total = 0.0
    for p in range(len(weights)):
        total += rng.standard_exponential()
        spacings[p] = total
    scale = weights.sum() / (total + rng.standard_exponential())
    ancestor, reached = 0, weights[0]
    for p in range(len(weights)):
        while reached < spacings[p] * scale and ancestor < len(weights) - 1:
            ancestor += 1
            reached += weights[ancestor]
        ancestors[p] = ancestor


@compiled
def _filter(rng, world_cdf, detected, frames, particles, rates, worlds):
    scenes, categories = detected.shape
    cloud = np.empty((particles, 2 * categories, 6))
    spare = np.empty_like(cloud)
    for p in range(particles):
        for r in range(2 * categories):
            rate = rng.beta(PRIOR_ALPHA, PRIOR_BETA)
            cloud[p, r, RATE], cloud[p, r, MASS] = rate, _truncation_mass(rate)
            cloud[p, r, LOG_RATE], cloud[p, r, LOG_REST] = math.log(rate), math.log(1 - rate)
            cloud[p, r, ERRORS], cloud[p, r, SUCCESSES] = PRIOR_ALPHA - 1, PRIOR_BETA - 1
    log_weights, weights, spacings = np.zeros(particles), np.ones(particles), np.empty(particles)
    ancestors, codes = np.arange(particles), np.empty(particles, np.int64)
    votes = np.empty(len(world_cdf), np.int64)
    for t in range(scenes):
        _rejuvenate(rng, cloud)
        if weights.sum() ** 2 < 0.5 * particles * (weights * weights).sum():
            rows, spare_rows = cloud.reshape(particles, -1), spare.reshape(particles, -1)
            for p in range(particles):
                source, target = rows[ancestors[p]], spare_rows[p]
                for i in range(len(source)):
                    target[i] = source[i]
            cloud, spare = spare, cloud
            log_weights[:] = 0
        _extend(rng, cloud, log_weights, codes, world_cdf, detected[t], frames[t])
        largest = log_weights.max()
        for p in range(particles):
            weights[p] = math.exp(log_weights[p] - largest)
        _multinomial(rng, weights, spacings, ancestors)
        votes[:] = 0
        for ancestor in ancestors:
            votes[codes[ancestor]] += 1
            for r in range(2 * categories):
                rates[t, r] += cloud[ancestor, r, RATE] / particles
        worlds[t] = votes.argmax()


def online_filter(seed, detected, frames, particles=100):
    """Filter each system. Returns false-alarm rates, miss rates and worlds after every scene."""
    systems, scenes, categories = detected.shape
    members = (np.arange(2**categories)[:, None] >> np.arange(categories)) & 1
    prior = np.array([s and 1 / math.perm(categories, s) for s in members.sum(1)])
    world_cdf = np.cumsum(prior / prior.sum())
    rng = np.random.Generator(np.random.SFC64(seed))
    rates = np.zeros((systems, scenes, 2 * categories))
    codes = np.empty((systems, scenes), np.int64)
    for s in range(systems):
        _filter(rng, world_cdf, detected[s], frames[s], particles, rates[s], codes[s])
    return rates[..., :categories], rates[..., categories:], members[codes].astype(bool)
