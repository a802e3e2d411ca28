"""The observation model for scenes of one class: each frame gives a label.

A source's labels for a class follow a row of its confusion matrix (Dawid and Skene 1979). Within a
view they come from a Polya urn, and a label's score says whether it is likely to be right.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from metajax.metagen.parts import PerCategory
from metajax.metagen.real import sightings
from metajax.metagen.real.pooling import pooled_shares
from metajax.metagen.real.sightings import (
    MID_SCORES,
    SeesSightings,
    Sightings,
    add_real_rows,
    add_rows,
    column,
    rows,
)
from metajax.numerics import random
from metajax.numerics.beta import Beta
from metajax.numerics.layout import fold, stage

_USUAL_ACCURACY, _POOLING = 0.7, 2.0
_RIVAL, _RIVAL_WITH_SCORES = 0.75, 0.25
_USUAL_CORRELATION, _CORRELATION_STRENGTH = 0.1, 20.0
_MOST_CORRELATION = 0.2
"""With more, one class whose views each keep to one label could pass for several."""


class Habits(NamedTuple):
    confusion: Float[Array, "source truth label lane system"]
    scores: Float[Array, "source right bin lane system"]
    correlation: Float[Array, "source lane system"]
    """Between the labels of one view."""


class Answers(NamedTuple):
    """Sums over the views of each true class."""

    labels: Float[Array, "source truth label bin lane system"]
    pairs: Float[Array, "source truth lane system"]
    """The ordered pairs of frames within a view."""
    agreeing: Float[Array, "source truth lane system"]
    lone_scores: Float[Array, "source label bin lane system"]
    nothing: Float[Array, "label lane system"]
    """No sum: 1 for the label of an empty frame."""

    def mean(self) -> Habits:
        confusion, scores, correlation = self._posterior()
        doubt = 1 / (1 + confusion.sum(axis=2).mean(axis=1))
        return Habits(_shares(confusion), _shares(scores), correlation + (1 - correlation) * doubt)

    def draw(self, seed: random.Seed) -> Habits:
        *counts, correlation = self._posterior()
        drawn = random.gamma(seed, jnp.concatenate([lax.collapse(x, 1, 3) for x in counts], axis=1))
        drawn = jnp.split(drawn, [counts[0].shape[1] ** 2], axis=1)
        shares = [_shares(x.reshape(like.shape)) for x, like in zip(drawn, counts, strict=True)]
        return Habits(shares[0], shares[1], correlation)

    def discounted(self) -> tuple[Array, Array]:
        """The labels, as so many independent ones; and their correlation, by moments."""
        counts = self.labels.sum(axis=3)
        frames = counts.sum(axis=2) + 1e-9
        by_chance = ((counts / frames[:, :, None]) ** 2).sum(axis=2)
        weight = 1 / (1 + self.pairs / frames)
        excess = (weight * (self.agreeing - self.pairs * by_chance)).sum(axis=1)
        most = (weight * self.pairs * (1 - by_chance)).sum(axis=1)
        correlation = excess + _CORRELATION_STRENGTH * _USUAL_CORRELATION
        correlation = jnp.clip(
            correlation / (most + _CORRELATION_STRENGTH), 1e-3, _MOST_CORRELATION
        )
        inflation = 1 + correlation[:, None] * self.pairs / frames
        return self.labels / inflation[:, :, None, None], correlation

    def _posterior(self) -> tuple[Array, Array, Array]:
        labels, correlation = self.discounted()
        classes, bins = labels.shape[2:4]
        right = jnp.eye(classes).reshape(1, classes, classes, 1, 1)
        usual = _USUAL_ACCURACY * right + (1 - _USUAL_ACCURACY) * (1 - right) / max(classes - 1, 1)
        # The likelihood cannot tell which class is which. Its own label is its commonest.
        counts = labels.sum(axis=3)
        overall = counts.sum(axis=0, keepdims=True)
        own = (right * overall).sum(axis=2, keepdims=True)
        rival = (1 - right) * (1 - self.nothing[None, None]) * overall
        most = _RIVAL_WITH_SCORES if bins > 1 else _RIVAL
        counts *= jnp.minimum((most * own + 0.5) / (rival + 1e-9), 1)
        confusion = pooled_shares(counts, jnp.ones(()), usual, _POOLING, groups=0, outcomes=2)

        mid = jnp.asarray(MID_SCORES[-bins:], float).reshape(1, -1, 1, 1)
        face_value = jnp.stack([1 - mid, mid], axis=1) * (self.lone_scores.sum(axis=1)[:, None] + 1)
        confusion += right * (mid[None] * self.lone_scores).sum(axis=2)[:, None]
        scored = labels * (1 - self.nothing[None, None, :, None])
        scores = [(scored * x[:, :, :, None]).sum(axis=(1, 2)) for x in (1 - right, right)]
        return (
            jnp.maximum(confusion + 0.2 / classes, counts + min(0.5, 2.5 / classes)),
            jnp.stack(scores, axis=1) + face_value,
            correlation,
        )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Confusion(SeesSightings):
    """Its tables have one bin of scores if no source gives any."""

    learned: Answers
    scored: Any
    """`[source, label]`: 1 where such a label comes with a score."""

    def prior(self, categories: int) -> Answers:
        return self.learned

    def statistics(self, observation: Sightings, presence: PerCategory) -> Answers:
        seen, (sources, classes, _, bins) = observation.bare(), self.learned.labels.shape[:4]
        truth = stage(rows, sightings.by_scene(presence, seen), seen.scene)

        def tally(terms: Array) -> Array:
            sums = add_real_rows(terms, seen.cell, sources * classes * bins, seen)
            return jnp.moveaxis(sums.reshape(sources, classes, bins, *sums.shape[1:]), 3, 1)

        labels = tally(truth)
        pairs, agreeing = (
            0 * labels[:, :, 0, 0]
            if x is None
            else tally(column(2 * x, 3) * truth).sum(axis=(2, 3))
            for x in (seen.rank, seen.repeat)
        )
        lone = jnp.zeros_like(labels[:, 0])
        if bins > 1:
            weights = tally(column(sightings.lone_weights(seen), 3))[:, 0]
            lone += weights * column(self.scored, 3)
        return Answers(labels, pairs, agreeing, lone, 0 * pairs[0])

    def log_likelihood(self, parameters: Habits, observation: Sightings) -> tuple[Array, Array]:
        seen, (confusion, scores, correlation) = observation.bare(), parameters
        classes, bins = confusion.shape[1], scores.shape[2]
        confusion = lax.collapse(confusion.swapaxes(1, 2), 0, 2)
        if seen.rank is None:
            each = rows(stage(jnp.log, confusion), seen.cell // bins)
        else:
            source = seen.cell // (classes * bins)
            chance, alike = stage(
                lambda: (rows(confusion, seen.cell // bins), rows(correlation, source)[:, None])
            )
            rank, repeat, own = column(seen.rank, 3), column(seen.repeat, 3), 1 - alike
            each = jnp.log((own * chance + alike * repeat) / (own + alike * rank))
        if bins > 1:
            right = jnp.eye(classes, dtype=bool).reshape(1, classes, 1, classes, 1, 1)
            wrong_scores, right_scores = (jnp.log(scores[:, None, i, :, None]) for i in (0, 1))
            table = jnp.where(right, right_scores, wrong_scores) * column(self.scored, 4)
            # A view's scores for one label are much alike, so each further one says less.
            weight = 1 if seen.repeat is None else 1 / (1 + column(seen.repeat, 3))
            each += weight * rows(lax.collapse(table, 0, 3), seen.cell)
        present = add_real_rows(each, seen.scene, len(seen.trust), seen) * column(seen.trust, 3)
        present = sightings.by_category(present)
        # What all classes share goes to `absent`, so that the ratios stay in range.
        best = fold(jnp.maximum, present)[None]
        absent = jnp.broadcast_to(best / classes, present.shape)
        known = seen.known[..., None]
        present = jnp.where(known == 0, present, best + 100 * (known - 1).astype(float))
        return absent, absent + (present - best)

    def guess(self, observation: Sightings) -> PerCategory:
        """A start: the label of the greatest sum of scores. An empty frame counts for little."""
        seen, (_, classes, _, bins) = observation.bare(), self.learned.labels.shape[:4]
        score = rows(jnp.asarray(MID_SCORES[-bins:], float), seen.cell % bins)
        score *= rows(1 - 0.96 * self.learned.nothing, seen.cell // bins % classes)
        pairs = seen.scene * classes + seen.cell // bins % classes
        votes = add_rows(score * jnp.minimum(seen.run, 1), pairs, len(seen.scene_frames) * classes)
        votes = votes.reshape(-1, classes).T[..., None]
        best = (votes == votes.max(axis=0, keepdims=True)).astype(float)
        return sightings.guess_or_known(seen, best / best.sum(axis=0, keepdims=True))

    def report(self, belief: Answers) -> dict[str, Beta]:
        labels = belief.discounted()[0]
        above = lax.cumsum(labels, axis=3, reverse=True)
        frames = labels.sum(axis=(2, 3))[:, :, None]
        right = jnp.moveaxis(jnp.diagonal(above, axis1=1, axis2=2), -1, 1)
        hits = jnp.stack([above.sum(axis=1) - right, right])
        trials = jnp.stack([frames.sum(axis=1, keepdims=True) - frames, frames])
        given, share = above[:, :, :, 0], 1 / labels.shape[1]
        return {
            "detection": Beta(jnp.maximum(hits, 0) + 0.5, jnp.maximum(trials - hits, 0) + 0.5),
            "confusion": Beta(given + share, jnp.maximum(frames - given, 0) + 1 - share + 1e-6),
        }


def _shares(counts: Array) -> Array:
    return counts / counts.sum(axis=2, keepdims=True)
