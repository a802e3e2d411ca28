"""Which categories the data can say anything about.

An object is detected again in the other frames of its scene, and noise is not. A category that is
detected at random could be called always there or never there, and a sampler cannot cross from one
to the other, so that is decided first, by counting the pairs of frames that both detect it.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse, special

from metajax.metagen.audit.evidence import EVIDENT, HIGH, LOW, Evidence
from metajax.metagen.audit.learned import Learned
from metajax.metagen.real.sightings import BINS

_LOWEST_BINS = (EVIDENT, LOW, HIGH)
_SURE, _SURE_OF_SLIGHT, _SLIGHT = 2.8, 4.5, 0.5
_AN_OBJECT_REPEATS, _SELDOM = 0.25, 0.07
FEWEST_SCENES = 10


class Screen(NamedTuple):
    """Categories whose detections repeat within scenes no more than by chance."""

    never_there: Bool[np.ndarray, " category"]
    either: Bool[np.ndarray, " category"]
    """Detected too often to be taken for noise."""
    mostly: Bool[np.ndarray, " category"]
    """Detected in most frames, at random or not."""


def count_repeats(evidence: Evidence, before: Learned) -> dict[str, np.ndarray]:
    """What these scenes add to the arrays of these names. Pairs of frames are ordered."""
    hits, views, pairs = evidence.hits, evidence.views, evidence.pairs
    (sources, categories, *_), scenes = before.shape(), len(evidence.frames)
    if before.one_per_scene:  # nothing is screened
        others = pairs.hits[EVIDENT] * (evidence.frames[pairs.scene] - 1)
        return {"repeat_chances": np.bincount(pairs.category, others, categories)}

    cells = (hits.source * categories + hits.category) * BINS + hits.bin
    by_bin = np.bincount(cells, minlength=sources * categories * BINS).reshape(sources, -1, BINS)
    own = np.stack([by_bin[..., lowest:].sum(axis=-1) for lowest in _LOWEST_BINS])
    own_frames = np.bincount(views.source, views.frames, sources)
    rates = (own + before.arrays["source_hits"]) / np.maximum(
        own_frames + before.arrays["source_frames"], 1
    )[:, None]

    frames = sparse.csr_array((views.frames * 1.0, (views.scene, views.source)), (scenes, sources))
    shared = frames.T @ frames
    starts = np.searchsorted(pairs.scene, np.arange(scenes + 1))
    found, expected, others = [], [], []
    for lowest, rate, own_hits in zip(_LOWEST_BINS, rates, own, strict=True):
        count = pairs.hits[lowest].astype(float)
        table = sparse.csr_array((count, pairs.category, starts), (scenes, categories))
        # For each source, its other frames in the scenes of a category's hits.
        others.append((table.T @ frames).toarray().T - own_hits)
        expected.append((rate * (shared @ rate - own_frames[:, None] * rate)).sum(axis=0))
        # Less what chance gives these hits, and plus what it gives on average: a steadier count.
        chance = 2 * ((others[-1] * rate).sum(axis=0) - expected[-1])
        found.append(np.bincount(pairs.category, count * (count - 1), categories) - chance)
    return {
        "source_hits": own,
        "source_frames": own_frames,
        "repeats": np.array([found, expected]),
        # A detector that never reports a category may not know it.
        "repeat_chances": (others[0] * (rates[0] > 0)).sum(axis=0),
    }


def evident_hits(arrays: Mapping[str, np.ndarray]) -> Float[np.ndarray, " category"]:
    return arrays["source_hits"][0].sum(axis=0)


def high_share(arrays: Mapping[str, np.ndarray]) -> Float[np.ndarray, " category"]:
    return arrays["source_hits"][-1].sum(axis=0) / np.maximum(evident_hits(arrays), 1)


def screen(learned: Learned) -> Screen:
    """The more often a category is detected, the less likely that is noise, and the less evidence
    of repeats it needs. None is judged unless an object would clearly have repeated more."""
    arrays = learned.arrays
    if learned.one_per_scene or learned.scenes < FEWEST_SCENES:
        return Screen(*np.zeros((3, len(learned.categories)), bool))
    hits = arrays["source_hits"]
    rate = (hits**2 / (arrays["source_frames"][:, None] + 1)).sum(axis=1) / (
        hits.sum(axis=1) + 1e-9
    )
    # Scaled so that under chance the count of pairs is about Poisson.
    found, expected = arrays["repeats"] / (2 * (1 - rate) ** 2)
    found, expected = np.maximum(found, 0), np.maximum(expected, 1e-12)
    above = _sds_above(found, expected)
    sure = np.where(found < (1 + _SLIGHT) * expected, _SURE_OF_SLIGHT, _SURE)
    of_an_object = expected[0] + _AN_OBJECT_REPEATS * arrays["repeat_chances"] / 2
    telling = (_sds_above(found[0], of_an_object) < -2) & (arrays["seen_in_known"] == 0)
    never = telling & (above < sure * np.minimum((0.35 - rate[0]) / 0.2, 1)).all(axis=0)
    never &= rate[0] < 0.5
    return Screen(never, telling & (above < _SURE).all(axis=0) & ~never, rate[0] > 0.5)


def fixtures(learned: Learned, false_alarms: Float[np.ndarray, "source category"]) -> np.ndarray:
    """Detected at random in most frames, by sources that otherwise seldom err: always there."""
    _, either, mostly = screen(learned)
    candidates = either & mostly
    if not candidates.any():
        return candidates
    others = ~candidates & (evident_hits(learned.arrays) > 0)
    usual = false_alarms[: len(learned.detectors), np.flatnonzero(others)]
    return candidates & (not usual.size or usual.mean() < _SELDOM)


def _sds_above(count: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The signed root of the Poisson deviance, which is nearly normal even for small counts."""
    return np.sign(count - mean) * np.sqrt(2 * np.maximum(special.kl_div(count, mean), 0))
