"""Judge scenes of one class each: the arrays for `crowds.log_joint`, its mode, and the rates."""

import dataclasses
import math
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from metajax.batch import check_memory
from metajax.metagen.detectors import crowds, inference, rates, statuses
from metajax.metagen.detectors.crowds import Crowd, Parameters, Posterior, Rules, Tally
from metajax.metagen.detectors.evidence import Evidence
from metajax.metagen.detectors.judgement import QUESTIONS, Judgement, Told, once_told
from metajax.metagen.detectors.padding import bucket, cut, flat, grown, unflat
from metajax.metagen.detectors.priors import Normal, Priors
from metajax.metagen.detectors.rates import Rates, from_the_top
from metajax.metagen.detectors.scores import BIN, THRESHOLDS, TICKS

_FEWEST_SOURCES, _FEWEST_ITEMS, _FEWEST_ANSWERS = 32, 1024, 8192
_RULED_OUT = -1e4


class Memory(NamedTuple):
    """All that is kept of earlier items. Its size does not depend on their number."""

    tally: Tally
    labels: Float[np.ndarray, "source truth label"]
    """Expected counts, with a long view scaled down to `longest_view` frames."""
    scores: Float[np.ndarray, "2 source label bin"]
    """The same for wrong and for right labels, by score."""
    alone: Float[np.ndarray, " source"]
    """A rule's firings on items that only rules answered."""
    classes: Float[np.ndarray, " truth"]
    checked: Float[np.ndarray, " truth"]
    """Those of the classes whose items had a second label, or a word from the user."""
    errors: Float[np.ndarray, " 4"]
    """Wrong labels and all labels, then pairs of wrong labels and all pairs within items."""
    usual: Float[np.ndarray, "source truth label"]
    """No sum: the model's confusion matrices."""


class Labels(NamedTuple):
    """In the order of items. Empty frames are the label `nothing`, one for each view."""

    item: Int[np.ndarray, " label"]
    source: Int[np.ndarray, " label"]
    label: Int[np.ndarray, " label"]
    weight: Float[np.ndarray, " label"]
    ticks: Int[np.ndarray, " label"]


def no_memory(sources: int, classes: int) -> Memory:
    table = sources, classes, classes
    shapes = table, (2, sources, classes, len(THRESHOLDS)), sources, classes, classes, 4, table
    return Memory(_no_tally(sources, classes), *map(np.zeros, shapes))


def judge(
    evidence: Evidence,
    nothing: int | None,
    told: Told,
    before: Memory,
    priors: Priors,
    *,
    update: bool,
) -> tuple[Judgement, Memory]:
    """`nothing` is the class of an empty scene, if there can be one."""
    items, (sources, classes, _) = len(evidence.frames), before.labels.shape
    given = _labels(evidence, nothing, priors)
    size = bucket(sources, _FEWEST_SOURCES if classes <= 32 else 1), classes
    host = 40 * classes * (len(given.item) + items) + 250 * size[0] * classes**2
    check_memory(0, "fit fewer scenes, classes or sources at a time", host=host)
    crowd, alone = _pack(given, nothing, told, before, priors, items, size[0], update)
    earlier = Tally._make(map(grown, before.tally, _no_tally(*size), strict=True))
    mode = _find_mode(crowd, earlier, priors)
    posterior = mode.slope.extra

    # The design effect: an item's labels are not independent, even given its clarity.
    voices = np.maximum(np.bincount(given.item, given.weight, items), 1)
    heard = np.asarray(posterior.log_classes)[:, :items]
    heard = heard if crowd.told is None else heard - crowd.told[:, :items]
    heard = (heard - heard.max(axis=0)) / np.float32(1 + priors.label_correlation * (voices - 1))
    shares = np.exp(heard)
    shares = shares * ((1 - priors.outlier) / shares.sum(axis=0)) + priors.outlier / classes
    probability = _with_told(np.ascontiguousarray(shares.T), told, priors)
    best = probability.argmax(axis=1)
    questions = _questions(probability, best, given, told, nothing, priors)
    judgement = Judgement(probability, best[:, None] == np.arange(classes), questions, mode.passes)
    if not update:
        return judgement, before

    # Before the design effect: to discount a sure item would be to blame its labels.
    believed = np.exp(np.asarray(posterior.log_classes)[:, :items])
    tally = Tally._make(map(cut, map(np.asarray, posterior.tally), before.tally, strict=True))
    checked = evidence.frames > 1
    checked[told.pair // classes] = True
    own = _count(given, believed, sources)
    added = tally, *own[:2], alone, believed.sum(axis=1), believed @ checked, own[2], 0
    memory = jax.tree.map(np.add, before, Memory(*added))
    return judgement, memory._replace(usual=usual_confusions(posterior, sources))


@jax.jit
def slope(
    point: Float[Array, " parameter"], crowd: Crowd, earlier: Tally, priors: Priors
) -> tuple[tuple[Array, Posterior], Array]:
    def log_joint(point: Array) -> tuple[Array, Posterior]:
        parameters = Parameters._make(unflat(point, _shapes(*crowd.rules.expected.shape)))
        return crowds.log_joint(parameters, crowd, earlier, priors)

    return jax.value_and_grad(log_joint, has_aux=True)(point)


def usual_confusions(posterior: Posterior, sources: int) -> np.ndarray:
    clarities = np.asarray(posterior.tally.clarities) + 1e-9
    each = np.exp(np.asarray(posterior.log_labels)[:, :, :sources])
    return np.einsum("d,dksl->skl", clarities / clarities.sum(), each)


def estimate(memory: Memory, scored: bool, priors: Priors, level: float) -> Rates:
    """Expected counts, with `confusion_strength` more from the model for a source with few."""
    seen = memory.labels.sum(axis=2, keepdims=True)
    used = memory.labels.sum(axis=1, keepdims=True) > 0
    # A rule gives its one label whenever it speaks, and its row of the model is no confusion.
    is_rule = ~np.isclose(memory.usual.sum(axis=2), 1, atol=1e-3).all(axis=1)[:, None, None]
    counts = memory.labels + priors.confusion_strength * np.where(is_rule, used, memory.usual)
    trials = counts.sum(axis=2, keepdims=True)

    def rate(hits: np.ndarray, trials: np.ndarray, exists: np.ndarray) -> np.ndarray:
        centre = np.log(np.maximum(hits, 1e-9) / np.maximum(trials - hits, 1e-9))
        smoothed = rates.log_odds(hits, trials)[None]
        variance = rates.sampling_variance(hits, trials) + priors.rate_error**2
        found = rates.interval(smoothed, variance, level)
        found[0] = 1 / (1 + np.exp(-centre))
        found[1], found[2] = np.minimum(found[0], found[1]), np.maximum(found[0], found[2])
        return np.where(exists, found, np.nan)

    above = from_the_top(memory.scores if scored else memory.scores.sum(axis=3, keepdims=True))
    above = (above + 1e-9) / (above[..., :1] + 1e-9)
    right = np.einsum("skk->sk", counts)[..., None]
    wrong = counts.sum(axis=1)[..., None] - right
    others, others_seen = (x.sum(axis=1, keepdims=True) - x for x in (trials, seen))
    classes, items = memory.classes, memory.classes.sum()
    lone = statuses.SCORES_ALONE if scored else statuses.UNIDENTIFIED
    causes = {
        statuses.UNSEEN: classes == 0,
        statuses.NEVER_DETECTED: ~used.any(axis=(0, 1)) & (classes < 0.5),
        statuses.FEW_SCENES: items < statuses.FEWEST,
        lone: memory.checked.sum() < statuses.FEWEST,
        statuses.NEVER_PRESENT: classes < 0.5,
        statuses.ALWAYS_PRESENT: items - classes < 0.5,
    }
    found = Rates(
        rate(wrong * above[0], others, others_seen >= 0.5),
        rates.complement(rate(right * above[1], trials, seen >= 0.5)),
        rate(classes, items, np.True_),
        statuses.first_of(causes),
        rate(counts, trials, seen >= 0.5),
    )
    return statuses.blanked(found)


def error_correlation(memory: Memory) -> float | None:
    """Between two labels of one item, as measured. The model's own is `label_correlation`."""
    wrong, labels, both, pairs = memory.errors
    if pairs < 1 or not 0 < wrong < labels:
        return None
    rate = wrong / labels
    return round(float((both / pairs - rate**2) / (rate * (1 - rate))), 3)


def _labels(evidence: Evidence, nothing: int | None, priors: Priors) -> Labels:
    views, (view, label, ticks) = evidence.views, evidence.hits
    weight = np.minimum(priors.longest_view / views.frames, 1).astype(np.float32)
    own = weight[view]
    if nothing is not None:
        view, label, ticks, own = (
            x[ticks >= priors.score_floor * TICKS] for x in (view, label, ticks, own)
        )
        empty = views.frames - np.bincount(view, minlength=len(weight))
        (some,) = np.nonzero(empty)
        added = some, np.full(len(some), nothing), np.full(len(some), TICKS), (empty * weight)[some]
        joined = [np.append(*x) for x in zip((view, label, ticks, own), added, strict=True)]
        view, label, ticks, own = (x[np.argsort(joined[0], kind="stable")] for x in joined)
    return Labels(views.scene[view], views.detector[view], label, own, ticks)


def _pack(
    given: Labels,
    nothing: int | None,
    told: Told,
    before: Memory,
    priors: Priors,
    items: int,
    width: int,
    update: bool,
) -> tuple[Crowd, np.ndarray]:
    """Also each rule's firings on items that only rules answered."""
    sources, classes, _ = before.labels.shape
    item, cell, weight = given.item, given.source * classes + given.label, given.weight
    used = before.labels.sum(axis=1) + np.bincount(cell, weight, sources * classes).reshape(
        -1, classes
    )
    is_rule, fired, alone = (
        _are_rules(used, nothing, priors),
        np.zeros(items, bool),
        np.zeros(sources),
    )
    if is_rule.any():
        fired[item[is_rule[given.source]]] = True
        answered = np.bincount(item, ~is_rule[given.source], items) > 0
        alone = np.bincount(given.source, ~answered[item], sources)

    vote = (used.sum(axis=0) + 1) / (used.sum() + classes)
    used, is_rule = grown(used, np.zeros((width, classes))), grown(is_rule, np.zeros(width, bool))
    expected = priors.rule_precision * (used > 0) * is_rule[:, None]
    firings = used.sum(axis=1) * is_rule + 1e-9
    rules = Rules(
        is_rule,
        expected + (1 - expected.sum(axis=1, keepdims=True)) * vote,
        priors.rule_strength + grown(before.alone + update * alone, np.zeros(width)),
        firings / firings.sum(),
    )
    length, lanes = bucket(len(item), _FEWEST_ANSWERS), bucket(items, _FEWEST_ITEMS)
    score = None
    if (given.ticks < TICKS).any():
        score = grown(
            np.minimum(given.ticks.clip(min=1) / TICKS / priors.sure_score, 1), np.ones(length)
        )
    crowd = Crowd(
        grown(item, np.full(length, lanes - 1, np.int32)),
        grown(cell, np.zeros(length, np.int32)),
        grown(weight, np.zeros(length, jax.dtypes.canonicalize_dtype(float))),
        score,
        (np.arange(lanes) < items) * float(update),
        grown(fired, np.zeros(lanes, bool)),
        _log_likelihood_of(told, classes, lanes, priors) if len(told.pair) else None,
        rules,
    )
    return crowd, alone


def _are_rules(
    used: Float[np.ndarray, "source label"], nothing: int | None, priors: Priors
) -> Bool[np.ndarray, " source"]:
    """A source of one label is a rule, unless it is one of many workers and has said little."""
    single = np.count_nonzero(used, axis=1) == 1
    if nothing is not None:
        single &= used[:, nothing] == 0
    return single & (
        (used.sum(axis=1) >= priors.rule_answers) | (2 * used[single].sum() > used.sum())
    )


def _log_likelihood_of(told: Told, classes: int, lanes: int, priors: Priors) -> np.ndarray:
    odds = math.log(priors.answer_error / (1 - priors.answer_error))
    table = np.zeros((lanes, classes), np.float32)
    table.flat[told.pair] = np.where(told.present, -odds, odds)
    # Far enough to decide, and near enough for float32 to keep what the labels say.
    table.flat[told.pair[told.sure]] = np.where(told.present[told.sure], 0, _RULED_OUT)
    return table.T


def _find_mode(crowd: Crowd, earlier: Tally, priors: Priors) -> inference.Mode[Posterior]:
    sources, classes = crowd.rules.expected.shape
    # The same ability must beat more wrong labels.
    ability = Normal(priors.ability.mean + math.log(max(classes - 1, 1)), priors.ability.sd)
    priors = dataclasses.replace(priors, ability=ability)
    normal, rules = crowds.normal_priors(priors), crowd.rules
    on_device, terms = jax.device_put((crowd, earlier)), len(crowd.item) + earlier.labels.sum()

    def evaluate(point: inference.Vector) -> inference.Slope[Posterior]:
        (value, posterior), gradient = slope(point, *on_device, priors)
        labels, shares, clarities = map(
            np.add, jax.device_get(posterior.tally), earlier, strict=True
        )
        chance = np.exp(np.minimum(np.asarray(posterior.log_labels), 0))
        # The information that the counts would hold if the classes were known.
        each = labels.sum(axis=3, keepdims=True) * chance * (1 - chance) * ~rules.is_rule[:, None]
        own = (each[0] + priors.unclear**2 * each[1]).transpose(1, 2, 0)
        able = np.einsum("skk->s", own)
        clear = clarities.prod() / (clarities.sum() + 1)
        parts = shares[0], clear, able.sum(), able, own.sum(axis=0), own, each.sum(axis=(0, 1))
        fired = labels.sum(axis=(0, 3)).T * rules.is_rule[:, None]
        curvature = [x + prior.sd**-2 for x, prior in zip(parts, normal, strict=True)]
        curvature.append(rules.strength[:, None] * rules.expected + fired)
        return inference.Slope(float(value), np.array(gradient), flat(curvature), terms, posterior)

    means = [*(prior.mean for prior in normal), 0.0]
    start = flat(list(map(np.full, _shapes(sources, classes), means, strict=True)))
    return inference.find_mode(evaluate, start)


def _shapes(sources: int, classes: int) -> list[tuple[int, ...]]:
    own = sources, classes
    return [(classes,), (1,), (1,), (sources,), (classes, classes), (*own, classes), own, own]


def _no_tally(sources: int, classes: int) -> Tally:
    return Tally(np.zeros((2, classes, sources, classes)), np.zeros((2, classes)), np.zeros(2))


def _with_told(probability: np.ndarray, told: Told, priors: Priors) -> np.ndarray:
    if not len(told.pair):
        return probability
    probability = np.maximum(probability, 1e-6)
    before = np.minimum(probability.flat[told.pair], 1 - 1e-6)
    after = once_told(before, told._replace(sure=np.zeros_like(told.sure)), priors.answer_error)
    odds = after / (1 - after) * (1 - before)
    probability.flat[told.pair] = np.where(told.sure, told.present, odds)
    return probability / np.maximum(probability.sum(axis=1, keepdims=True), 1e-30)


def _questions(
    probability: np.ndarray,
    best: np.ndarray,
    given: Labels,
    told: Told,
    nothing: int | None,
    priors: Priors,
) -> Int[np.ndarray, " question"]:
    """Is an item of its likeliest class? The answer teaches about its sources, so it is worth its
    own doubt times the mean doubt of all that those sources have labelled."""
    items, classes = probability.shape
    if nothing is not None or len(told.pair):
        askable = np.where(np.arange(classes) == nothing, -1, probability)
        askable.flat[told.pair] = -1
        best, probability = askable.argmax(axis=1), askable
    pair = np.arange(items) * classes + best
    p = probability.ravel()[pair]
    doubt = p * (1 - p)
    labelled = np.bincount(given.source) + priors.confusion_strength
    at_stake = np.bincount(given.source, doubt[given.item]) / labelled
    worth = doubt * np.bincount(given.item, at_stake[given.source], items)
    chosen = np.argpartition(-worth, min(QUESTIONS, items) - 1)[:QUESTIONS]
    chosen = chosen[np.lexsort((chosen, -worth[chosen]))]
    return pair[chosen[p[chosen] >= 0]]


def _count(
    given: Labels, believed: Float[np.ndarray, "truth item"], sources: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Memory`'s labels, scores and errors."""
    (classes, items), bins = believed.shape, len(THRESHOLDS)
    cell = given.source.astype(np.intp) * classes + given.label
    labels = [np.bincount(cell, x[given.item] * given.weight, sources * classes) for x in believed]
    place = given.label * np.intp(items) + given.item
    right, cell = believed.ravel()[place] * given.weight, cell * bins + BIN[given.ticks]
    scores = [np.bincount(cell, x, sources * classes * bins) for x in (given.weight - right, right)]

    votes = np.bincount(place, minlength=classes * items).reshape(classes, items)
    total = votes.sum(axis=0)
    wrong = total - votes
    errors = believed * wrong, total, believed * (wrong * (wrong - 1)), total * (total - 1)
    return (
        np.reshape(labels, (classes, sources, classes)).swapaxes(0, 1),
        np.reshape(scores, (2, sources, classes, bins)),
        np.array([x.sum() for x in errors]),
    )
