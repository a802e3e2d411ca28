"""The prior of layer 2 for timelines."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.metagen.detectors import appraisal, scores
from metajax.metagen.detectors.appraisal import UNSCORED, Appraisal
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import Cases

FEATURES = appraisal.FEATURES + 1


class Sources(NamedTuple):
    strand: Int[np.ndarray, " case"]
    steady: Float[np.ndarray, " case"]
    level: Float[np.ndarray, " case"]
    peak: Float[np.ndarray, " case"]
    """The highest level of its episode."""
    hits: Int[np.ndarray, " case"]
    """The episode's frames with a detection."""
    scored: Bool[np.ndarray, " case"]
    detected: Bool[np.ndarray, " case"]


class Prior(NamedTuple):
    appraisal: Appraisal
    usual_hits: float
    clutter: float
    still: Bool[np.ndarray, " strand"]

    def cases(self, sources: Sources, priors: Priors) -> Cases:
        level = sources.level + priors.frame_peak * (sources.peak - sources.level)
        kind = np.where(sources.scored, scores.level(level), np.int8(UNSCORED))
        hits, still = np.clip(sources.hits, 1, priors.peak_of), self.still[sources.strand]
        found = self.appraisal.cases(sources.steady, sources.strand, kind, level, hits, priors)
        x = self.appraisal.worth(sources.strand, kind, level)
        real = priors.frame_reality + priors.frame_score * x + priors.stillness.mean * still
        real -= priors.frame_brevity * np.maximum(self.usual_hits - np.log(hits), 0)
        real -= priors.frame_clutter * self.clutter
        real -= priors.frame_lower_group * self.appraisal.lower_group[sources.strand, kind]
        features = np.column_stack([found.features, np.float32(priors.stillness.sd) * still])
        return found._replace(real=real.astype(np.float32), features=features)
