"""Layer 1 for scenes: is there a steady source of a category's detections, or are they chance?

    P(set of steady categories) ∝ exp(size[|set|] + Σ weight[c])
    k of n frames, by chance    ~ BetaBinomial(mean f, concentration fixed)
    k of n frames, when steady  ~ BetaBinomial(mean f + (1 - f) h, concentration learned)
    P(a score has level x)      ∝ exp(shape[x] - x² / 2 width² + tilt · x)
    the peak of k scores        = the best of k^independence such draws

Detectors are independent given the set, which is summed out exactly (Berke et al. 2020).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from metajax.metagen import worlds
from metajax.metagen.detectors.padding import AnyArray
from metajax.metagen.detectors.priors import Normal, Priors
from metajax.metagen.detectors.scores import LEVELS

SIZES = 6
"""Sets of 0 to 4 categories have a factor each, and larger ones share the last."""
_IMPOSSIBLE = -30.0
_LARGEST_FACTOR = 8.0  # the sum over sets needs neighbouring log factors within 16


class Traits[T](NamedTuple):
    """How one detector sees one category. Rates are logits, and the concentration a logarithm."""

    weight: T
    chance_rate: T
    hit_rate: T
    steady_tilt: T
    hit_concentration: T
    chance_tilt: T
    chance_independence: T
    steady_independence: T


class Parameters(NamedTuple):
    weight: Float[AnyArray, " category"]
    own: Float[AnyArray, "3 detector category"]
    """The traits from `chance_rate` to `steady_tilt`."""
    usual: Float[AnyArray, "7 detector"]
    """The means of those three, and the four traits that a detector's categories share."""
    usual_weight: Float[AnyArray, " 1"]
    shape: Float[AnyArray, "detector level"]
    size: Float[AnyArray, " size"]

    def traits(self) -> Float[AnyArray, "trait detector category"]:
        xp, (_, *cells) = self.own.__array_namespace__(), self.own.shape
        weight = xp.broadcast_to(self.weight, (1, *cells))
        return xp.concat([weight, self.own, xp.broadcast_to(self.usual[3:, :, None], (4, *cells))])


class Patterns(NamedTuple):
    """The distinct things that a detector made of a category in a scene. The first is padding."""

    detector: Int[AnyArray, " pattern"]
    category: Int[AnyArray, " pattern"]
    frames: Float[AnyArray, " pattern"]
    hits: Float[AnyArray, " pattern"]
    level: Int[AnyArray, " pattern"]
    """Of the peak score; -1 if there is none."""
    count: Float[AnyArray, " pattern"]  # type: ignore[assignment]  # hides tuple.count


class Scenes(NamedTuple):
    patterns: Patterns
    pattern: Int[AnyArray, "block view category lane"]
    """A lane is a scene, and a view is one of the detectors that saw it."""
    weight: Float[AnyArray, "block lane"]
    """1 for a scene. The last lane has no views, so its sum is the normaliser of the prior over
    sets: its weight is minus the number of scenes."""
    exists: Bool[AnyArray, " category"]
    visibility: Float[Array, ""] | np.floating
    """What the lengths of scenes add to the prior mean of logit h."""


class Earlier(NamedTuple):
    """The log likelihood of earlier scenes, as shift · x - x · precision · x / 2."""

    trait_shift: Float[AnyArray, "trait detector category"]
    trait_precision: Float[AnyArray, "trait trait detector category"]
    shape_shift: Float[AnyArray, "detector level"]
    shape_precision: Float[AnyArray, "detector level"]
    size_shift: Float[AnyArray, " size"]
    size_precision: Float[AnyArray, " size"]


class Posterior(NamedTuple):
    steady: Float[Array, "block category lane"]
    sizes: Float[Array, " size"]
    """The prior probability of each size of set."""


def log_joint(
    parameters: Parameters,
    nudge: Float[Array, "trait pattern"],
    scenes: Scenes,
    earlier: Earlier,
    priors: Priors,
) -> tuple[Float[Array, ""], Posterior]:
    """`nudge` is zero. The gradient with respect to it is each pattern's share of the whole."""
    seen, traits = scenes.patterns, parameters.traits()
    own = Traits(*(traits[:, seen.detector, seen.category] + nudge))
    chance, steady = log_likelihoods(own, parameters.shape[seen.detector], seen, priors)
    log_ratio = jnp.where(seen.frames > 0, steady - chance + nudge[0], 0)
    weight = jnp.where(scenes.exists, parameters.weight, _IMPOSSIBLE)
    size = _LARGEST_FACTOR * jnp.tanh(parameters.size / _LARGEST_FACTOR)
    log_sets, posterior = _sum_over_sets(log_ratio, weight, size, scenes)
    log_likelihood = (seen.count * chance).sum() + log_sets
    return (
        log_likelihood + _log_earlier(parameters, earlier) + log_prior(parameters, scenes, priors)
    ), posterior


def log_likelihoods(
    own: Traits[Array], shape: Float[AnyArray, "pattern level"], seen: Patterns, priors: Priors
) -> Float[Array, "2 pattern"]:
    """Of each pattern, by chance and from a steady source."""
    f, not_f, h, not_h = jax.nn.sigmoid(
        jnp.stack([own.chance_rate, -own.chance_rate, own.hit_rate, -own.hit_rate])
    )
    chance, steady = priors.chance_concentration, jnp.exp(own.hit_concentration)
    alpha = jnp.stack([chance * f, steady * (f + not_f * h)])
    beta = jnp.stack([chance * not_f, steady * not_f * not_h])
    of_hits = log_beta_binomial(seen.hits[None], seen.frames[None], alpha, beta)

    tilt = jnp.stack([own.chance_tilt, own.steady_tilt])
    x = jnp.asarray(LEVELS, float)[None, None]
    shares = jax.nn.softmax(shape[None] - (x / priors.score_width) ** 2 / 2 + tilt[..., None] * x)
    levels, peak = jnp.arange(len(LEVELS))[None, None], jnp.maximum(seen.level, 0)[None, :, None]
    at, up_to = (
        jnp.where(each, shares, 0).sum(axis=-1) for each in (levels == peak, levels <= peak)
    )
    repeats = jnp.log(jnp.clip(seen.hits, 1, priors.peak_of))[None]
    draws = jnp.exp(jnp.stack([own.chance_independence, own.steady_independence]) * repeats)
    # The best of so many draws is at the peak: all are at most there, and not all are below.
    all_below = draws * jnp.log1p(-jnp.minimum(at / up_to, 1 - 1e-6))
    of_peak = draws * jnp.log(up_to) + jnp.log(-jnp.expm1(all_below))
    return of_hits + jnp.where(seen.level[None] >= 0, of_peak, 0)


def log_prior(parameters: Parameters, scenes: Scenes, priors: Priors) -> Array:
    mean, sd = jnp.asarray(usual_priors(priors), float).T[:, :, None]
    mean += scenes.visibility * (jnp.arange(len(mean)) == 1)[:, None]
    spread = jnp.asarray(spreads(priors), float)[:, None, None]
    weight = parameters.usual_weight - jnp.log(scenes.exists.sum(dtype=float))
    departure = parameters.own - parameters.usual[:3, :, None]
    # A detector that is shy of a category has fewer false alarms of it too.
    expected = jnp.array([priors.shyness, 0, 0])[:, None, None] * departure[1:2]
    standardised = (
        (parameters.usual - mean) / sd,
        (departure - expected) / spread,
        parameters.shape / priors.score_shape_spread,
        parameters.size / priors.size_spread,
    )
    unit = Normal(0, 1).log_density
    normal = sum(map(unit, standardised), priors.weight.log_density(parameters.usual_weight))
    # Student's t: a detector's categories are about equally common, or else very unequally.
    squares = ((parameters.weight - weight) / priors.weight_spread) ** 2 / priors.weight_tail
    return normal - (priors.weight_tail + 1) / 2 * jnp.log1p(squares).sum()


def visibility(frames: Int[np.ndarray, " scene"], priors: Priors) -> np.floating:
    """A thing in a brief scene has had little time to leave the view. In a very long one, such as
    an hour of sound, it may show for moments only."""
    long = frames / (frames + priors.long_scene)
    return np.mean(priors.brevity / np.maximum(frames, 1) - priors.transience * long)


def usual_priors(priors: Priors) -> list[Normal]:
    """For the rows of `Parameters.usual`."""
    means = [priors.chance_rate, priors.hit_rate, priors.steady_tilt]
    return [*means, priors.hit_concentration, priors.chance_tilt, *[priors.independence] * 2]


def spreads(priors: Priors) -> list[float]:
    """For the rows of `Parameters.own`."""
    return [priors.chance_rate_spread, priors.hit_rate_spread, priors.steady_tilt_spread]


def log_beta_binomial(hits: AnyArray, frames: AnyArray, alpha: Array, beta: Array) -> Array:
    terms = _log_multisets(
        jnp.stack([alpha, beta, alpha + beta]), jnp.stack([hits, frames - hits, frames])
    )
    return terms[0] + terms[1] - terms[2]


def _log_multisets(a: Array, k: Array) -> Array:
    """log Γ(a + k) / (Γ(a) k!) by Stirling's series, in a form that float32 can hold for a million
    frames. Both arguments are first raised by 2, where the series is good to 1e-5."""

    def remainder(x: Array) -> Array:
        return (1 / 12 - (1 / 360 - 1 / (1260 * x**2)) / x**2) / x

    x, y = a + 2, k + 2
    z = x + y
    stirling = (x - 0.5) * jnp.log1p(y / x) + (y - 0.5) * jnp.log1p(x / y)
    # Not from z, in which rounding has lost a small a.
    lowering = jnp.log((a + 1) / (a + k + 1) * (k + 1) / (z - 2)) - jnp.log1p(k / a)
    rest = jnp.log(z / (2 * jnp.pi)) / 2 - jnp.log(z - 1)
    return stirling + lowering + rest + remainder(z) - remainder(x) - remainder(y)


def _log_earlier(parameters: Parameters, earlier: Earlier) -> Array:
    traits, shape, size = parameters.traits(), parameters.shape, parameters.size
    pull = (earlier.trait_precision * traits[None]).sum(axis=1)
    return (
        (traits * (earlier.trait_shift - pull / 2)).sum()
        + (shape * (earlier.shape_shift - earlier.shape_precision * shape / 2)).sum()
        + (size * (earlier.size_shift - earlier.size_precision * size / 2)).sum()
    )


def _sum_over_sets(
    log_ratio: Array, weight: Array, size: Array, scenes: Scenes
) -> tuple[Array, Posterior]:
    """Σ over scenes of log Σ over sets. Its gradient is the marginals, which cost one more pass."""
    log_ratio_now, weight_now, size_now = lax.stop_gradient((log_ratio, weight, size))
    factors = jnp.append(size_now, size_now[-1])[:, None, None]

    def add_block(
        sums: tuple[Array, ...], block: tuple[AnyArray, AnyArray]
    ) -> tuple[tuple[Array, ...], tuple[Array, Array]]:
        pattern, lanes = block
        odds = weight_now[:, None] + log_ratio_now.at[pattern].get(mode="promise_in_bounds").sum(0)
        chain = worlds.posterior(worlds.Weights(odds[..., None], factors, worlds.Larger.ALIKE))
        steady, sizes = (x[..., 0] for x in worlds.marginals(chain))
        counted = steady * lanes[None]
        by_pattern = (
            jnp.zeros_like(log_ratio)
            .at[pattern]
            .add(jnp.broadcast_to(counted, pattern.shape), mode="promise_in_bounds")
        )
        total = (chain.log_total[:, 0] * lanes).sum()
        own = total, by_pattern, counted.sum(axis=1), (sizes * lanes[None]).sum(axis=1)
        return tuple(map(jnp.add, sums, own, strict=True)), (steady, sizes[:, -1])

    zeros = tuple(map(jnp.zeros_like, (size[0], log_ratio, weight, size)))
    (total, *slopes), (steady, sizes) = lax.scan(add_block, zeros, (scenes.pattern, scenes.weight))
    moves = log_ratio - log_ratio_now, weight - weight_now, size - size_now
    total += sum((slope * move).sum() for slope, move in zip(slopes, moves, strict=True))
    return total, Posterior(steady, sizes[-1])
