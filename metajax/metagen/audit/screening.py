"""Which categories the data can say anything about.

An object is detected again in the other frames of its scene, and noise is not. A category that is
detected at random could be called always there or never there, and a sampler cannot cross from one
to the other, so that is decided first, by counting the pairs of frames that both detect it.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from metajax.metagen.audit.evidence import EVIDENT, HIGH, LOW, Evidence

Repeats = Float[np.ndarray, "threshold sum category"]
"""Sums over scenes of n frames and k detections: n, n(n - 1), k, k(k - 1) and k(n - 1)."""

_LOWEST_BINS = (EVIDENT, LOW, HIGH)
_SURE, _SURE_OF_SLIGHT, _SLIGHT = 2.8, 4.5, 0.5
_AN_OBJECT_REPEATS = 0.25


def count_repeats(evidence: Evidence, categories: int) -> Repeats:
    pairs, frames = evidence.pairs, evidence.frames.astype(float)
    repeats = np.zeros((len(_LOWEST_BINS), 5, categories))
    repeats[:, 0], repeats[:, 1] = frames.sum(), frames @ (frames - 1)
    others = frames[pairs.scene] - 1
    category = pairs.category.astype(np.intp)
    for sums, lowest in zip(repeats, _LOWEST_BINS, strict=True):
        hits = pairs.hits[lowest].astype(float)
        for row, values in enumerate((hits, hits * (hits - 1), hits * others), start=2):
            sums[row] = np.bincount(category, values, categories)
    return repeats


def evident_hits(repeats: Repeats) -> Float[np.ndarray, " category"]:
    return repeats[0, 2]


def chances_to_repeat(repeats: Repeats) -> Float[np.ndarray, " category"]:
    return repeats[0, 4]


def at_random(repeats: Repeats) -> Bool[np.ndarray, " category"]:
    """Repeated no more than by chance at any threshold, and clearly less than an object would be.

    The more often a category is detected, the less likely that is noise, and the less evidence of
    repeats it needs.
    """
    frames, frame_pairs, hits, hit_pairs, chances = np.moveaxis(repeats, 1, 0)
    rate = (hits + 1e-9) / (frames + 1)
    # Scaled so that under chance the count of pairs is about Poisson.
    scale = 2 * (1 - rate) ** 2
    expected = frame_pairs * rate**2 / scale + 1e-12
    excess = (hit_pairs - 2 * rate * chances + rate**2 * frame_pairs) / scale
    found = np.maximum(expected + excess, 0)
    sure = np.where(excess < _SLIGHT * expected, _SURE_OF_SLIGHT, _SURE)
    needed = sure * np.minimum((0.35 - rate[0]) / 0.2, 1)
    of_an_object = expected[0] + _AN_OBJECT_REPEATS * chances[0] / 2
    return (_sds_above(found, expected) < needed).all(axis=0) & (
        _sds_above(found[0], of_an_object) < -2
    )


def _sds_above(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The signed root of the Poisson deviance, which is nearly normal even for small counts."""
    return np.sign(count - mean) * np.sqrt(2 * np.maximum(special.kl_div(count, mean), 0))
