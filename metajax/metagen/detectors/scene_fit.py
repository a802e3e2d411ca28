"""Judge scenes that hold any set of categories: layer 1, then layer 2, then the sums for rates."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.metagen.detectors import appraisal, persistence, reality, scene_rates, scores
from metajax.metagen.detectors.appraisal import KINDS, UNDETECTED, UNSCORED, Appraisal, Census
from metajax.metagen.detectors.evidence import Evidence, Runs, runs_of
from metajax.metagen.detectors.judgement import QUESTIONS, Judgement, Told, best_cut, once_told
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import Rates
from metajax.metagen.detectors.reality import Cases, Lessons, logit, sigmoid
from metajax.metagen.detectors.scene_rates import SETTLED, Sums
from metajax.metagen.detectors.scenes import Earlier

_MOST_CANDIDATES = 20_000
_NEGLIGIBLE = 0.01
_CERTAIN = 30.0
_CHUNK = 2**18


class Memory(NamedTuple):
    """All that is kept of earlier scenes. Its size does not depend on their number."""

    earlier: Earlier
    census: Census
    occupied: Float[np.ndarray, ""]
    """Scenes with a steady source. Empty ones say nothing of whether such sources are real."""
    lessons: Lessons
    sums: Sums


class Sightings(NamedTuple):
    """The pairs with a detection that counts, in order, over all detectors."""

    pair: Int[np.ndarray, " sighting"]
    kind: Int[np.ndarray, " sighting"]
    peak: Float[np.ndarray, " sighting"]
    hits: Int[np.ndarray, " sighting"]


def no_memory(detectors: int, categories: int) -> Memory:
    return Memory(
        persistence.no_earlier(detectors, categories),
        Census(np.zeros((categories, KINDS)), np.zeros(KINDS), np.zeros(categories)),
        np.zeros(()),
        reality.no_lessons(appraisal.FEATURES, categories),
        scene_rates.no_sums(detectors, categories),
    )


def judge(
    evidence: Evidence,
    scored: Bool[np.ndarray, " detector"],
    told: Told,
    before: Memory,
    priors: Priors,
    rng: np.random.Generator,
    *,
    update: bool,
) -> tuple[Judgement, Memory]:
    runs, count = runs_of(evidence, priors), evidence.categories
    reported = before.sums.all_hits.any(axis=2)
    reported[evidence.views.detector[runs.view], runs.category] = True
    layer_1 = persistence.fit(
        evidence, runs, scored, reported, before.earlier, priors, update=update
    )
    steady, seen = layer_1.steady, sightings(evidence, runs, scored)
    kind = np.full(steady.shape, UNDETECTED, np.int8)
    kind.flat[seen.pair] = seen.kind
    census, occupied = before.census, before.occupied
    if update:
        census = Census._make(
            map(np.add, census, take_census(steady, seen, evidence, runs), strict=True)
        )
        occupied = np.array(occupied + (1 - (1 - steady).prod(axis=1)).sum(dtype=float))
    prior = appraisal.appraise(census, float(occupied) + 1, bool(scored.any()), priors)

    def cases(pair: np.ndarray) -> Cases:
        place = np.searchsorted(seen.pair, pair)
        peak, hits = (np.append(x, x.dtype.type(0))[place] for x in (seen.peak, seen.hits))
        own = kind.flat[pair]
        odds = logit(steady.flat[pair])
        return prior.cases(odds, pair % count, own, peak, hits * (own != UNDETECTED), priors)

    telling = (kind.flat[told.pair] != UNDETECTED) | (steady.flat[told.pair] > _NEGLIGIBLE)
    lessons, by_others = reality.learn(
        before.lessons, cases(told.pair[telling]), told.present[telling], priors
    )
    probability, source = _probabilities(steady, seen, prior, lessons, priors)
    probability.flat[told.pair[telling]] = by_others
    probability.flat[told.pair] = once_told(probability.flat[told.pair], told, priors.answer_error)

    is_open = np.ones(steady.shape, bool)
    is_open.flat[told.pair] = False
    pairs = np.flatnonzero(is_open & ((kind != UNDETECTED) | (steady > _NEGLIGIBLE)))
    if len(pairs) > _MOST_CANDIDATES:
        pairs = np.sort(rng.choice(pairs, _MOST_CANDIDATES, replace=False, shuffle=False))
    questions = pairs[reality.choose(cases(pairs), lessons, priors, QUESTIONS)]
    present = probability >= best_cut(probability)
    judgement = Judgement(probability, present, questions, layer_1.passes)
    if not update:
        return judgement, before

    source.flat[told.pair], kind.flat[told.pair] = probability.flat[told.pair], SETTLED
    sums = scene_rates.count(evidence, runs, source, kind, probability, priors)
    sums = jax.tree.map(np.add, before.sums, sums)
    return judgement, Memory(layer_1.earlier, census, occupied, lessons, sums)


def rates(
    memory: Memory, scored: bool, priors: Priors, rng: np.random.Generator, level: float
) -> Rates:
    prior = appraisal.appraise(memory.census, float(memory.occupied) + 1, scored, priors)
    category, kind = (x.ravel() for x in np.indices(memory.census.steady.shape))
    hits = memory.sums.source_hits[:, :KINDS] / np.maximum(memory.sums.sources[:, :KINDS], 1e-9)
    peak = np.pad(scores.LEVELS, (0, 2))[kind]
    typical = prior.cases(np.full(len(kind), _CERTAIN), category, kind, peak, hits.ravel(), priors)
    real = reality.draw_real(typical, reality.believe(memory.lessons, priors), rng)
    variances = persistence.trait_variances(memory.earlier, priors)
    real = real.reshape(len(real), -1, KINDS)
    return scene_rates.estimate(memory.sums, real, variances, scored, priors, level)


def sightings(evidence: Evidence, runs: Runs, scored: Bool[np.ndarray, " detector"]) -> Sightings:
    """Several detectors' peaks are averaged in proportion to their hits."""
    view, category, hits, ticks = (x[runs.hits > 0] for x in runs[2:])
    pair = evidence.views.scene[view] * np.int32(evidence.categories) + category
    peak, has_score = scores.LOGIT[ticks], scored[evidence.views.detector[view]]
    if len(scored) > 1:
        pair, place = np.unique(pair, return_inverse=True)
        weight = np.bincount(place, hits * has_score)
        peak = (np.bincount(place, hits * has_score * peak) / np.maximum(weight, 1)).astype("f4")
        most = np.zeros(len(pair), hits.dtype)
        np.maximum.at(most, place, hits)
        hits, has_score = most, weight > 0
    return Sightings(pair, np.where(has_score, scores.level(peak), np.int8(UNSCORED)), peak, hits)


def take_census(
    steady: Float[np.ndarray, "scene category"], seen: Sightings, evidence: Evidence, runs: Runs
) -> Census:
    count, own = steady.shape[1], steady.ravel()[seen.pair]
    by_kind = np.bincount(seen.pair % count * KINDS + seen.kind, own, count * KINDS)
    by_kind = by_kind.reshape(count, KINDS).astype(float)
    by_kind[:, UNDETECTED] = np.maximum(steady.sum(axis=0, dtype=float) - by_kind.sum(axis=1), 0)
    scene = evidence.views.scene[runs.view]
    # With one frame more: a detection in a scene's only frame does not show a thing always seen.
    shares = steady[scene, runs.category] * runs.hits / (evidence.frames[scene] + 1)
    chance = np.bincount(seen.kind, 1 - own, KINDS)
    return Census(by_kind, chance, np.bincount(runs.category, shares, count))


def _probabilities(
    steady: Float[np.ndarray, "scene category"],
    seen: Sightings,
    prior: Appraisal,
    lessons: Lessons,
    priors: Priors,
) -> tuple[np.ndarray, np.ndarray]:
    """That each pair is real, and that it has a steady source once the answers are heard."""
    belief, count = reality.believe(lessons, priors), steady.shape[1]
    zeros, kind = np.zeros(count), np.full(count, UNDETECTED)
    unseen = prior.cases(zeros + _CERTAIN, np.arange(count), kind, zeros, zeros, priors)
    probability = steady * reality.probability(unseen, belief).astype(steady.dtype)
    source = steady.copy()
    for start in range(0, len(seen.pair), _CHUNK):
        pair, kinds, peak, hits = (x[start : start + _CHUNK] for x in seen)
        cases = prior.cases(logit(steady.ravel()[pair]), pair % count, kinds, peak, hits, priors)
        probability.ravel()[pair] = reality.probability(cases, belief)
        if lessons.own_shift.any():
            source.ravel()[pair] = sigmoid(cases.steady + belief.of(cases)[0])
    return probability, source
