"""Fit `scenes.log_joint`: its arrays, its mode, and what is kept of it for later scenes."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int

from metajax.batch import check_memory, padded_length
from metajax.io import keys
from metajax.metagen.detectors import inference, scenes
from metajax.metagen.detectors.evidence import Evidence, Runs
from metajax.metagen.detectors.padding import AnyArray, bucket, cut, flat, grown, unflat
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import log_odds
from metajax.metagen.detectors.scenes import SIZES, Earlier, Parameters, Patterns, Scenes, Traits
from metajax.metagen.detectors.scores import LEVELS, LOGIT, level

TRAITS = len(Traits._fields)
_FEWEST_LANES, _BLOCK_PAIRS, _FEWEST_PATTERNS = 128, 2**16, 1024
# Parameters are learned from a sample of this many pairs, or if that is more, of this many scenes.
_SAMPLED_PAIRS, _SAMPLED_SCENES = 2**19, 4096


class Persistence(NamedTuple):
    steady: Float[np.ndarray, "scene category"]
    earlier: Earlier
    """With these scenes, if they were learned from."""
    passes: int


def fit(
    evidence: Evidence,
    runs: Runs,
    scored: Bool[np.ndarray, " detector"],
    reported: Bool[np.ndarray, "detector category"],
    earlier: Earlier,
    priors: Priors,
    *,
    update: bool,
) -> Persistence:
    detectors, categories = reported.shape
    size = padded_length(detectors), -(-categories // 8) * 8
    patterns, table = tabulate(evidence, runs, scored, reported, size[1])
    most = max(_SAMPLED_PAIRS // size[1], _SAMPLED_SCENES) - 1
    sample = np.sort(np.random.default_rng(0).permutation(len(table))[:most])
    data = pack(patterns, table[sample], evidence, priors)
    if not update:
        patterns = data.patterns._replace(count=0 * data.patterns.count)
        data = data._replace(patterns=patterns, weight=0 * data.weight)
    before = Earlier._make(map(grown, earlier, no_earlier(*size), strict=True))
    on_device = jax.device_put((data, before))
    prior, terms = _prior_curvature(priors, *size), np.asarray(data.patterns.count).sum()

    def evaluate(point: inference.Vector) -> inference.Slope[tuple[Array, np.ndarray, np.ndarray]]:
        value, gradient, by_pattern, posterior = slope(point, *on_device, priors)
        prevalence = np.asarray(posterior.steady)[-1, :, -1]
        shares = _shares(np.array(by_pattern), data, prevalence)
        own = _information(shares, data, np.asarray(posterior.sizes), size, blocks=False)
        both = before._replace(trait_precision=np.einsum("iidc->idc", before.trait_precision))
        curvature = prior + flat(_by_parameter(*map(np.add, own[1::2], both[1::2], strict=True)))
        extra = posterior.steady, shares, np.asarray(posterior.sizes)
        return inference.Slope(float(value), np.array(gradient), curvature, terms, extra)

    first = prior_mean(priors, *size, categories)
    mode = inference.find_mode(evaluate, flat(first))
    # A category that fires in most scenes may be in most, or be noisy: each reading has its mode.
    if update and (common := np.asarray(mode.slope.extra[0])[-1, :, -1] > 0.5).any():
        other = inference.find_mode(evaluate, flat(_as_chance(first, common, data.patterns)))
        mode = other if other.slope.value > mode.slope.value + priors.noisy_evidence else mode
    parameters, (steady, shares, sizes) = _parameters(mode.point, *size), mode.slope.extra
    if update:
        own = _information(shares, data, sizes, size, blocks=True)
        before = _with_these_scenes(before, own, parameters, priors, categories)
    judged = np.empty((len(table), categories), steady.dtype)
    for start in range(0, len(table), most):
        some = judged[start : start + most]
        if len(table) > most:
            rows = grown(table[start : start + most], np.zeros_like(table[:most]))
            others = data._replace(pattern=_in_blocks(rows, data.weight.shape))
            steady = slope(mode.point, others, before, priors)[3].steady
        some[:] = np.asarray(steady).swapaxes(1, 2).reshape(-1, size[1])[: len(some), :categories]
    return Persistence(judged, Earlier._make(map(cut, before, earlier, strict=True)), mode.passes)


@jax.jit
def slope(
    point: Float[Array, " parameter"], data: Scenes, earlier: Earlier, priors: Priors
) -> tuple[Array, Array, Array, scenes.Posterior]:
    """The log joint, its gradient, each pattern's part in that, and the posterior."""

    def log_joint(point: Array, nudge: Array) -> tuple[Array, scenes.Posterior]:
        parameters = _parameters(point, *earlier.trait_shift.shape[1:])
        return scenes.log_joint(parameters, nudge, data, earlier, priors)

    nudge = jnp.zeros((TRAITS, len(data.patterns.count)))
    (value, posterior), gradients = jax.value_and_grad(log_joint, (0, 1), True)(point, nudge)
    return value, *gradients, posterior


def tabulate(
    evidence: Evidence, runs: Runs, scored: np.ndarray, reported: np.ndarray, width: int
) -> tuple[Patterns, Int[np.ndarray, "scene view category"]]:
    """The distinct patterns, not yet counted, and the one that each view has of each category."""
    views, count, total = evidence.views, evidence.categories, len(evidence.frames)
    longest, levels = int(views.frames.max()) + 1, len(LEVELS) + 1
    kind, kinds = pd.factorize(views.detector * np.int64(longest) + views.frames, sort=True)
    view, category, hits, peak = (x[runs.hits > 0] for x in runs[2:])
    own = np.where(scored[views.detector[view]], level(LOGIT)[peak] + 1, 0)
    found = ((kind[view] * count + category) * longest + hits) * levels + own
    found, distinct = pd.factorize(found, sort=True)
    blank = np.arange(len(kinds) * count) * longest * levels
    of_kind, *rest = keys.split(np.concatenate([blank, distinct]), count, longest, levels)

    rank = keys.ranks(views.scene)
    shape = total, int(rank.max()) + 1, width
    check_memory(0, "fit fewer scenes at a time", host=8 * math.prod(shape) + 600 * len(of_kind))
    pattern = np.zeros(shape, np.int32)
    pattern[views.scene, rank, :count] = (1 + kind * count).astype(np.int32)[:, None] + np.arange(
        count, dtype=np.int32
    )
    if shape[1] > 1:  # a detector may not know a category that only the others report
        knows = np.zeros(shape, bool)
        knows[views.scene, rank, :count] = reported[views.detector]
        pattern *= knows | ~knows.any(axis=1, keepdims=True)
    pattern[views.scene[view], rank[view], category] = 1 + len(blank) + found

    length = bucket(len(of_kind) + 1, _FEWEST_PATTERNS)
    detector, frames = divmod(kinds[of_kind], longest)
    columns = [np.pad(x, (1, length - 1 - len(x))) for x in (detector, frames, *rest)]
    patterns = Patterns(
        columns[0].astype(np.int32),
        columns[2].astype(np.int32),
        columns[1].astype(float),
        columns[3].astype(float),
        columns[4].astype(np.int32) - 1,
        np.zeros(length),
    )
    return patterns, pattern


def pack(
    patterns: Patterns,
    table: Int[np.ndarray, "scene view category"],
    evidence: Evidence,
    priors: Priors,
) -> Scenes:
    """Padded to a few sizes, so that a similar file needs no compilation."""
    total, _, width = table.shape
    lanes = min(bucket(total + 1, _FEWEST_LANES), padded_length(_BLOCK_PAIRS // width))
    size = bucket(total // lanes + 1, 1), lanes
    weight = (np.arange(math.prod(size)) < total).astype(float)
    weight[-1] = -total
    counts = np.bincount(table.ravel(), minlength=len(patterns.count)) * (patterns.frames > 0)
    return Scenes(
        patterns._replace(count=counts.astype(float)),
        _in_blocks(table, size),
        weight.reshape(size),
        np.arange(width) < evidence.categories,
        scenes.visibility(evidence.frames, priors),
    )


def _in_blocks(table: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    padded = grown(table, np.zeros((math.prod(size), *table.shape[1:]), np.int32))
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*size, *table.shape[1:]), 1, 3))


def prior_mean(priors: Priors, detectors: int, width: int, categories: int) -> Parameters:
    usual = np.array([x.mean for x in scenes.usual_priors(priors)])[:, None].repeat(detectors, 1)
    return Parameters(
        np.full(width, priors.weight.mean - math.log(categories)),
        usual[:3, :, None].repeat(width, 2),
        usual,
        np.full(1, priors.weight.mean),
        np.zeros((detectors, len(LEVELS))),
        np.zeros(SIZES),
    )


def _as_chance(start: Parameters, common: np.ndarray, seen: Patterns) -> Parameters:
    """A start from which all detections of the `common` categories are chance."""
    own, usual = np.array(start.own), np.array(start.usual)
    cell, share = (
        seen.detector * len(common) + seen.category,
        seen.hits / np.maximum(seen.frames, 1),
    )
    views, hits = (
        np.bincount(cell, seen.count * x, own[0].size).reshape(own[0].shape) for x in (1, share)
    )
    own[0] = np.where(common & (hits > 0), log_odds(hits, views), own[0])
    usual[0] = (own[0] * views).sum(axis=1) / np.maximum(views.sum(axis=1), 1)
    usual[0] = np.where(views.any(axis=1), usual[0], start.usual[0])
    own[0] = np.where(views > 0, own[0], usual[0, :, None])
    return start._replace(own=own, usual=usual)


def no_earlier(detectors: int, categories: int) -> Earlier:
    cells, shape = (detectors, categories), (detectors, len(LEVELS))
    shapes = (TRAITS, *cells), (TRAITS, TRAITS, *cells), shape, shape, SIZES, SIZES
    return Earlier._make(map(np.zeros, shapes))


def trait_variances(earlier: Earlier, priors: Priors) -> Float[np.ndarray, "4 detector category"]:
    """Of a category's own four traits, by Laplace's method."""
    # No prior narrows a weight's interval, since the t has all but no say in its tails.
    spread = np.array([priors.size_spread, *scenes.spreads(priors)])
    precision = np.moveaxis(np.asarray(earlier.trait_precision)[:4, :4], (0, 1), (2, 3))
    return np.einsum("dcii->idc", np.linalg.inv(precision + np.diag(spread**-2.0)))


def _parameters(point: AnyArray, detectors: int, categories: int) -> Parameters:
    cells = detectors, categories
    shapes = (categories,), (3, *cells), (7, detectors), (1,), (detectors, len(LEVELS)), (SIZES,)
    return Parameters._make(unflat(point, shapes))


def _shares(by_pattern: np.ndarray, data: Scenes, prevalence: np.ndarray) -> np.ndarray:
    """The weight's gradient lacks the normaliser's part, and each view of a scene repeats it."""
    seen = data.patterns
    views = max(seen.count.sum() / data.exists.sum(), 1)
    by_pattern[0] -= seen.count * prevalence[seen.category]
    by_pattern[0] *= math.sqrt(-data.weight[-1, -1] / views)
    return by_pattern


def _information(
    shares: np.ndarray, data: Scenes, sizes: np.ndarray, size: tuple[int, int], *, blocks: bool
) -> Earlier:
    """Fisher's information, as the outer product of the scenes' gradients. In place of the shifts
    it has the traits' gradient. Without `blocks` it has only the diagonal."""
    seen = data.patterns
    cell = seen.detector * size[1] + seen.category

    def by_cell(rows: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(cell, x, math.prod(size)) for x in rows]).reshape(-1, *size)

    gradient, each = by_cell(shares), shares / np.maximum(seen.count, 1)
    # Scenes that are all alike have no spread of gradients. Their log likelihood is then in its
    # exponential tail, where the curvature equals the slope.
    if blocks:
        traits = np.stack([by_cell(row * each) for row in shares])
        traits[np.diag_indices(TRAITS)] += np.abs(gradient)
    else:
        traits = by_cell(shares * each) + np.abs(gradient)
    place = seen.detector * len(LEVELS) + np.maximum(seen.level, 0)
    peaks = np.bincount(place, seen.count * (seen.level >= 0), size[0] * len(LEVELS))
    shape, of_sizes = peaks.reshape(size[0], -1), -data.weight[-1, -1] * sizes * (1 - sizes)
    return Earlier(gradient, traits, 0 * shape, shape, 0 * of_sizes, of_sizes)


def _by_parameter(traits: np.ndarray, shape: np.ndarray, size: np.ndarray) -> Parameters:
    usual = np.concatenate([np.zeros_like(traits[:3, :, 0]), traits[4:].sum(axis=2)])
    return Parameters(traits[0].sum(axis=0), traits[1:4], usual, np.zeros(1), shape, size)


def _prior_curvature(priors: Priors, detectors: int, categories: int) -> inference.Vector:
    own = np.array(scenes.spreads(priors)) ** -2.0
    usual = np.array([x.sd for x in scenes.usual_priors(priors)]) ** -2.0
    usual[:3] += categories * own
    weight = priors.weight_spread**-2
    each = (
        *(weight, own[:, None, None], usual[:, None], priors.weight.sd**-2 + categories * weight),
        *(priors.score_shape_spread**-2, priors.size_spread**-2),
    )
    like = prior_mean(priors, detectors, categories, categories)
    return flat(
        Parameters._make(np.broadcast_to(x, y.shape) for x, y in zip(each, like, strict=True))
    )


def _with_these_scenes(
    before: Earlier, own: Earlier, mode: Parameters, priors: Priors, categories: int
) -> Earlier:
    """Precisions add. The shifts are those that keep the mode where it is."""
    traits, shape, size = map(np.add, before[1::2], own[1::2], strict=True)
    at = mode.traits()
    gradient = before.trait_shift - (before.trait_precision * at).sum(axis=1) + own.trait_shift
    departure, tail = mode.weight - mode.usual_weight + math.log(categories), priors.weight_tail
    weight = (tail + 1) * departure / (tail * priors.weight_spread**2 + departure**2)
    gradient[0] += (weight - gradient[0].sum(axis=0)) * (np.arange(len(shape)) == 0)[:, None]
    return Earlier(
        gradient + (traits * at).sum(axis=1),
        traits,
        mode.shape * (shape + priors.score_shape_spread**-2),
        shape,
        mode.size * (size + priors.size_spread**-2),
        size,
    )
