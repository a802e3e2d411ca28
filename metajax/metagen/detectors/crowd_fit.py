"""Judge scenes of one class each: the arrays for `crowds.log_joint`, its mode, and the rates."""

import math
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from metajax.batch import check_memory
from metajax.metagen.detectors import crowds, inference, labelling_rules, rates, statuses
from metajax.metagen.detectors.crowds import Crowd, Parameters, Posterior, Rules, Tally
from metajax.metagen.detectors.evidence import Evidence
from metajax.metagen.detectors.judgement import QUESTIONS, Judgement, Told, once_told
from metajax.metagen.detectors.padding import bucket, cut, flat, grown, unflat
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import Rates, from_the_top
from metajax.metagen.detectors.scores import BIN, THRESHOLDS, TICKS

_FEWEST_SOURCES, _FEWEST_RULES, _FEWEST_ITEMS, _FEWEST_ANSWERS = 32, 64, 1024, 8192
_RULED_OUT = -1e4


class Memory(NamedTuple):
    """All that is kept of earlier items. Its size does not depend on their number."""

    tally: Tally
    labels: Float[np.ndarray, "source truth label"]
    """Expected counts, with a long view scaled down to `longest_view` frames."""
    scores: Float[np.ndarray, "2 source label bin"]
    """The same for wrong and for right labels, by score."""
    alone: Float[np.ndarray, "source label"]
    """A rule's firings on items that only rules answered."""
    company: Float[np.ndarray, "2 source"]
    """See `labelling_rules.company`."""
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


class Survey(NamedTuple):
    """What plain counting shows. The arrays of sources include earlier items."""

    votes: Float[np.ndarray, "label item"]
    firings: Float[np.ndarray, " item"]
    used: Float[np.ndarray, "source label"]
    is_rule: Bool[np.ndarray, " source"]
    alone: Float[np.ndarray, "source label"]
    company: Float[np.ndarray, "2 source"]
    vote: Float[np.ndarray, " truth"]
    """The classes' shares by majority vote."""


def no_memory(sources: int, classes: int) -> Memory:
    table = sources, classes, classes
    of_sources = table, (2, *table[:2], len(THRESHOLDS)), table[:2], (2, sources)
    shapes = [*of_sources, (classes,), (classes,), (4,), table]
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
    survey = _survey(given, nothing, before, priors, items, update)
    crowd = _pack(given, survey, told, priors, size[0], update)
    earlier = Tally._make(map(grown, before.tally, _no_tally(*size), strict=True))
    mode = _find_mode(crowd, earlier, priors)
    posterior = mode.slope.extra

    heard = np.asarray(posterior.log_classes)[:, :items]
    heard = heard if crowd.told is None else heard - crowd.told[:, :items]
    voices = np.bincount(given.item, given.weight, items)
    shares = crowds.probabilities(heard, voices, survey.firings, priors)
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
    labels, scores, errors = _count(given, believed, survey.votes, sources)
    memory = Memory(
        Tally._make(map(np.add, before.tally, tally, strict=True)),
        before.labels + labels,
        before.scores + scores,
        survey.alone,
        survey.company,
        before.classes + believed.sum(axis=1),
        before.checked + believed @ checked,
        before.errors + errors,
        _usual_confusions(posterior, survey),
    )
    return judgement, memory


@jax.jit
def slope(
    point: Float[Array, " parameter"], crowd: Crowd, earlier: Tally, priors: Priors
) -> tuple[tuple[Array, Posterior], Array]:
    def log_joint(point: Array) -> tuple[Array, Posterior]:
        parameters = Parameters._make(unflat(point, _shapes(crowd, earlier)))
        return crowds.log_joint(parameters, crowd, earlier, priors)

    return jax.value_and_grad(log_joint, has_aux=True)(point)


def _usual_confusions(posterior: Posterior, survey: Survey) -> np.ndarray:
    """The model does not say which label a rule gives if it speaks, so that is its own habit."""
    clarities = np.asarray(posterior.tally.clarities) + 1e-9
    each = np.exp(np.asarray(posterior.log_labels)[:, :, : len(survey.used)])
    usual = np.einsum("d,dksl->skl", clarities / clarities.sum(), each)
    habit = survey.used[survey.is_rule, None]
    usual[survey.is_rule] = habit / habit.sum(axis=2, keepdims=True)
    return usual


def estimate(memory: Memory, scored: bool, priors: Priors, level: float) -> Rates:
    """Expected counts, with `confusion_strength` more from the model for a source with few."""
    seen = memory.labels.sum(axis=2, keepdims=True)
    used = memory.labels.sum(axis=1, keepdims=True) > 0
    counts = memory.labels + priors.confusion_strength * memory.usual
    trials = counts.sum(axis=2, keepdims=True)

    def rate(hits: np.ndarray, trials: np.ndarray, exists: np.ndarray | np.bool) -> np.ndarray:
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


def _survey(
    given: Labels, nothing: int | None, before: Memory, priors: Priors, items: int, update: bool
) -> Survey:
    (item, source, label, weight, _), (sources, classes) = given, before.alone.shape
    cell, place = source * classes + label, label * np.intp(items) + item

    def by_cell(weight: np.ndarray) -> np.ndarray:
        return np.bincount(cell, weight, sources * classes).reshape(sources, classes)

    votes = np.bincount(place, minlength=classes * items).reshape(classes, items).astype(np.float32)
    used = before.labels.sum(axis=1) + by_cell(weight)
    narrow = labelling_rules.are_narrow(used, nothing, priors)
    company = before.company + labelling_rules.company(item, source, label, used, narrow, priors)
    is_rule = labelling_rules.are_rules(used, narrow, company, priors)
    firings, alone, winners = np.zeros(items), before.alone, before.classes + 1 / classes
    if is_rule.any():
        firings = np.bincount(item, weight * is_rule[source], items)
        alone = alone + update * by_cell(np.bincount(item, ~is_rule[source], items)[item] == 0)
    if update:
        counted = votes if nothing is None else np.bincount(place, weight, votes.size)
        weighed = counted.reshape(votes.shape)
        best = weighed == weighed.max(axis=0)
        winners = winners + (best / best.sum(axis=0, dtype=np.float32)).sum(axis=1)
    return Survey(votes, firings, used, is_rule, alone, company, winners / winners.sum())


def _rules(survey: Survey, width: int, priors: Priors) -> Rules:
    used, classes = survey.used, len(survey.vote)
    cell = np.flatnonzero((used > 0) & survey.is_rule[:, None]).astype(np.int32)
    count, own = bucket(len(cell), _FEWEST_RULES), cell[:, None] % classes == np.arange(classes)
    # Workers answer any item, so their labels show the classes' shares better than the rules' do.
    shares = (used.sum(axis=0) + 1) / (used.sum() + classes)
    shares = used[~survey.is_rule].sum(axis=0) + priors.rule_strength * shares
    expected = grown(priors.rule_precision * own, np.zeros((count, classes)))
    firings = grown(used.flat[cell], np.zeros(count)) + 1e-9
    return Rules(
        grown(cell, np.full(count, width * classes, np.int32)),
        expected + (1 - expected.sum(axis=1, keepdims=True)) * shares / shares.sum(),
        priors.rule_strength + grown(survey.alone.flat[cell], np.zeros(count)),
        firings / firings.sum(),
    )


def _pack(
    given: Labels, survey: Survey, told: Told, priors: Priors, width: int, update: bool
) -> Crowd:
    classes, items = survey.votes.shape
    item, cell, weight = given.item, given.source * classes + given.label, given.weight
    length, lanes = bucket(len(item), _FEWEST_ANSWERS), bucket(items, _FEWEST_ITEMS)
    voice, score = grown(survey.used.sum(axis=1) * ~survey.is_rule + 1e-9, np.zeros(width)), None
    if (given.ticks < TICKS).any():
        score = grown(
            np.minimum(given.ticks.clip(min=1) / TICKS / priors.sure_score, 1), np.ones(length)
        )
    return Crowd(
        grown(item, np.full(length, lanes - 1, np.int32)),
        grown(cell, np.zeros(length, np.int32)),
        grown(weight, np.zeros(length, jax.dtypes.canonicalize_dtype(float))),
        score,
        (np.arange(lanes) < items) * float(update),
        grown(survey.firings > 0, np.zeros(lanes, bool)),
        _log_likelihood_of(told, classes, lanes, priors) if len(told.pair) else None,
        _rules(survey, width, priors),
        priors.vote_strength * len(survey.used) * survey.vote,
        voice / voice.sum(),
    )


def _log_likelihood_of(told: Told, classes: int, lanes: int, priors: Priors) -> np.ndarray:
    odds = math.log(priors.answer_error / (1 - priors.answer_error))
    table = np.zeros((lanes, classes), np.float32)
    table.flat[told.pair] = np.where(told.present, -odds, odds)
    # Far enough to decide, and near enough for float32 to keep what the labels say.
    table.flat[told.pair[told.sure]] = np.where(told.present[told.sure], 0, _RULED_OUT)
    return table.T


def _find_mode(crowd: Crowd, earlier: Tally, priors: Priors) -> inference.Mode[Posterior]:
    _, classes, sources, _ = earlier.labels.shape
    normal, rules = crowds.normal_priors(priors, classes), crowd.rules
    is_worker = ~np.isin(np.arange(sources), rules.cell // classes)
    on_device = jax.device_put((crowd, earlier))
    terms = len(crowd.item) + np.asarray(earlier.labels).sum()

    def evaluate(point: inference.Vector) -> inference.Slope[Posterior]:
        (value, posterior), gradient = slope(point, *on_device, priors)
        labels, shares, clarities = map(
            np.add, jax.device_get(posterior.tally), earlier, strict=True
        )
        chance = np.exp(np.minimum(np.asarray(posterior.log_labels), 0))
        # The information that the counts would hold if the classes were known.
        each = labels.sum(axis=3, keepdims=True) * chance * (1 - chance) * is_worker[:, None]
        own = (each[0] + priors.unclear**2 * each[1]).transpose(1, 2, 0)
        able = np.einsum("skk->s", own)
        clear = clarities.prod() / (clarities.sum() + 1)
        parts = (
            shares[0] + crowd.vote,
            clear,
            able.sum(),
            able,
            own.sum(axis=0),
            own,
            each.sum(axis=(0, 1)),
        )
        fired = np.pad(labels.sum(axis=0).reshape(classes, -1).T, ((0, 1), (0, 0)))[rules.cell]
        curvature = [x + prior.sd**-2 for x, prior in zip(parts, normal, strict=True)]
        curvature.append(rules.strength[:, None] * rules.expected + fired)
        return inference.Slope(float(value), np.array(gradient), flat(curvature), terms, posterior)

    means = [*(prior.mean for prior in normal), 0.0]
    start = flat(list(map(np.full, _shapes(crowd, earlier), means, strict=True)))
    return inference.find_mode(evaluate, start)


def _shapes(crowd: Crowd, earlier: Tally) -> list[tuple[int, ...]]:
    _, classes, sources, _ = earlier.labels.shape
    of_sources = (sources,), (classes, classes), (sources, classes, classes), (sources, classes)
    return [(classes,), (1,), (1,), *of_sources, crowd.rules.expected.shape]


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
    given: Labels, believed: Float[np.ndarray, "truth item"], votes: np.ndarray, sources: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Memory`'s labels, scores and errors."""
    (classes, items), bins = believed.shape, len(THRESHOLDS)
    cell = given.source.astype(np.intp) * classes + given.label
    labels = [np.bincount(cell, x[given.item] * given.weight, sources * classes) for x in believed]
    place = given.label * np.intp(items) + given.item
    right, cell = believed.ravel()[place] * given.weight, cell * bins + BIN[given.ticks]
    scores = [np.bincount(cell, x, sources * classes * bins) for x in (given.weight - right, right)]

    total = votes.sum(axis=0)
    wrong = total - votes
    errors = believed * wrong, total, believed * (wrong * (wrong - 1)), total * (total - 1)
    return (
        np.reshape(labels, (classes, sources, classes)).swapaxes(0, 1),
        np.reshape(scores, (2, sources, classes, bins)),
        np.array([x.sum(dtype=float) for x in errors]),
    )
