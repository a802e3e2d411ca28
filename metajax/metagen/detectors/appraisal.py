"""The prior of layer 2: what a steady source's scores say about whether it is real.

    x = logit(peak score) - inflation, or without a score, a constant + logit(hit rate)
    m = .1 + steady sources in a scene that has any, each counted by 1 - sigmoid(x)
    real = 2 - 2.25 log m + x - 3.5 P(it is in the lower of two separate groups of scores)

The numbers are the defaults of `Priors`. All that is needed of the data is a `Census`.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import Cases, logit, sigmoid
from metajax.metagen.detectors.scores import LEVELS

FEATURES = 3
UNDETECTED, UNSCORED = len(LEVELS), len(LEVELS) + 1
KINDS = len(LEVELS) + 2
"""A source's kind is the level of its peak score, or one of the two above."""
_GROUP_MEANS = np.arange(-3.0, 9)
_GROUP_WIDTHS = 0.6, 1.0, 1.6, 2.5
_GROUP_SHARES = 0.1, 0.3, 0.5, 0.7, 0.9


class Census(NamedTuple):
    """Expected numbers of pairs under layer 1."""

    steady: Float[np.ndarray, "category kind"]
    chance: Float[np.ndarray, " kind"]
    hits: Float[np.ndarray, " category"]
    """The shares of frames with a detection, summed over the steady sources."""


class Appraisal(NamedTuple):
    inflation: float
    """In logits: how much higher than others this detector scores everything."""
    base: float
    lower_group: Float[np.ndarray, "category kind"]
    stand_in: Float[np.ndarray, " category"]
    """For the x of a source that has no score to show: how visible its category is."""

    def cases(
        self,
        steady: Float[np.ndarray, " case"],
        category: Int[np.ndarray, " case"],
        kind: Int[np.ndarray, " case"],
        peak: Float[np.ndarray, " case"],
        hits: Float[np.ndarray, " case"],
        priors: Priors,
    ) -> Cases:
        """`steady` and `peak` are logits."""
        x = self.worth(category, kind, peak)
        real = self.base + x - priors.lower_group * self.lower_group[category, kind]
        features = np.empty((len(x), FEATURES), np.float32)
        features[:, 0] = priors.reality.sd
        features[:, 1] = priors.reality_score_spread * x
        features[:, 2] = priors.reality_hits_spread * np.log(np.maximum(hits, 1, dtype=np.float32))
        return Cases(steady, real.astype(np.float32), features, category, kind != UNDETECTED)

    def worth(self, category: np.ndarray, kind: np.ndarray, peak: np.ndarray) -> np.ndarray:
        return np.where(kind < UNDETECTED, peak - self.inflation, self.stand_in[category])


def appraise(census: Census, scenes: float, scored: bool, priors: Priors) -> Appraisal:
    visible = logit((census.hits + 0.5) / (census.steady.sum(axis=1) + 1))
    stand_in = (visible + (priors.undetected if scored else priors.no_score)).astype(np.float32)
    lower = np.zeros(census.steady.shape, np.float32)
    lower[:, :UNDETECTED] = _lower_group(census.steady[:, :UNDETECTED], priors)
    found = Appraisal(_inflation(census, priors), 0.0, lower, stand_in)
    x = found.worth(np.arange(len(lower))[:, None], np.arange(KINDS), np.pad(LEVELS, (0, 2)))
    doubtful = priors.least_doubtful + (census.steady * sigmoid(-x)).sum() / scenes
    return found._replace(base=float(priors.reality.mean - priors.clutter * np.log(doubtful)))


def _inflation(census: Census, priors: Priors) -> float:
    """Midway between its noise and its surest sources, a calibrated detector scores near a half."""
    chance, steady = census.chance[:UNDETECTED], census.steady[:, :UNDETECTED].sum(axis=0)
    noise = (chance @ LEVELS + LEVELS[0]) / (chance.sum() + 1)
    edges = np.append(1.5 * LEVELS[0] - 0.5 * LEVELS[1], LEVELS + (LEVELS[1] - LEVELS[0]) / 2)
    below = np.append(0, np.cumsum(steady + 1 / len(LEVELS)))
    surest = np.interp(priors.sure_quantile * below[-1], below, edges)
    return float(priors.inflation * max((noise + surest) / 2 - priors.inflation_from, 0))


def _lower_group(
    steady: Float[np.ndarray, "category level"], priors: Priors
) -> Float[np.ndarray, "category level"]:
    """A category's peaks are a mixture of two normals, averaged over a grid of such mixtures.

    Most of the prior is on mixtures that overlap, which describe one group of any shape.
    """
    used: Bool[np.ndarray, " level"] = np.cumsum(steady.sum(axis=0)) > 0
    if not used.any():
        return np.zeros_like(steady)
    grid = np.meshgrid(*[_GROUP_MEANS] * 2, *[_GROUP_WIDTHS] * 2, _GROUP_SHARES)
    low, high, low_width, high_width, share = (x[grid[0] <= grid[1]][:, None] for x in grid)
    separate = high - low >= priors.group_gap * (low_width + high_width)

    def levels(mean: np.ndarray, width: np.ndarray) -> np.ndarray:
        """Cut off where the detector's output is. The top level holds all that lies above it."""
        x = LEVELS[0] + (LEVELS[1] - LEVELS[0]) * np.arange(2 * len(LEVELS))
        density = np.exp(-(((x - mean) / width) ** 2) / 2)
        mass = (np.add.reduceat(density, np.arange(len(LEVELS)), axis=1) + 5e-4) * used
        return mass / mass.sum(axis=1, keepdims=True)

    lower = share * levels(low, low_width)
    both = lower + (1 - share) * levels(high, high_width) + ~used
    prior = np.where(
        separate, priors.two_groups / separate.sum(), (1 - priors.two_groups) / (~separate).sum()
    )
    counts = steady / (1 + steady.sum(axis=1, keepdims=True) / priors.group_evidence)
    log_weight = counts @ np.log(both).T + np.log(prior).T
    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    return weight @ (separate * lower / both) / weight.sum(axis=1, keepdims=True)
