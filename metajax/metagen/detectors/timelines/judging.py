"""Layer 2 for timelines: is the steady source of this frame real? `reality.py` learns it from the
answers, as for scenes. A case is a strand in a frame, and an episode a run of steady ones."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.io import keys
from metajax.metagen.detectors import reality, scores
from metajax.metagen.detectors.judgement import QUESTIONS, Told, best_cut, once_told
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import Belief, Cases, Lessons
from metajax.metagen.detectors.timelines.chain import SCORED, SILENT
from metajax.metagen.detectors.timelines.layout import Layout
from metajax.metagen.detectors.timelines.persistence import Cells
from metajax.metagen.detectors.timelines.prior import FEATURES, Prior, Sources, appraise

_MOST_CANDIDATES = 20_000
_NO_SOURCE, _SURELY_STEADY = -8.0, 4.0
_RIVAL = 0.15
"""With a second strand as likely as this, a yes would not say which is there."""
EDGE = 2
_FIXTURES = 2**30
"""A thing is an episode or, numbered from here, a fixture with all of its episodes."""


class Judged(NamedTuple):
    """The pairs of a category and a frame that may be present, in order, each by its likeliest
    strand. A pair is a place in a table `[category, frame]`."""

    pair: Int[np.ndarray, " pair"]
    probability: Float[np.ndarray, " pair"]
    cases: Cases
    settled: Bool[np.ndarray, " pair"]
    """By an answer."""
    cut: float
    questions: Int[np.ndarray, " question"]
    of_boxes: Float[np.ndarray, " box"]
    belief: Belief
    prior: Prior


def judge(
    layout: Layout,
    cells: Cells,
    told: Told,
    track: Int[np.ndarray, " box"],
    priors: Priors,
    rng: np.random.Generator,
) -> Judged:
    cells = _with_those_told(cells, told.pair[told.present])
    sources, episode = _describe(layout, cells)
    still, scored = (
        np.arange(len(layout.category)) >= layout.categories,
        layout.tape.detectors.scored,
    )
    prior = appraise(sources, still, layout.length, bool(scored.any()), priors)
    cases = prior.cases(sources, priors)
    frame = cells.cell % layout.length
    pair = (layout.category * layout.length).astype(np.int32)[sources.strand] + frame
    lessons, asked, said = _hear(cases, pair, told, still, priors)
    belief = reality.believe(lessons, priors)
    probability = reality.probability(cases, belief)
    inner = _inner(episode, cells.steady)
    thing = np.where(still[sources.strand], _FIXTURES + sources.strand, episode)
    answer = _reach(asked, said | inner[asked], thing, cells, priors)
    settled = answer >= 0
    own = Told(pair[settled], said[answer[settled]], np.zeros(settled.sum(), bool))
    probability[settled] = once_told(probability[settled], own, priors.answer_error)

    best, rival = _likeliest(pair, probability)
    best, rival = (x[layout.frame[frame[best]] >= 0] for x in (best, rival))
    rivals = np.pad(np.cumsum(rival >= _RIVAL), 2 * EDGE + 1, "edge") if len(best) else rival
    alone = (rivals[4 * EDGE + 2 :] == rivals[: len(best)]) & (rival < _RIVAL)
    unasked = best[(inner & sources.detected & ~settled)[best] & alone]
    if len(unasked) > _MOST_CANDIDATES:
        unasked = np.sort(rng.choice(unasked, _MOST_CANDIDATES, replace=False, shuffle=False))
    # One answer would settle the frames of a thing that are at about one level.
    band = np.round(cells.level[unasked] / (2 * priors.answer_reach))
    stretch = np.unique(np.stack([thing[unasked], band]), axis=1, return_inverse=True)[1]
    chosen = reality.choose(cases.take(unasked), lessons, priors, QUESTIONS, stretch)
    questions = pair[unasked[chosen]]
    of_boxes = _of_boxes(layout, cells, sources, probability, track, prior, belief, priors)
    return Judged(
        pair[best],
        probability[best],
        cases.take(best),
        settled[best],
        # A long source is real or not as a whole, so the expected F1 overrates doubtful frames.
        float(np.clip(best_cut(probability[best]), priors.least_present, 0.5)),
        questions,
        of_boxes,
        belief,
        prior,
    )


def _inner(
    episode: Int[np.ndarray, " cell"], steady: Float[np.ndarray, " cell"]
) -> Bool[np.ndarray, " cell"]:
    """Not at the ends of a long episode, where a no may only mean that the thing has just left."""
    inner = np.zeros(len(episode), bool)
    inner[EDGE:-EDGE] = episode[: -2 * EDGE] == episode[2 * EDGE :]
    return (inner & (steady > _SURELY_STEADY)) | (np.bincount(episode)[episode] <= 2 * EDGE)


def _likeliest(
    pair: Int[np.ndarray, " cell"], probability: Float[np.ndarray, " cell"]
) -> tuple[Int[np.ndarray, " pair"], Float[np.ndarray, " pair"]]:
    """Each pair's likeliest strand, and the probability of the next."""
    order = np.argsort(pair - probability.astype(float) / 2, kind="stable")
    first = keys.firsts(pair[order])
    return order[first], np.roll(probability[order] * ~first, -1)[first]


def _hear(
    cases: Cases,
    pair: Int[np.ndarray, " cell"],
    told: Told,
    still: Bool[np.ndarray, " strand"],
    priors: Priors,
) -> tuple[Lessons, Int[np.ndarray, " answer"], Bool[np.ndarray, " answer"]]:
    """The lessons, the cells that the answers are about, and what they say.

    A no is true of every strand. A yes is put down to the likeliest; where it has a rival, that is
    decided once the other answers have been heard. It is not put down to a fixture that was denied:
    something else may have been in the frame, unseen.
    """
    lessons = reality.no_lessons(FEATURES, len(still))
    near = np.flatnonzero(np.isin(pair, told.pair, kind="table"))
    yes = told.present[np.searchsorted(told.pair, pair[near])]
    asked, waiting = near[~yes], near[yes]
    denied = still & np.isin(
        np.arange(len(still)), cases.category[asked[cases.steady[asked] > _SURELY_STEADY]]
    )
    waiting, new = waiting[~denied[cases.category[waiting]]], asked
    for most_rival in (_RIVAL, np.inf):
        probability = reality.probability(cases.take(waiting), reality.believe(lessons, priors))
        best, rival = _likeliest(pair[waiting], probability)
        best = waiting[best[rival < most_rival]]
        asked, new = np.append(asked, best), np.append(new, best)
        new = new[cases.steady[new] > _NO_SOURCE]
        lessons, _ = reality.learn(lessons, cases.take(new), np.isin(new, best), priors)
        waiting, new = waiting[~np.isin(pair[waiting], pair[best])], new[:0]
    return lessons, asked, np.arange(len(asked)) >= np.count_nonzero(~yes)


def _with_those_told(cells: Cells, present: Int[np.ndarray, " told"]) -> Cells:
    """The user may have seen what no detector did."""
    new = np.setdiff1d(present, cells.cell[np.isin(cells.cell, present, kind="table")])
    places = np.searchsorted(cells.cell, new)
    values: tuple[np.ndarray | float, ...] = new, _NO_SOURCE, 0
    return Cells._make(np.insert(x, places, y) for x, y in zip(cells, values, strict=True))


def _describe(layout: Layout, cells: Cells) -> tuple[Sources, Int[np.ndarray, " cell"]]:
    """With each cell's episode. A cell that has no source is an episode to itself."""
    tape, is_steady = layout.tape, cells.steady > 0
    strand, frame = np.divmod(cells.cell, layout.length)
    opens = tape.fresh[frame] | ~is_steady
    opens[1:] |= (np.diff(cells.cell) > 1) | ~is_steady[:-1]
    opens[:1] = True
    episode = np.cumsum(opens, dtype=np.int32) - 1
    symbol = tape.symbol.max(axis=0).ravel()[cells.cell]
    detected = symbol > SILENT
    hits, scored = (
        np.bincount(episode, x).astype(np.int32)[episode] for x in (detected, symbol >= SCORED)
    )
    sources = Sources(strand, cells.steady, cells.level, hits, scored > 0, detected)
    return sources, episode


def _reach(
    asked: Int[np.ndarray, " answer"],
    spreads: Bool[np.ndarray, " answer"],
    thing: Int[np.ndarray, " cell"],
    cells: Cells,
    priors: Priors,
) -> Int[np.ndarray, " cell"]:
    """The answer that settles each cell, or -1: the nearest about the same thing, as far as its
    level stays what it was in the answered frame. A fixture may return to that level."""
    answer, order = np.full(len(thing), -1, np.int32), np.argsort(asked)
    order = order[(spreads & (cells.steady[asked] > 0))[order]]
    ordered = asked[order]
    ends = np.searchsorted(thing, thing[ordered]), np.searchsorted(thing, thing[ordered], "right")
    shared = np.flatnonzero(np.diff(thing[ordered]) == 0)
    ends[1][shared] = ends[0][shared + 1] = (ordered[shared] + ordered[shared + 1]) // 2 + 1
    for number, cell, low, high in zip(order, ordered, *ends, strict=True):
        alike = np.abs(cells.level[low:high] - cells.level[cell]) <= priors.answer_reach
        if thing[cell] < _FIXTURES:
            changes = np.cumsum(~alike)
            alike &= changes == changes[cell - low]
        answer[low:high][alike & (cells.steady[low:high] > 0)] = number
    answer[asked] = np.arange(len(asked))
    return answer


def _of_boxes(
    layout: Layout,
    cells: Cells,
    sources: Sources,
    probability: Float[np.ndarray, " cell"],
    track: Int[np.ndarray, " box"],
    prior: Prior,
    belief: Belief,
    priors: Priors,
) -> Float[np.ndarray, " box"]:
    """A frame's best box of a strand is its source's. Any other is also judged as a source of its
    own, by its score or by the mean of its track's."""
    boxes = layout.boxes
    cell = boxes.strand * np.int32(layout.length) + boxes.position
    if not len(cells.cell):
        return np.zeros(len(cell), np.float32)
    place = np.searchsorted(cells.cell, cell).clip(max=len(cells.cell) - 1)
    found = np.where(cells.cell[place] == cell, probability[place], 0)
    best = np.zeros((len(layout.seen), len(cells.cell) + 1), np.int16)
    place[cells.cell[place] != cell] = -1
    np.maximum.at(best, (boxes.detector, place), boxes.ticks)
    level, tracked = scores.LOGIT[boxes.ticks], track >= 0
    mean = np.bincount(track[tracked], level[tracked]) / np.maximum(np.bincount(track[tracked]), 1)
    level[tracked] = mean[track[tracked]]
    others = np.flatnonzero((boxes.ticks < best[boxes.detector, place]) & (found > 0))
    own = Sources._make(x[place[others]] for x in sources)._replace(level=level[others])
    found[others] = np.minimum(found[others], reality.probability(prior.cases(own, priors), belief))
    return found
