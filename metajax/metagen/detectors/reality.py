"""Layer 2: is a steady source what it is called? A prior says, and then the user's answers.

    δ = features · w + a[category]          w ~ N(0, 1), a ~ N(0, spread)
    P(real | δ) = sigmoid(steady + δ) · sigmoid(real + δ)

A case is anything of which one can ask: a category in a scene, or in a frame of a recording. The
belief about w and a is Gaussian, by expectation propagation. No category's offset is
tied to another's but through w, so the cost is linear in the categories.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.metagen.detectors.inference import NotConverged
from metajax.metagen.detectors.priors import Priors

# Expectations over a Gaussian. Even steps suit a steep sigmoid better than Gauss-Hermite's nodes.
_STEPS = np.linspace(-4, 4, 17)
_SHARES = np.exp(-(_STEPS**2) / 2) / np.exp(-(_STEPS**2) / 2).sum()
# Of variance 1 exactly, or each of thousands of answers would narrow the belief by the error.
_STEPS /= np.sqrt(_SHARES @ _STEPS**2)
_NODES, _WEIGHTS = _STEPS.astype(np.float32), _SHARES.astype(np.float32)
_CHUNK, _DRAWS = 2**13, 400
_MOST_ROUNDS, _SETTLED = 1000, 1e-3


class Cases(NamedTuple):
    steady: Float[np.ndarray, " case"]
    """Layer 1's log odds."""
    real: Float[np.ndarray, " case"]
    """The prior log odds that a steady source like this is real."""
    features: Float[np.ndarray, "case feature"]
    """Each times the prior standard deviation of its coefficient."""
    category: Int[np.ndarray, " case"]
    detected: Bool[np.ndarray, " case"]
    """Without a detection, δ says nothing about whether there is a source."""

    def take(self, which: np.ndarray | slice) -> Self:
        return type(self)(*(x[which] for x in self))

    def given(self, delta: Float[np.ndarray, "node case"]) -> Float[np.ndarray, "node case"]:
        """P(real | δ)."""
        return sigmoid(self.steady + delta * self.detected) * sigmoid(self.real + delta)


class Lessons(NamedTuple):
    """What answers have taught, as the natural parameters of a Gaussian factor. They add."""

    precision: Float[np.ndarray, "feature feature"]
    shift: Float[np.ndarray, " feature"]
    own_precision: Float[np.ndarray, " category"]
    own_shift: Float[np.ndarray, " category"]
    cross_precision: Float[np.ndarray, "category feature"]

    def plus(self, cases: Cases, precision: np.ndarray, shift: np.ndarray) -> Self:
        """With a Gaussian factor on each case's δ."""
        features, count = cases.features.astype(float), len(self.own_shift)
        weighted = features * precision[:, None]
        added = (
            *(features.T @ weighted, features.T @ shift),
            *(np.bincount(cases.category, x, count) for x in (precision, shift)),
            _by_category(weighted, cases.category, count),
        )
        return type(self)(*map(np.add, self, added, strict=True))


class Belief(NamedTuple):
    """w ~ N(mean, covariance), and a ~ N(offset - lean · w, own_variance) given w."""

    mean: Float[np.ndarray, " feature"]
    covariance: Float[np.ndarray, "feature feature"]
    offset: Float[np.ndarray, " category"]
    lean: Float[np.ndarray, "category feature"]
    own_variance: Float[np.ndarray, " category"]

    def of(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of each case's δ."""
        loading = cases.features - self.lean[cases.category]
        variance = np.einsum("if,if->i", loading @ self.covariance, loading)
        mean = loading @ self.mean + self.offset[cases.category]
        return mean, variance + self.own_variance[cases.category]


def no_lessons(features: int, categories: int) -> Lessons:
    shapes = (features, features), features, categories, categories, (categories, features)
    return Lessons._make(map(np.zeros, shapes))


def believe(lessons: Lessons, priors: Priors) -> Belief:
    variance = 1 / (lessons.own_precision + priors.reality_category_spread**-2)
    lean = lessons.cross_precision * variance[:, None]
    unit = np.eye(len(lessons.shift))
    covariance = np.linalg.inv(unit + lessons.precision - lessons.cross_precision.T @ lean)
    mean = covariance @ (lessons.shift - lean.T @ lessons.own_shift)
    return Belief(mean, covariance, lessons.own_shift * variance, lean, variance)


def probability(cases: Cases, belief: Belief) -> Float[np.ndarray, " case"]:
    """The expectation over δ."""
    return np.concatenate(
        [np.zeros(0, np.float32), *(_WEIGHTS @ x for x in _at_nodes(cases, belief))]
    )


def draw_real(
    cases: Cases, belief: Belief, rng: np.random.Generator
) -> Float[np.ndarray, "draw case"]:
    """The probability that a steady source is real, in joint draws of δ."""
    features = len(belief.mean)
    noise = rng.standard_normal((_DRAWS // 2, features + len(belief.offset)))
    noise = np.concatenate([noise, -noise])
    w = belief.mean + noise[:, :features] @ np.linalg.cholesky(belief.covariance).T
    a = belief.offset - w @ belief.lean.T + noise[:, features:] * np.sqrt(belief.own_variance)
    w, a = w.astype(np.float32), a.astype(np.float32)
    return sigmoid(cases.real + w @ cases.features.T + a[:, cases.category])


def learn(
    lessons: Lessons,
    cases: Cases,
    said: Bool[np.ndarray, " case"],
    priors: Priors,
) -> tuple[Lessons, Float[np.ndarray, " case"]]:
    """Add answers, which may be wrong. Also gives each case's probability by the others."""
    (precision, shift), error = np.zeros((2, len(said))), priors.answer_error
    for rounds in range(_MOST_ROUNDS):
        mean, variance = believe(lessons.plus(cases, precision, shift), priors).of(cases)
        without = 1 / (1 / variance - precision)
        centre = without * (mean / variance - shift)
        delta = centre + np.sqrt(without) * _STEPS[:, None]
        real = cases.given(delta)
        tilted = _SHARES[:, None] * (error + (1 - 2 * error) * np.where(said, real, 1 - real))
        tilted /= tilted.sum(axis=0)
        new_mean = (tilted * delta).sum(axis=0)
        # A surprising answer would widen the belief, which a factor of this form cannot safely do.
        new_variance = np.minimum((tilted * (delta - new_mean) ** 2).sum(axis=0), without)
        moved = np.abs(new_mean - mean) / np.sqrt(variance) + np.abs(new_variance / variance - 1)
        if moved.sum() <= _SETTLED * max(len(said) ** 0.5, 1) * 0.1:
            return lessons.plus(cases, precision, shift), _WEIGHTS @ real
        damping = 0.5 / (1 + rounds / 20)
        precision += damping * (1 / new_variance - 1 / without - precision)
        shift += damping * (new_mean / new_variance - centre / without - shift)
    raise NotConverged("the fit did not converge on the answers, so it gives no result")


def choose(
    cases: Cases,
    lessons: Lessons,
    priors: Priors,
    count: int,
    group: Int[np.ndarray, " case"] | None = None,
) -> Int[np.ndarray, " question"]:
    """The cases whose answers would most shrink the variance of all cases' probabilities.

    Each is chosen as if those before it had been answered, so they do not all teach one thing.
    At most one is chosen of each `group`.
    """
    belief, right = believe(lessons, priors), 1 - 2 * priors.answer_error
    variance, categories = belief.of(cases)[1], len(belief.offset)
    real = np.concatenate([np.zeros((len(_NODES), 0)), *_at_nodes(cases, belief)], axis=1)
    squared_slope = ((_WEIGHTS * _NODES) @ real) ** 2 / variance
    yes = priors.answer_error + right * (_WEIGHTS @ real)
    gain = right**2 * squared_slope / (yes * (1 - yes))
    precision = gain / (1 - gain * variance)

    chosen: list[np.ndarray] = []
    is_open = np.ones(len(gain), bool)
    group = np.arange(len(gain)) if group is None else group
    while len(chosen) < count and is_open.any():
        belief = believe(lessons, priors)
        loading, own = cases.features - belief.lean[cases.category], belief.own_variance
        weighted, spread = loading * squared_slope[:, None], loading @ belief.covariance
        # Σ over cases i of slope² · covariance(i, this)², split by whether i is of this category.
        shared = np.einsum("if,if->i", spread @ (loading.T @ weighted), spread)
        crossed = own[:, None] * _by_category(weighted, cases.category, categories)
        alone = own**2 * np.bincount(cases.category, squared_slope, categories)
        reach = shared + 2 * np.einsum("if,if->i", spread, crossed[cases.category])
        variance = np.einsum("if,if->i", spread, loading) + own[cases.category]
        worth = (reach + alone[cases.category]) * precision / (1 + precision * variance)
        chosen.append(best := np.where(is_open, worth, -1).argmax(keepdims=True))
        is_open[group == group[best]] = False
        lessons = lessons.plus(cases.take(best), precision[best], np.zeros(1))
    return np.concatenate([np.zeros(0, int), *chosen])


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(np.minimum(-x, 80)))


def logit(p: np.ndarray) -> np.ndarray:
    """Finite, where rounding has made a probability 0 or 1."""
    return np.log(np.maximum(p, 1e-12) / np.maximum(1 - p, 1e-7))


def _at_nodes(cases: Cases, belief: Belief) -> Iterator[Float[np.ndarray, "node case"]]:
    for start in range(0, len(cases.real), _CHUNK):
        some = cases.take(slice(start, start + _CHUNK))
        mean, variance = (x.astype(np.float32) for x in belief.of(some))
        yield some.given(mean + np.sqrt(variance) * _NODES[:, None])


def _by_category(rows: np.ndarray, category: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(category, column, count) for column in rows.T], axis=1)
