"""Things that last for one frame, such as a bird's call, look just like chance to the chain.

    r = (lone detections from 0.5 - .15 · lone ones under 0.5) / (all from 0.5 + 10)
    P(things here may last for one frame) = sigmoid(4 logit r)

With that probability a lone detection is a source after all, which layer 2 judges by its score.
"""

import numpy as np

from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import logit, sigmoid
from metajax.metagen.detectors.scores import LEVELS
from metajax.metagen.detectors.timelines.chain import SCORED
from metajax.metagen.detectors.timelines.persistence import Cells, Tape


def as_sources(tape: Tape, cells: Cells, priors: Priors) -> Cells:
    symbol = tape.symbol.max(axis=0).ravel()[cells.cell]
    lone = np.flatnonzero((symbol >= SCORED) & (cells.steady < 0))
    x = LEVELS[symbol[lone] - SCORED]
    beyond_noise = np.count_nonzero(x > 0) - priors.noise_tail * np.count_nonzero(x < 0)
    sure = np.count_nonzero(symbol >= SCORED + np.searchsorted(LEVELS, 0))
    brief = sigmoid(priors.lone_slope * logit(np.array(beyond_noise / (sure + priors.lone_count))))
    chained = sigmoid(cells.steady[lone])
    added = (1 - chained) * brief
    steady, level = cells.steady.copy(), cells.level.copy()
    steady[lone] = logit(chained + added)
    level[lone] += (x - level[lone]) * added / (chained + added)
    return Cells(cells.cell, steady, level)
