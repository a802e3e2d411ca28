"""Each detector's rates over frames, and the threshold at which to deploy it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.io import keys
from metajax.metagen.detectors import rates, reality, statuses
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import Rates, from_the_top
from metajax.metagen.detectors.reality import Cases, sigmoid
from metajax.metagen.detectors.scores import BIN, THRESHOLDS, TICKS
from metajax.metagen.detectors.timelines.judging import Judged
from metajax.metagen.detectors.timelines.layout import Layout

BINS, _ROUNDS = len(THRESHOLDS), 10
# Cases of a strand whose prior log odds round alike are doubted together.
_STEP, _SUREST, _CERTAIN = 0.5, 10, 30.0


class Deployed(NamedTuple):
    """If each frame's detections were simply cut at a score."""

    precision: Float[np.ndarray, "detector category threshold"]
    recall: Float[np.ndarray, "detector category threshold"]
    best: Int[np.ndarray, "detector category"]
    """A place in `THRESHOLDS`, or one past them if no score is high enough."""


def estimate(
    layout: Layout, judged: Judged, priors: Priors, rng: np.random.Generator, level: float
) -> tuple[Rates, Deployed]:
    """Expected counts as for scenes, in draws of δ. Their random error allows for runs."""
    count, frame, boxes = layout.categories, judged.pair % layout.length, layout.boxes
    present = np.zeros((count, layout.length), bool)
    present.ravel()[judged.pair] = judged.probability >= judged.cut
    best = np.zeros((len(layout.seen), *present.shape), np.int8)  # 0, or a score's bin from 1
    place = boxes.detector, layout.category[boxes.strand], boxes.position
    np.maximum.at(best.ravel(), np.ravel_multi_index(place, best.shape), BIN[boxes.ticks] + 1)
    group, source, real, ends = _groups(layout, judged, rng)

    def expected(
        values: Float[np.ndarray, "group column"],
    ) -> Float[np.ndarray, "draw category column"]:
        spans = map(slice, ends[:-1], ends[1:], strict=True)
        return np.stack([real[:, x] @ values[x] for x in spans], axis=1)

    def share(k: np.ndarray, n: np.ndarray, switches: np.ndarray) -> Float[np.ndarray, "3 ..."]:
        centre = rates.over_draws(rates.log_odds(k, n), level)
        rate, trials = sigmoid(centre[0]), np.maximum(np.median(n, axis=0), 0)
        # The design effect of a two-state Markov chain that switches so often.
        effect = np.maximum(4 * trials * rate * (1 - rate) / (switches + 1) - 1, 1)
        variance = rates.sampling_variance(rate * trials / effect, trials / effect)
        found = rates.interval(centre, variance + priors.rate_error**2, level)
        return np.where(trials < 0.5, np.nan, found)

    found = []
    for own, seen in zip(best, layout.seen, strict=True):
        place_of = group * (BINS + 1) + own.ravel()[judged.pair]
        counts = np.bincount(place_of, source * seen[frame], ends[-1] * (BINS + 1))
        there = from_the_top(expected(counts.reshape(-1, BINS + 1)))
        anywhere = from_the_top(np.stack([np.bincount(x[seen], minlength=BINS + 1) for x in own]))
        each = zip((anywhere - there, there), _switches(own, present), strict=True)
        false_alarm, hit = (share(x[..., 1:], x[..., :1], switches) for x, switches in each)
        found.append((false_alarm, rates.complement(hit), np.median(there, axis=0), anywhere))
    false_alarm, miss, there, anywhere = (np.stack(x, axis=-3) for x in zip(*found, strict=True))

    frames, holding = len(layout.position), present.sum(axis=1)
    sources = expected(np.bincount(group, source, ends[-1])[:, None])[..., 0]
    arrivals = np.count_nonzero(np.diff(present[:, layout.position], axis=1), axis=1)
    prevalence = share(sources, np.full_like(sources, frames), arrivals)
    above_floor = layout.category[boxes.strand[boxes.ticks >= priors.score_floor * TICKS]]
    causes = {
        statuses.NEVER_DETECTED: ~anywhere[..., 1].any(axis=0),
        statuses.FAINT: np.bincount(above_floor, minlength=count) == 0,
        statuses.NEVER_PRESENT: holding == 0,
        statuses.ALWAYS_PRESENT: frames - holding < min(statuses.FEWEST, frames / 100),
    }
    estimates = statuses.blanked(Rates(false_alarm, miss, prevalence, statuses.first_of(causes)))
    return estimates, _deployed(there, anywhere, holding > 0)


def _groups(
    layout: Layout, judged: Judged, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Float[np.ndarray, "draw group"], Int[np.ndarray, " category+1"]]:
    """Each pair's group and its probability of a source; the share of each group's sources that are
    real; and where each category's groups start."""
    cases, strands, width = judged.cases, len(layout.category), int(2 * _SUREST / _STEP) + 2
    real = np.where(judged.settled, _CERTAIN, cases.real)
    step = np.where(judged.settled, width - 1, (real.clip(-_SUREST, _SUREST) + _SUREST) / _STEP)
    order = np.argsort(layout.category, kind="stable")
    key = np.argsort(order)[cases.category] * width + step.astype(np.int32)
    sizes = np.bincount(key, minlength=strands * width)
    used = np.flatnonzero(sizes)
    group = (np.cumsum(sizes > 0) - 1)[key]
    real, *features = (np.bincount(group, x) / sizes[used] for x in (real, *cases.features.T))
    strand = order[used // width]
    typical = Cases(real, real, np.stack(features, axis=1), strand, strand >= 0)
    steady = cases.steady
    if judged.settled.any():
        steady = steady + judged.belief.of(cases)[0] * cases.detected
    source = np.where(judged.settled, judged.probability >= judged.cut, sigmoid(steady))
    ends = np.searchsorted(layout.category[strand], np.arange(layout.categories + 1))
    return group, source, reality.draw_real(typical, judged.belief, rng), ends


def _switches(
    best: Int[np.ndarray, "category frame"], present: Bool[np.ndarray, "category frame"]
) -> Int[np.ndarray, "2 category threshold"]:
    """How often detections start or stop while a category is absent, and while it is present."""
    count, (own, there) = len(best), (x.ravel() for x in (best, present))
    changes = np.flatnonzero(keys.firsts(own)[1:] & (there[1:] == there[:-1]))
    cell = (there[changes] * count + changes // best.shape[1]) * (BINS + 1)
    low, high = (
        np.bincount(cell + pick(own[changes], own[changes + 1]), minlength=2 * count * (BINS + 1))
        for pick in (np.minimum, np.maximum)
    )
    return from_the_top((high - low).reshape(2, count, -1))[..., 1:]


def _deployed(
    there: Float[np.ndarray, "detector category 1+threshold"],
    anywhere: Int[np.ndarray, "detector category 1+threshold"],
    ever: Bool[np.ndarray, " category"],
) -> Deployed:
    """The thresholds that together give the best F1 over all categories, by Dinkelbach's method.
    Where no detection is worth reporting, it is the lowest that lets nothing through."""
    right, reported, held = there[..., 1:], anywhere[..., 1:], there[..., :1]
    half_f1 = np.zeros((len(there), 1, 1))
    for _ in range(_ROUNDS):
        gain = (right - half_f1 * reported).round(6) * ever[:, None]
        best = BINS - 1 - gain[..., ::-1].argmax(axis=-1, keepdims=True)
        worthwhile = gain.max(axis=-1, keepdims=True) > 0
        k, n = (np.take_along_axis(x, best, 2) * worthwhile for x in (right, reported))
        half_f1 = k.sum(axis=1, keepdims=True) / ((n + held).sum(axis=1, keepdims=True) + 1e-9)
    best = np.where(worthwhile[..., 0], best[..., 0], (reported > 0).sum(axis=-1))
    precision = right / np.where(reported > 0, reported, np.nan)
    return Deployed(precision, right / np.where(ever[:, None] & (held > 0), held, np.nan), best)
