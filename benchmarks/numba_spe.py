"""The procedure of Rouault et al. (2019), literally, as tuned Numba loops.

Tuning: fast math; P(B1 > B2) by the same series as ours, in place of 100,000 draws; each stimulus
level's confidence integrals done once for a value of k_conf; ziggurat normals; and a trial with
feedback draws one uniform from an inlined generator, since it needs no confidence.
"""

import math

import numba
import numpy as np

NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
compiled = numba.njit(fastmath=True, error_model="numpy")


@compiled
def _p_first(a, b, c, d):
    swapped = a * d > b * c
    if swapped:
        a, b, c, d = c, d, a, b
    gamma = math.lgamma
    log_h = gamma(a + c) + gamma(b + d) + gamma(a + b) + gamma(c + d) - gamma(a + b + c + d)
    step, total = math.exp(log_h - gamma(a) - gamma(b) - gamma(c) - gamma(d)) / b, 0.0
    while step > 1e-7 * total:
        total += step
        step *= (b + d) * (a + b) / ((a + b + c + d) * c)
        b, c = c, b + 1
    return 1 - total if swapped else total


@compiled
def best_k_conf(candidates, k_ch, levels, level, feedback, trials, correct, choice):
    """Arrays are `[block, task]`; `level` indexes `levels`."""
    samples = 4 * (NODES + 1)
    density = np.empty((len(levels), 2, len(NODES)))
    for index, delta in enumerate(levels):
        for right in range(2):
            mass = WEIGHTS * np.exp(-0.5 * (samples - (2 * right - 1) * k_ch * delta) ** 2)
            density[index, right] = mass / mass.sum()
    expected, alpha = np.empty((len(levels), 2)), np.empty(2)
    best, height = 0.0, -1e300
    for k_conf in candidates:
        expected[:] = 0
        for index, delta in enumerate(levels):
            for node, sample in enumerate(samples):
                confidence = 1 / (1 + math.exp(-2 * k_conf * delta * sample))
                expected[index, 0] += density[index, 0, node] * confidence
                expected[index, 1] += density[index, 1, node] * confidence
        total = 0.0
        for block in range(len(choice)):
            for task in range(2):
                right, wrong = correct[block, task], trials[block, task] - correct[block, task]
                own = level[block, task]
                felt = wrong * expected[own, 0] + right * expected[own, 1]
                alpha[task] = 6 + (right if feedback[block, task] else felt)
            p = _p_first(
                alpha[0], 9 + trials[block, 0] - alpha[0], alpha[1], 9 + trials[block, 1] - alpha[1]
            )
            total += math.log(p if choice[block] == 1 else 1 - p)
        if total > height:
            best, height = k_conf, total
    return best


@compiled
def simulate(rng, k_ch, k_conf, delta, feedback, trials, simulations, iterations):
    """P(task 1) `[block, simulation]`, at beliefs averaged over the iterations."""
    chances, alpha = np.empty((len(delta), simulations)), np.empty((2, simulations))
    state = np.uint64(rng.integers(1, 2**62))
    for block in range(len(delta)):
        for task in range(2):
            signal, slope = k_ch * delta[block, task], 2 * k_conf * delta[block, task]
            accuracy = np.uint64((0.5 + 0.5 * math.erf(signal / math.sqrt(2))) * 2.0**63)
            for simulation in range(simulations):
                total = 0.0
                if feedback[block, task]:
                    right = 0
                    for _ in range(iterations * trials[block, task]):  # SplitMix64
                        state += np.uint64(0x9E3779B97F4A7C15)
                        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                        right += (bits ^ (bits >> np.uint64(31))) >> np.uint64(1) < accuracy
                    total += right
                else:
                    for _ in range(iterations * trials[block, task]):
                        sample = np.float32(slope * abs(signal + rng.standard_normal()))
                        total += 1 / (1 + math.exp(-sample))
                alpha[task, simulation] = 6 + total / iterations
        for simulation in range(simulations):
            first, second = alpha[0, simulation], alpha[1, simulation]
            chances[block, simulation] = _p_first(
                first, 9 + trials[block, 0] - first, second, 9 + trials[block, 1] - second
            )
    return chances
