"""The sums over scenes from which rates follow, whatever later answers say about reality."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from metajax.metagen.detectors import rates, statuses
from metajax.metagen.detectors.appraisal import KINDS
from metajax.metagen.detectors.evidence import Evidence, Runs
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import Rates, from_the_top
from metajax.metagen.detectors.scores import BIN, THRESHOLDS

SETTLED = KINDS
"""One more kind of source, whose reality is not layer 2's to doubt."""
BINS = len(THRESHOLDS)
_CHUNK = 2**17
_REPEATS_BEYOND_CHANCE = 3.0  # standard deviations


class Sums(NamedTuple):
    """A view has n frames and k hits. A very long one is scaled down to `longest_scene` frames."""

    scenes: Float[np.ndarray, " category"]
    sources: Float[np.ndarray, "category kind"]
    """This and the next three are weighted by the probability of a steady source."""
    source_hits: Float[np.ndarray, "category kind"]
    frames: Float[np.ndarray, "detector category kind"]
    hits: Float[np.ndarray, "detector category kind bin"]
    all_frames: Float[np.ndarray, "detector category"]
    all_hits: Float[np.ndarray, "detector category bin"]
    frame_squares: Float[np.ndarray, "2 detector category"]
    """n², where the category is absent and where it is present."""
    hit_products: Float[np.ndarray, "2 2 detector category bin"]
    """k n and k² in those states, once they are summed from the top bin down."""
    repeats: Float[np.ndarray, "4 category"]
    """Over all detectors, and each divided by n: k (k - 1), k (n - 1), n (n - 1) and n - 1."""


def no_sums(detectors: int, categories: int) -> Sums:
    cells, kinds = (detectors, categories), (categories, KINDS + 1)
    of_sources = kinds, kinds, (detectors, *kinds), (detectors, *kinds, BINS)
    of_all = cells, (*cells, BINS), (2, *cells), (2, 2, *cells, BINS), (4, categories)
    return Sums._make(map(np.zeros, (categories, *of_sources, *of_all)))


def count(
    evidence: Evidence,
    runs: Runs,
    source: Float[np.ndarray, "scene category"],
    kind: Int[np.ndarray, "scene category"],
    probability: Float[np.ndarray, "scene category"],
    priors: Priors,
) -> Sums:
    """In chunks that stay in cache."""
    views, categories = evidence.views, evidence.categories
    sums, each = no_sums(evidence.detectors, categories), np.arange(categories)
    scale = np.minimum(priors.longest_scene / views.frames, 1)
    sums.scenes[:] = len(source)
    step = max(_CHUNK // categories, 1)
    for start in range(0, len(source), step):
        some = slice(start, start + step)
        _add(sums.sources, each * (KINDS + 1) + kind[some], source[some])
    for start in range(0, len(views.scene), step):
        scene, detector, frames, factor = (x[start : start + step] for x in (*views, scale))
        cell, n = detector[:, None] * categories + each, (frames * factor)[:, None]
        _add(sums.frames, cell * (KINDS + 1) + kind[scene], source[scene] * n)
        _add(sums.frame_squares[1], cell, probability[scene] * n**2)
    sums.all_frames[:] = np.bincount(views.detector, views.frames * scale, len(sums.frames))[
        :, None
    ]
    squares = np.bincount(views.detector, (views.frames * scale) ** 2, len(sums.frames))
    sums.frame_squares[0] = squares[:, None] - sums.frame_squares[1]

    for start in range(0, len(runs.start), _CHUNK):
        first, length, view, category, hits, _ = (x[start : start + _CHUNK] for x in runs)
        pair = views.scene[view] * categories + category
        own, p, steady = (x.ravel()[pair] for x in (kind, probability, source))
        _add(sums.source_hits, category * (KINDS + 1) + own, steady * hits)
        run, places = np.repeat(np.arange(len(pair)), length), np.arange(length.sum()) + first[0]
        bins, factor = BIN[evidence.hits.ticks[places]], scale[view][run]
        cell = views.detector[view] * categories + category
        _add(sums.hits, ((cell * (KINDS + 1) + own) * BINS)[run] + bins, steady[run] * factor)
        cell, p = (cell * BINS)[run] + bins, p[run]
        _add(sums.all_hits, cell, factor)
        # Hits come in falling order, and the odd numbers up to 2 k - 1 add up to k².
        for place, term in enumerate((views.frames[view][run], 2 * (places - first[run]) + 1)):
            term = term * factor**2
            _add(sums.hit_products[0, place], cell, term)
            _add(sums.hit_products[1, place], cell, term * p)
    sums.hit_products[0] -= sums.hit_products[1]
    sums.repeats[:] = _repeats(evidence, runs)
    return sums


def estimate(
    sums: Sums,
    real: Float[np.ndarray, "draw category kind"],
    trait_variances: Float[np.ndarray, "4 detector category"],
    scored: bool,
    priors: Priors,
    level: float,
) -> Rates:
    """`real` is the share of each kind of source that is real, in draws from layer 2."""
    real = np.pad(real, ((0, 0), (0, 0), (0, 1)), constant_values=1).swapaxes(0, 1)
    found = np.empty((2, 3, *sums.all_hits.shape))
    for detector, (frames, hits) in enumerate(zip(sums.frames, sums.hits, strict=True)):
        n, k = ((real @ x).swapaxes(0, 1) for x in (frames[..., None], from_the_top(hits)))
        all_n, all_k = sums.all_frames[detector, :, None], from_the_top(sums.all_hits[detector])
        for state, (k_own, n_own) in enumerate([(all_k - k, all_n - n), (k, n)]):
            centre = rates.over_draws(rates.log_odds(k_own, n_own), level)
            trials = np.median(n_own, axis=0)
            variance = _variance(sums, state, detector, centre[0], trials)
            # Laplace's method also knows that the states of scenes are not observed.
            unobserved = trait_variances[1 + state, detector, :, None] - variance[:, :1]
            variance += np.maximum(unobserved, 0) + priors.rate_error**2
            estimates = rates.interval(centre, variance, level)
            found[state, :, detector] = np.where(trials < 0.5, np.nan, estimates)

    holding = (real @ sums.sources[..., None])[..., 0].T
    centre = rates.over_draws(rates.log_odds(holding, sums.scenes), level)
    holding = np.median(holding, axis=0)
    variance = np.maximum(
        rates.sampling_variance(holding, sums.scenes), trait_variances[0].min(axis=0)
    )
    prevalence = rates.interval(centre, variance + priors.rate_error**2, level)
    status = _statuses(sums, holding, scored, priors)
    return statuses.blanked(Rates(found[0], rates.complement(found[1]), prevalence, status))


def _variance(
    sums: Sums, state: int, detector: int, log_odds: np.ndarray, frames: np.ndarray
) -> Float[np.ndarray, "category threshold"]:
    """Frames of one view are alike, so the binomial variance takes the design effect."""
    rate = 1 / (1 + np.exp(-log_odds))
    crossed, squared = from_the_top(sums.hit_products[state, :, detector])
    spread = squared - 2 * rate * crossed + rate**2 * sums.frame_squares[state, detector, :, None]
    effect = np.maximum(spread / ((np.maximum(frames, 0) + 1) * rate * (1 - rate)), 1)
    return rates.sampling_variance(rate * frames / effect, frames / effect)


def _statuses(sums: Sums, holding: np.ndarray, scored: bool, priors: Priors) -> np.ndarray:
    both, one, pairs, views = sums.repeats
    rate = one / np.maximum(pairs, 1e-9)
    by_chance = rate * (1 - rate) * np.sqrt(2 * views)
    unchecked = sums.sources[:, SETTLED] < statuses.FEWEST
    unknown, hits = sums.sources[:, SETTLED] < 0.5, sums.all_hits.sum(axis=0)
    lone = statuses.SCORES_ALONE if scored else statuses.UNIDENTIFIED
    above_floor = hits[:, np.append(THRESHOLDS[1:], 2) > priors.score_floor]
    causes = {
        statuses.UNSEEN: sums.scenes == 0,
        statuses.NEVER_DETECTED: unknown & ~hits.any(axis=1),
        statuses.FAINT: unknown & ~above_floor.any(axis=1),
        statuses.FEW_SCENES: sums.scenes < statuses.FEWEST,
        lone: unchecked & (views < statuses.FEWEST / 2),
        statuses.AMBIGUOUS: unchecked & (both - rate * one < _REPEATS_BEYOND_CHANCE * by_chance),
        statuses.NEVER_PRESENT: holding < 0.5,
        statuses.ALWAYS_PRESENT: sums.scenes - holding < 0.5,
    }
    return statuses.first_of(causes)


def _repeats(evidence: Evidence, runs: Runs) -> Float[np.ndarray, "4 category"]:
    scene, category, k = evidence.views.scene[runs.view], runs.category, runs.hits.astype(float)
    if evidence.detectors > 1:
        pair, place = np.unique(scene * evidence.categories + category, return_inverse=True)
        (scene, category), k = divmod(pair, evidence.categories), np.bincount(place, k)
    frames = np.maximum(evidence.frames, 1)
    share = k / frames[scene]
    own = [np.bincount(category, share * (x - 1), evidence.categories) for x in (k, frames[scene])]
    return np.stack(np.broadcast_arrays(*own, (frames - 1).sum(), (1 - 1 / frames).sum()))


def _add(total: np.ndarray, place: np.ndarray, values: np.ndarray) -> None:
    sums = np.bincount(place.ravel(), values.ravel(), math.prod(total.shape))
    total += sums.reshape(total.shape)
