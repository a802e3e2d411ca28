"""The observation model for real detectors: correlated frames, scores, and several sources.

Within a view, a category's number of detections is beta-binomial and their bins of scores are
Dirichlet-multinomial. Both are Polya urns, so each detection adds one term to each.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from metajax.metagen.parts import PerCategory
from metajax.metagen.real import sightings
from metajax.metagen.real.pooling import pooled_rates, pooled_shares
from metajax.metagen.real.sightings import (
    BINS,
    MID_SCORES,
    SeesSightings,
    Sightings,
    add_rows,
    column,
    rows,
)
from metajax.numerics import random
from metajax.numerics.beta import Beta
from metajax.numerics.layout import stage

_SCORE_CONCENTRATION, _TELLING_SCORES, _ANY_SCORE = 4.0, 16.0, 0.02
_OWN_DISPERSION = 10.0
# Each pair below is for an absent category, then for a present one.
_USUAL_RATE = (0.01, 0.5)
_USUAL_DISPERSION, _DISPERSION_STRENGTH = (0.02, 0.4), (20.0, 10.0)
_DISPERSION_TAIL, _MOST_SPREAD = (4.0, 0.0), (0.03, 9.0)
_SCORE_POOLING, _SCORE_FLOOR = (12.0, 3.0), (0.02, 0.1)

PerState = Float[Array, "state source category lane system"]
PerBin = Float[Array, "state source category bin lane system"]


class Urns(NamedTuple):
    """What a view's urns start with, if the category is absent and if it is present."""

    detected: PerState
    undetected: PerState
    scores: PerBin


class Tally(NamedTuple):
    """Sums over views in which a category was absent, or present; of n frames and k detections."""

    frames: PerState
    frame_pairs: PerState
    """n (n - 1)."""
    hits: PerBin
    """This and the next two, summed from the top bin down, are those of a threshold on scores."""
    hit_pairs: PerBin
    """k (k - 1)."""
    chances: PerBin
    """k (n - 1): the pairs of frames in which a detection could have been repeated."""
    scores: PerBin
    """The hits, discounted for resembling each other."""
    lone_scores: PerBin

    def mean(self) -> Urns:
        rates, scores, dispersion = self._posterior()
        doubt = 1 / (rates.alpha + rates.beta)
        return _urns(rates.mean(), scores, _spread(dispersion, rates.mean()) + doubt)

    def draw(self, seed: random.Seed) -> Urns:
        rates, scores, dispersion = self._posterior()
        counts = [rates.alpha[:, :, :, None], rates.beta[:, :, :, None], scores]
        counts = random.gamma(seed, jnp.concatenate(counts, axis=3))
        drawn = counts[:, :, :, 0] / (counts[:, :, :, 0] + counts[:, :, :, 1])
        # The likelihood cannot tell present from absent; presence is what is detected more.
        margin = (self.frames.sum(axis=0) * (drawn[1] - drawn[0])).sum(axis=0)
        drawn = jnp.where((margin < 0)[None, None], drawn[::-1], drawn)
        return _urns(drawn, counts[:, :, :, 2:], _spread(dispersion, drawn))

    def rates_by_threshold(self) -> Beta:
        """The rates as counted, as unsure as the spread between scenes makes them."""
        hits, hit_pairs, chances = (
            lax.cumsum(x, axis=3, reverse=True) for x in (self.hits, self.hit_pairs, self.chances)
        )
        frames, frame_pairs = self.frames[:, :, :, None], self.frame_pairs[:, :, :, None]
        rate = (hits + 0.5) / (frames + 1)
        excess = hit_pairs - 2 * rate * chances + rate**2 * frame_pairs
        spread = self._dispersion()[0][:, :, :, None] * rate
        inflation = 1 + jnp.maximum(
            excess / (frames * rate * (1 - rate) + 1),
            spread / (1 + spread) * frame_pairs / (frames + 1e-9),
        )
        return Beta(hits / inflation + 0.5, jnp.maximum(frames - hits, 0) / inflation + 0.5)

    def _lends(self) -> Float[Array, "source category lane system"]:
        """A category that is never there may be unlike all the others, so it sets no prior."""
        return jnp.minimum(self.frames[1], 1)

    def _dispersion(self) -> tuple[Array, Beta]:
        """Each cell's d, where an urn starts with 1 / (d rate) in all; and the counts, discounted.

        By the method of moments, weighting each category by the precision that d gives it.
        A category departs from its source's d only on much evidence.
        """
        hits, hit_pairs, chances = (
            x[:, :, :, 1:].sum(axis=3) for x in (self.hits, self.hit_pairs, self.chances)
        )
        frames, pairs = self.frames + 1e-9, self.frame_pairs
        rate = jnp.clip((hits + 0.01) / (frames + 0.02), 1e-9, 1 - 1e-6)
        others = pairs / frames
        excess = hit_pairs - 2 * rate * chances + rate**2 * pairs

        # Where presence is hard to see, objects would pass for false alarms that persist.
        length = 1 + pairs.sum(axis=0) / frames.sum(axis=0)
        gap = (length * jnp.maximum(jnp.sqrt(rate[1]) - jnp.sqrt(rate[0]), 0) ** 2) ** 2
        clear = jnp.maximum(jnp.maximum(rate[1] - rate[0], 0) ** 2, gap / (gap + 100))
        trust = jnp.stack([clear, jnp.ones_like(clear)]) * self._lends()[None]

        usual, strength = _per_state(_USUAL_DISPERSION, 4), _per_state(_DISPERSION_STRENGTH, 4)

        def discount(dispersion: Array) -> Array:
            return 1 / (1 + others * dispersion * rate / (1 + dispersion * rate))

        def evidence(dispersion: Array) -> tuple[Array, Array]:
            unbiased = excess / (1 - rate) + pairs * rate / (frames * discount(dispersion) + 1)
            weight = trust / (2 * (1 + dispersion * rate * others) ** 2 * (1 + dispersion))
            return weight * unbiased * (1 + dispersion * rate), weight * pairs * rate**2

        def refine(_: Array, dispersion: Array) -> Array:
            found, precision = (x.sum(axis=2, keepdims=True) for x in evidence(dispersion))
            # False alarms seldom persist but can do so very much, so their prior has a long tail.
            pull = strength / (1 + dispersion) ** _per_state(_DISPERSION_TAIL, 4)
            return jnp.clip((found + pull * usual) / (precision + pull), 0.01, 9)

        start = jnp.broadcast_to(usual, rate[:, :, :1].shape)
        dispersion = lax.fori_loop(0, 6, refine, start)
        found, precision = evidence(dispersion)
        pull = _OWN_DISPERSION / (dispersion + 0.1) ** 2
        dispersion = jnp.clip((found + pull * dispersion) / (precision + pull), 0.01, 9)
        kept = discount(dispersion)
        return dispersion, Beta(kept * hits, kept * jnp.maximum(frames - hits, 0))

    def _posterior(self) -> tuple[Beta, PerBin, Array]:
        dispersion, counts = self._dispersion()
        lends = self._lends()
        # Lone frames cannot show a miss, so until others do, objects are taken to be detected.
        lone = self.lone_scores[1].sum(axis=2) * 10 / (10 + self.chances[1].sum(axis=2))
        counts = counts._replace(alpha=counts.alpha.at[1].add(lone))
        rates = jax.vmap(lambda counts, usual: pooled_rates(counts, lends, usual, shape=1.2))(
            counts, _per_state(_USUAL_RATE, 0)
        )
        mid = jnp.asarray(MID_SCORES, float).reshape(1, 1, -1, 1, 1)
        evident = (jnp.arange(BINS) > 0).astype(float).reshape(1, 1, 1, -1, 1, 1)
        face_value = jnp.stack([1 - mid, mid]) * self.lone_scores.sum(axis=0, keepdims=True)
        scores = evident * (self.scores + face_value)
        # Bins that a source never uses get no share of the prior.
        used = evident * (self.hits.sum(axis=(0, 2), keepdims=True) > 0).astype(float)
        usual = used * jnp.stack([(1 - mid) ** 2 + 0.1, mid]) + 1e-9
        scores = pooled_shares(
            scores,
            lends[None, :, :, None],
            usual / usual.sum(axis=3, keepdims=True),
            _per_state(_SCORE_POOLING, 5),
            groups=2,
            outcomes=3,
        )
        return rates, scores + used * _per_state(_SCORE_FLOOR, 5), dispersion


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ScoredFrames(SeesSightings):
    """Each source has its own rates and scores for each category.

    The lowest bin counts towards the reported rates but is no evidence: such scores follow the
    background, and a model that reads them learns to find backgrounds.
    """

    learned: Tally
    scored: Bool[ArrayLike, " source"]

    def prior(self, categories: int) -> Tally:
        return self.learned

    def statistics(self, observation: Sightings, presence: PerCategory) -> Tally:
        seen, (sources, categories) = observation.bare(), self.learned.frames.shape[1:3]
        presence = sightings.by_scene(presence, seen)
        states = jnp.stack([1 - presence, presence], axis=2)
        lanes = states.shape[3:]

        frames = seen.kind_frames
        kinds = add_rows(rows(states, seen.view_scene), seen.view_kind, len(frames))
        of_views = [
            jnp.moveaxis(add_rows(kinds * column(x, 4), seen.kind_source, sources), 2, 0)
            for x in (frames, frames * (frames - 1))
        ]

        real = jnp.minimum(seen.run, 1)
        discount = real / (1 + (seen.run - real) / (1 + _SCORE_CONCENTRATION))
        of_pairs = 2 * seen.rank, real * (seen.frames - 1)
        terms = jnp.stack([real, *of_pairs, discount, sightings.lone_weights(seen)], axis=1)
        each = stage(rows, lax.collapse(states, 0, 2), _pairs(seen, categories))
        sums = add_rows(column(terms, 3) * each[:, None], seen.cell, sources * categories * BINS)
        sums = sums.reshape(sources, categories, BINS, -1, 2, *lanes)
        return Tally(*of_views, *jnp.moveaxis(sums, (3, 4), (0, 1)))

    def log_likelihood(self, parameters: Urns, observation: Sightings) -> tuple[Array, Array]:
        seen, categories = observation.bare(), parameters.scores.shape[2]
        scenes = len(seen.scene_frames)
        scores = jnp.where(
            jnp.reshape(self.scored, (1, -1, 1, 1, 1, 1)), parameters.scores, _SCORE_CONCENTRATION
        )
        detected, undetected, scores = (jnp.moveaxis(x, 0, -3) for x in (*parameters[:2], scores))

        # First as if nothing had been detected; then each detection takes the place of a miss.
        urn = Beta(rows(detected, seen.kind_source), rows(undetected, seen.kind_source))
        blank = stage(urn.log_predictive, jnp.zeros((1,) * 5), column(seen.kind_frames, 4))
        blank = add_rows(rows(blank, seen.view_kind), seen.view_scene, scenes)

        def log_odds(detected: Array, undetected: Array, score: Array) -> Array:
            rank, repeat, run, frames = (
                column(x, 3) for x in (seen.rank, seen.repeat, seen.run, seen.frames)
            )
            odds = (detected + rank) / (undetected + (frames - 1 - rank))
            evident = column((seen.cell % BINS > 0) & (seen.run > 0), 3)
            chance = (score + repeat) / (_SCORE_CONCENTRATION + rank)
            # One object's scores are more alike than an urn's, which would make too much of them.
            weight = jnp.minimum(jnp.sqrt(_TELLING_SCORES / jnp.maximum(run, 1)), 1)
            return jnp.where(evident, jnp.log(odds) + weight * jnp.log(chance), 0)

        urns = stage(
            lambda: (
                *(rows(lax.collapse(x, 0, 2), seen.cell // BINS) for x in (detected, undetected)),
                rows(lax.collapse(scores, 0, 3), seen.cell),
            )
        )
        found = add_rows(stage(log_odds, *urns), _pairs(seen, categories), scenes * categories)
        both = (blank + found.reshape(blank.shape)) * column(seen.trust, 4)
        return sightings.obey_known(seen, *(sightings.by_category(both[:, :, i]) for i in (0, 1)))

    def guess(self, observation: Sightings) -> PerCategory:
        """A start: how often it was detected, beside the most that any was, and how well."""
        seen, categories = observation.bare(), self.learned.frames.shape[2]
        cells, pairs = len(seen.scene_frames) * categories, _pairs(seen, categories)
        evident = (seen.run > 0) & (seen.cell % BINS > 0)
        score = rows(jnp.asarray(MID_SCORES, float), seen.cell % BINS)
        best = jnp.zeros(cells).at[pairs].max(jnp.where(evident, score, 0))
        share = add_rows(evident.astype(float), pairs, cells).reshape(-1, categories)
        share /= jnp.maximum(seen.scene_frames, 1)[:, None]
        among_its_own = (share / (share.max(axis=0, keepdims=True) + 1e-9)) ** 2
        among_all = jnp.minimum(share / (0.1 * share.max() + 1e-9), 1)
        guess = (best.reshape(share.shape) * among_its_own * among_all).T[..., None]
        return sightings.guess_or_known(seen, guess)

    def report(self, belief: Tally) -> dict[str, Beta]:
        return {"detection": belief.rates_by_threshold()}


def _spread(dispersion: Array, rate: Array) -> Array:
    """1 / an urn's size. What is seen in most frames is an object, however false alarms persist."""
    return jnp.minimum(dispersion * rate, _per_state(_MOST_SPREAD, 4))


def _urns(rate: Array, scores: Array, spread: Array) -> Urns:
    rate = jnp.clip(rate, 1e-7, 1 - 1e-6)
    size = 1 / jnp.maximum(spread, 1e-8)
    shares = scores / scores.sum(axis=3, keepdims=True)
    # No score is so unlikely that it outweighs hundreds of detections.
    shares = (1 - _ANY_SCORE) * shares + _ANY_SCORE / BINS
    return Urns(size * rate, size * (1 - rate), _SCORE_CONCENTRATION * shares)


def _pairs(seen: Sightings, categories: int) -> Array:
    """Each detection's place in a table `[scene, category]`."""
    return seen.scene * categories + seen.cell // BINS % categories


def _per_state(pair: tuple[float, float], axes: int) -> Array:
    return column(jnp.asarray(pair, float), axes)
