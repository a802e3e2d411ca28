"""Open a `learned.json` of format 1, which holds sums over scenes for a model that is gone.

The sums that give rates carry over as they are. What judges new scenes is learned again, from
scenes that are drawn to have the stored statistics.
"""

import jax
import numpy as np
from jaxtyping import Bool, Int

from metajax.metagen.detectors import crowd_fit, scene_fit
from metajax.metagen.detectors.crowds import Tally
from metajax.metagen.detectors.evidence import Evidence, Hits, Views
from metajax.metagen.detectors.judgement import Told
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.scene_rates import BINS, SETTLED, Sums
from metajax.metagen.detectors.scores import THRESHOLDS, TICKS

type Arrays = dict[str, np.ndarray]

_MOST_SCENES, _MOST_PAIRS, _MOST_FRAMES = 2000, 2_000_000, 2000
_SCORE_CONCENTRATION = 4.0  # of format 1's model


def migrate(
    old: Arrays,
    blank: scene_fit.Memory | crowd_fit.Memory,
    scored: Bool[np.ndarray, " detector"],
    scenes: int,
    known: int,
) -> scene_fit.Memory | crowd_fit.Memory:
    """Raises ValueError or KeyError if the arrays are not those of format 1."""
    if any((x < 0).any() for name, x in old.items() if name != "repeats"):
        raise ValueError
    if isinstance(blank, crowd_fit.Memory):
        return _of_a_crowd(old, blank)
    if old["hits"].shape != (2, *blank.sums.all_hits.shape):
        raise ValueError
    rng = np.random.default_rng(0)
    count = int(np.clip(_MOST_PAIRS // blank.sums.all_frames.size, 100, _MOST_SCENES))
    evidence, present = _replayed(old, scored, scenes, count, rng)
    # The same share of scenes is known, so that layer 2 learns what the real ones taught.
    said = present[: round(count * known / scenes)].ravel() > 0
    told = Told(np.arange(len(said)), said, np.ones_like(said))
    _, drawn = scene_fit.judge(evidence, scored, told, blank, Priors(), rng, update=True)
    # The gradient in the shifts balances the prior, and scales with the scenes like the rest.
    drawn = jax.tree.map(lambda x: x * (scenes / count), drawn)
    return drawn._replace(sums=_sums(old, blank.sums, drawn.sums.repeats))


def _sums(old: Arrays, blank: Sums, repeats: np.ndarray) -> Sums:
    frames, hits = old["frames"], old["hits"]
    blank.sources[:, SETTLED] = old["present"]
    blank.frames[:, :, SETTLED], blank.hits[:, :, SETTLED] = frames[1], hits[1]
    return blank._replace(
        scenes=old["present"] + old["absent"],
        all_frames=frames.sum(axis=0),
        all_hits=hits.sum(axis=0),
        frame_squares=old["frame_pairs"] + frames,
        hit_products=np.stack([old["chances"] + hits, old["hit_pairs"] + hits], axis=1),
        repeats=repeats,
    )


def _replayed(
    old: Arrays, scored: np.ndarray, scenes: int, count: int, rng: np.random.Generator
) -> tuple[Evidence, Int[np.ndarray, "scene category"]]:
    frames, pairs = old["frames"] + 1e-9, old["frame_pairs"]
    _, detectors, categories = frames.shape
    # A set has a size like the stored ones, and categories in proportion to their prevalence.
    sizes = old["sizes"] / old["sizes"].sum()
    size = rng.choice(len(sizes), count, p=sizes)
    beyond = (old["present"].sum() / scenes - sizes @ np.arange(len(sizes))) / (sizes[-1] + 1e-3)
    size += (size == len(sizes) - 1) * rng.poisson(max(beyond, 0), count)
    odds = (old["present"] + 1e-9) / (old["absent"] + 0.5)
    order = (rng.logistic(size=(count, categories)) - np.log(odds)).argsort(axis=1).argsort(axis=1)
    present = (order < size[:, None]).astype(int)

    seen = frames.sum(axis=0).max(axis=1)
    length = 1 + pairs.sum(axis=0).max(axis=1) / seen
    coverage = np.minimum(seen / length / scenes, 1)
    scene, detector = np.nonzero(
        rng.random((count, detectors)) < coverage / coverage.sum().clip(max=1)
    )
    n = np.minimum(length[detector] + rng.random(len(scene)), _MOST_FRAMES).astype(np.int32)

    hits, hit_pairs, chances = (
        old[x][..., 1:].sum(axis=3) for x in ("hits", "hit_pairs", "chances")
    )
    rate = np.clip(hits / frames, 1e-9, 1 - 1e-6)
    excess = hit_pairs - 2 * rate * chances + rate**2 * pairs
    concentration = 1 / np.clip(excess / (rate * (1 - rate) * pairs + 1), 1e-4, 0.9) - 1
    cell = present[scene], detector[:, None], np.arange(categories)
    chance = rng.beta((concentration * rate)[cell], (concentration * (1 - rate))[cell])
    k = rng.binomial(n[:, None], chance)
    view, category = np.nonzero(k)

    shares = old["hits"][present[scene[view], category], detector[view], category, 1:] + 1e-9
    shares = rng.gamma(_SCORE_CONCENTRATION * shares / shares.sum(axis=1, keepdims=True)) + 1e-30
    in_bins = rng.multinomial(k[view, category], shares / shares.sum(axis=1, keepdims=True))
    run, bins = divmod(np.repeat(np.arange(in_bins.size), in_bins.ravel()), BINS - 1)
    edges = (np.append(THRESHOLDS, 1) * TICKS).round().astype(int)
    ticks = rng.integers(edges[bins + 1], edges[bins + 2])
    ticks = np.where(scored[detector[view[run]]], ticks, TICKS)
    ticks = ticks[np.lexsort((-ticks, run))].astype(np.int16)
    evidence = Evidence(
        Views(scene, detector, n),
        Hits(view[run], category[run], ticks),
        np.bincount(scene, n, count).astype(int),
        detectors,
        categories,
    )
    return evidence, present


def _of_a_crowd(old: Arrays, blank: crowd_fit.Memory) -> crowd_fit.Memory:
    """Format 1 knew no clarity, so its items count as clear ones."""
    frames = old["labels"].sum(axis=(1, 2, 3)) + 1e-9
    effect = np.maximum((1 + old["pairs"].sum(axis=1) / frames) / Priors().longest_view, 1)
    by_score = old["labels"] / effect[:, None, None, None]
    labels, right = by_score.sum(axis=3), np.einsum("skkb->skb", by_score)
    blank.scores[..., -right.shape[-1] :] = by_score.sum(axis=1) - right, right
    classes = old["present"]
    tally = Tally(
        np.stack([labels.swapaxes(0, 1), np.zeros_like(blank.tally.labels[1])]),
        np.stack([classes, 0 * classes]),
        np.array([classes.sum(), 0]),
    )
    pooled = labels.sum(axis=0) + 1 / len(classes)
    usual = np.broadcast_to(pooled / pooled.sum(axis=1, keepdims=True), labels.shape)
    checked = np.minimum(old["repeat_chances"] + old["seen_in_known"], classes)
    return blank._replace(tally=tally, labels=labels, classes=classes, checked=checked, usual=usual)
