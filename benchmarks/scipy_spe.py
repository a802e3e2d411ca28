"""One subject's k_conf, its interval and the predictions, with SciPy.

Tuning: sufficient statistics in place of trials, all blocks in one array, the same 32-node
quadrature for confidence as ours, and 32 nodes for P(B1 > B2), which is as accurate as our float32.
"""

import numpy as np
from scipy import optimize, special

NODES, WEIGHTS = np.polynomial.legendre.leggauss(32)
RATES, SAMPLES = (NODES + 1) / 2, 4 * (NODES + 1)
LOG_RATES, LOG_RESTS = np.log(RATES), np.log1p(-RATES)
LOW, HIGH, DROP = 0.0001, 0.028, 1.9207


def fit(k_ch, levels, level, feedback, trials, correct, choice):
    """Arrays are `[block, task]`; `level` indexes `levels`."""
    signals = k_ch * levels[:, None, None] * np.array([[-1], [1]])
    density = WEIGHTS * np.exp(-0.5 * (SAMPLES - signals) ** 2)
    density /= density.sum(axis=-1, keepdims=True)

    def p_task1(k_conf):
        confidence = special.expit(2 * k_conf * levels[:, None, None] * SAMPLES)
        wrong, right = (density * confidence).sum(axis=-1).T[:, level]
        alpha = 6 + np.where(feedback, correct, correct * right + (trials - correct) * wrong)
        (a, c), (b, d) = alpha.T[..., None], (9 + trials - alpha).T[..., None]
        first = np.exp((a - 1) * LOG_RATES + (b - 1) * LOG_RESTS - special.betaln(a, b))
        return (first * special.betainc(c, d, RATES)) @ WEIGHTS / 2

    def loss(k_conf):
        p = p_task1(k_conf)
        return -np.log(np.where(choice == 1, p, 1 - p)).sum()

    grid = np.linspace(LOW, HIGH, 15)
    losses = np.array([loss(each) for each in grid])
    near = losses.argmin()
    bracket = grid[max(near - 1, 0)], grid[min(near + 1, 14)]
    best = optimize.minimize_scalar(loss, bounds=bracket, options={"xatol": 1e-6})
    limit = best.fun + DROP
    ends = [
        optimize.brentq(lambda x: loss(x) - limit, best.x, end, xtol=1e-6)
        if at_end > limit
        else end
        for end, at_end in [(LOW, losses[0]), (HIGH, losses[-1])]
    ]
    return best.x, ends, p_task1(best.x), -best.fun
