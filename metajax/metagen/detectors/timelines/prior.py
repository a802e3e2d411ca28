"""The prior of layer 2 for timelines: what a steady source's level says about whether it is real.

    x = level - inflation, or without a score, as `appraisal.py` has it
    real = 1.5 x - .5 log(2 · the share of sources with x < 0), or - 1.25 if its box never moves
           - .5 max(log(usual hits / its episode's hits), 0)
           - 1.5 P(it is in the lower of two separate groups)

The numbers are the defaults of `Priors`.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.metagen.detectors import appraisal, scores
from metajax.metagen.detectors.appraisal import KINDS, UNSCORED, Appraisal, Census
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import Cases, sigmoid

FEATURES = appraisal.FEATURES + 1


class Sources(NamedTuple):
    """What layer 1 made of strands in frames."""

    strand: Int[np.ndarray, " case"]
    steady: Float[np.ndarray, " case"]
    level: Float[np.ndarray, " case"]
    hits: Int[np.ndarray, " case"]
    """The frames of its episode with a detection."""
    scored: Bool[np.ndarray, " case"]
    detected: Bool[np.ndarray, " case"]

    def kind(self) -> Int[np.ndarray, " case"]:
        return np.where(self.scored, scores.level(self.level), np.int8(UNSCORED))

    def repeats(self, priors: Priors) -> Float[np.ndarray, " case"]:
        return np.clip(self.hits, 1, priors.peak_of, dtype=np.float32)


class Prior(NamedTuple):
    appraisal: Appraisal
    usual_log_hits: float
    still: Bool[np.ndarray, " strand"]

    def cases(self, sources: Sources, priors: Priors) -> Cases:
        strand, steady, level = sources[:3]
        kind, hits, still = sources.kind(), sources.repeats(priors), self.still[strand]
        found = self.appraisal.cases(steady, strand, kind, level, hits, priors)
        real = priors.frame_score * self.appraisal.worth(strand, kind, level)
        real += np.where(still, np.float32(priors.stillness.mean), np.float32(self.appraisal.base))
        real -= priors.frame_brevity * np.maximum(self.usual_log_hits - np.log(hits), 0)
        real -= priors.frame_lower_group * self.appraisal.lower_group[strand, kind]
        features = np.column_stack([found.features, np.float32(priors.stillness.sd) * still])
        return found._replace(real=real, features=features, detected=sources.detected)


def appraise(
    sources: Sources, still: Bool[np.ndarray, " strand"], frames: int, scored: bool, priors: Priors
) -> Prior:
    count, q, kind = len(still), sigmoid(sources.steady), sources.kind()
    steady = np.bincount(sources.strand * KINDS + kind, q, count * KINDS).reshape(count, KINDS)
    chance = np.bincount(kind, (1 - q) * sources.detected, KINDS)
    hits = np.bincount(sources.strand, q * sources.detected, count)
    census = Census(*(x.astype(float) for x in (steady, chance, hits)))
    found = appraisal.appraise(census, frames, scored, priors)
    # What outscores the detector's own noise is never taken for faint.
    levels = len(scores.LEVELS)
    noise = chance[:levels] @ scores.LEVELS / (chance[:levels].sum() + 1)
    inflation = float(np.clip(noise, 0, found.inflation))
    faint = steady[:, :levels][:, inflation > scores.LEVELS].sum()
    share = (faint + priors.least_faint * steady.sum() + 1) / (steady.sum() + 2)
    base = -priors.frame_clutter * float(np.log(2 * share))
    usual = float((q * np.log(sources.repeats(priors))).sum(dtype=float) / (steady.sum() + 1))
    return Prior(found._replace(inflation=inflation, base=base), usual, still)
