"""Layer 1 for timelines: a hidden Markov chain over frames, in place of the scene.

A state is "nothing there", or a steady source whose scores lie around one of 11 logits μ.

    a source arrives   with probability sigmoid(arrival), at a level drawn from `shares`
    and leaves         with probability sigmoid(departure + departure tilt · μ)
    or else it stays at its level, drifts to the next, or jumps to one drawn from `shares`
    by chance          a frame has a detection with probability f = sigmoid(chance rate),
                       and P(score has level x) ∝ exp(shape[x] + tilt · x - x² / 2 width²)
    from a source      with probability h = sigmoid(hit rate + hit tilt · μ), and x - μ is
                       Student's t; where the source is missed, chance has its turn

Detectors are independent given the state. The states are summed out by the forward algorithm, whose
gradient is the backward one (Eisner 2016).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from metajax.metagen.detectors.priors import Normal, Priors
from metajax.metagen.detectors.scores import LEVELS

SOURCES = np.array([-2.5, -1.5, -0.75, -0.25, 0.25, 0.75, 1.4, 2.25, 3.4, 4.8, 6.5])
"""Where scores are most in doubt, they are those of `LEVELS`."""
STATES = 1 + len(SOURCES)
UNSEEN, SILENT, UNSCORED, SCORED = range(4)
"""What a detector made of a frame. A detection with a score is `SCORED` plus its level."""
SYMBOLS = SCORED + len(LEVELS)
_NARROWEST = np.gradient(SOURCES) / 2  # so that no score falls between two sources
_RAREST = 1e-12


class Parameters[T](NamedTuple):
    """Logits, except for tilts and the logarithm of the noise. `own_` is a category's departure."""

    arrival: T
    own_arrival: T
    departure: T
    own_departure: T
    departure_tilt: T
    drift: T
    jump: T
    shares: T
    own_shares: T
    chance_rate: T
    own_chance_rate: T
    chance_tilt: T
    chance_shape: T
    hit_rate: T
    own_hit_rate: T
    hit_tilt: T
    noise: T


class Tables(NamedTuple):
    """Probabilities, their logarithms, or how often each entry is expected to have been used."""

    start: Float[Array, "state chain"]
    move: Float[Array, "state state chain"]
    emit: Float[Array, "detector symbol state chain"]


class Frames(NamedTuple):
    """Chains side by side, so that vector lanes run over them."""

    symbol: Int[Array, "detector frame chain"]
    fresh: Bool[Array, "frame chain"]
    """Nothing carries over from the frame before. The first frame is fresh."""


class Detectors(NamedTuple):
    scored: Bool[np.ndarray, " detector"]
    lowest: Int[np.ndarray, " detector"]
    """The lowest level that each reports."""

    def shown(self, level: Float[np.ndarray, " case"]) -> Float[np.ndarray, " case"]:
        """A source under the detectors' own cut-off scores at that cut-off when it is seen."""
        return np.maximum(level, float(LEVELS[self.lowest.min()]))


def shapes(detectors: int, categories: int) -> Parameters[tuple[int, ...]]:
    one, own, each, cell = (1,), (categories,), (detectors, 1), (detectors, categories)
    shares = (len(SOURCES), 1), (len(SOURCES), categories)
    of_chance = each, cell, each, (detectors, len(LEVELS))
    return Parameters(
        one, own, one, own, one, one, one, *shares, *of_chance, each, cell, each, each
    )


def normals(priors: Priors) -> Parameters[Normal]:
    """The prior of each parameter."""
    return Parameters(
        arrival=priors.arrival,
        own_arrival=Normal(0, priors.arrival_spread),
        departure=priors.departure,
        own_departure=Normal(0, priors.departure_spread),
        departure_tilt=priors.departure_tilt,
        drift=priors.drift,
        jump=priors.jump,
        shares=Normal(0, priors.score_shape_spread),
        own_shares=Normal(0, priors.score_shape_spread),
        chance_rate=priors.chance_rate,
        own_chance_rate=Normal(0, priors.chance_rate_spread),
        chance_tilt=priors.chance_tilt,
        chance_shape=Normal(0, priors.score_shape_spread),
        hit_rate=priors.frame_hit_rate,
        own_hit_rate=Normal(0, priors.frame_hit_rate_spread),
        hit_tilt=priors.hit_tilt,
        noise=priors.score_noise,
    )


def tables(theta: Parameters[Array], detectors: Detectors, priors: Priors) -> Tables:
    """The probabilities of each category's chain."""
    mu = jnp.asarray(SOURCES, float)[:, None]
    arrival = (theta.arrival + theta.own_arrival)[None]
    departure = (theta.departure + theta.own_departure)[None]
    departure += theta.departure_tilt[None] * mu * detectors.scored.any()
    shares = jax.nn.softmax(theta.shares + theta.own_shares, axis=0)
    arrives, leaves = jax.nn.sigmoid(arrival) * shares, jax.nn.sigmoid(departure)
    stay, drift, jump = jax.nn.softmax(jnp.concatenate([jnp.zeros(1), theta.drift, theta.jump]))
    same = np.eye(len(SOURCES))
    beside = (np.eye(len(SOURCES), k=1) + np.eye(len(SOURCES), k=-1)) / 2
    beside += np.diag(1 - beside.sum(axis=1))
    level = (stay * same + drift * beside)[..., None] + jump * shares[None]
    from_nothing = jnp.concatenate([jax.nn.sigmoid(-arrival), arrives])
    from_a_source = [leaves[:, None], jax.nn.sigmoid(-departure)[:, None] * level]
    move = jnp.concatenate([from_nothing[None], jnp.concatenate(from_a_source, axis=1)])
    # As if sources had been coming and going for long, each at its first level.
    start = jnp.concatenate([jnp.ones_like(arrival), arrives / leaves])
    emit = jax.vmap(_emissions, (0, 0, 0, 0, 0, 0, None))(
        theta.chance_rate + theta.own_chance_rate,
        theta.chance_tilt * jnp.asarray(LEVELS, float)[None] + theta.chance_shape,
        theta.hit_rate + theta.own_hit_rate,
        theta.hit_tilt,
        theta.noise,
        detectors,
        priors,
    )
    found = Tables(start / start.sum(axis=0, keepdims=True), move, emit)
    return jax.tree.map(lambda x: x + _RAREST, found)


def _emissions(
    chance_rate: Float[Array, " category"],
    chance_shape: Float[Array, " level"],
    hit_rate: Float[Array, " category"],
    hit_tilt: Float[Array, " 1"],
    noise: Float[Array, " 1"],
    detector: Detectors,
    priors: Priors,
) -> Float[Array, "symbol state category"]:
    x, mu = jnp.asarray(LEVELS, float)[:, None], jnp.asarray(SOURCES, float)[None]
    reported = (jnp.arange(len(LEVELS)) >= detector.lowest)[:, None]
    by_chance = chance_shape[:, None] - (x / priors.score_width) ** 2 / 2
    squares = (
        (x - mu) / (jnp.asarray(_NARROWEST, float)[None] + jnp.exp(noise[0]))
    ) ** 2 / priors.score_tail
    steady = -(priors.score_tail + 1) / 2 * jnp.log1p(squares)
    scores = jax.nn.softmax(jnp.concatenate([by_chance, steady], axis=1), axis=0, where=reported)
    scores = jnp.concatenate([jnp.ones((1, STATES)), scores])[..., None]

    hit = hit_rate[None] + hit_tilt[0] * mu.T * detector.scored
    hit = jnp.pad(hit, ((1, 0), (0, 0)), constant_values=-50)
    missed, chance = jax.nn.sigmoid(-hit), jax.nn.sigmoid(chance_rate)[None]
    detected = jax.nn.sigmoid(hit)[None] * scores + (missed * chance)[None] * scores[:, :1]
    silent = missed * jax.nn.sigmoid(-chance_rate)[None]
    return jnp.concatenate([jnp.stack([jnp.ones_like(silent), silent]), detected])


def likelihoods(
    emit: Float[Array, "detector symbol state chain"], symbol: Int[Array, "detector frame chain"]
) -> Float[Array, "frame state chain"]:
    each = jnp.take_along_axis(emit, symbol[:, :, None].astype(int), 1, mode="promise_in_bounds")
    return each.prod(axis=0)


def predict(
    move: Float[Array, "state state chain"], belief: Float[Array, "state chain"]
) -> Float[Array, "state chain"]:
    return sum(
        (move[state] * belief[state, None] for state in range(1, STATES)), move[0] * belief[:1]
    )


def observe(
    expected: Float[Array, "state chain"], likelihood: Float[Array, "state chain"]
) -> tuple[Float[Array, "state chain"], Float[Array, " chain"]]:
    """Bayes' rule: the belief after a frame, and the probability of what it showed."""
    joint = expected * likelihood
    total = joint.sum(axis=0)
    return joint / total[None], total


class Smoothed(NamedTuple):
    log_likelihood: Float[Array, " chain"]
    posterior: Float[Array, "frame state chain"]
    counts: Tables


def smooth(model: Tables, frames: Frames) -> Smoothed:
    """The forward-backward algorithm."""
    likelihood, fresh = likelihoods(model.emit, frames.symbol), frames.fresh[:, None]

    def forward(belief: Array, frame: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        own, is_fresh = frame
        belief, total = observe(jnp.where(is_fresh, model.start, predict(model.move, belief)), own)
        return belief, (belief, total)

    def backward(
        carry: tuple[Array, Array], frame: tuple[Array, ...]
    ) -> tuple[tuple[Array, Array], Array]:
        (arriving, moves), (own, own_total, own_belief, is_fresh, is_last) = carry, frame
        later = jnp.where(is_last, 1, predict(back, arriving))
        moves += own_belief[:, None] * arriving[None]
        return (jnp.where(is_fresh, 0, own / own_total[None] * later), moves), own_belief * later

    filtered: tuple[Array, Array] = lax.scan(forward, model.start, (likelihood, fresh))[1]
    belief, total = filtered
    back, zeros = model.move.swapaxes(0, 1), (0 * model.start, 0 * model.move)
    each = likelihood, total, belief, fresh, jnp.roll(fresh, -1, axis=0)
    (_, moves), posterior = lax.scan(backward, zeros, each, reverse=True)
    detectors, _, chains = frames.symbol.shape
    emit = jnp.zeros((detectors, chains, SYMBOLS, STATES))
    place = jnp.arange(detectors)[:, None, None], jnp.arange(chains)[None, None], frames.symbol
    emit = emit.at[place].add(posterior.swapaxes(1, 2)[None], mode="promise_in_bounds")
    start = jnp.where(fresh, posterior, 0).sum(axis=0)
    counts = Tables(start, moves * model.move, jnp.moveaxis(emit, 1, 3))
    return Smoothed(jnp.log(total).sum(axis=0), posterior, counts)


def steady_and_level(
    belief: Float[Array, "... state chain"],
) -> tuple[Float[Array, "... chain"], Float[Array, "... chain"]]:
    """The log odds of a steady source, and the mean of its level if there is one."""
    sources = jnp.moveaxis(belief[..., 1:, :], -2, 0) + _RAREST**2
    steady = sum(sources[1:], sources[0])
    level = sum(float(mu) * x for mu, x in zip(SOURCES, sources, strict=True)) / steady
    return jnp.log(steady) - jnp.log(belief[..., 0, :] + _RAREST), level


def slope(
    theta: Parameters[Array], counts: Tables, detectors: Detectors, priors: Priors
) -> tuple[Array, Parameters[Array], Parameters[Array]]:
    """The log prior; the log joint's gradient, by Fisher's identity; and roughly its curvature."""

    def expected_log_joint(theta: Parameters[Array]) -> tuple[Array, tuple[Array, Tables]]:
        model = tables(theta, detectors, priors)
        each = map(Normal.log_density, normals(priors), theta, strict=True)
        log_prior = sum(each, jnp.zeros(()))
        used = ((n * jnp.log(p)).sum() for n, p in zip(counts, model, strict=True))
        return sum(used, log_prior), (log_prior, model)

    gradient, (log_prior, model) = jax.grad(expected_log_joint, has_aux=True)(theta)
    own = zip(_information(counts, model), normals(priors), strict=True)
    return log_prior, gradient, Parameters(*(x + prior.sd**-2 for x, prior in own))


def _information(counts: Tables, model: Tables) -> Parameters[Array]:
    """About what it would be if the states were known. It scales the steps of a search."""
    visits = counts.move.sum(axis=1)
    moves, seen = visits[:, None] * model.move, counts.emit[:, SILENT:].sum(axis=1)
    rate = model.emit[:, SILENT]
    binomial, squares = seen * rate * (1 - rate), (SOURCES**2).astype(np.float32)[:, None]
    starts = counts.start.sum(axis=0) * model.start[0] * (1 - model.start[0])
    arrivals, departures = moves[0, 1:].sum(axis=0) + starts, moves[1:, 0] + counts.start[1:] / 2
    apart = np.abs(np.subtract.outer(*[np.arange(len(SOURCES))] * 2))[..., None]
    jumps = (moves[1:, 1:] * (apart > 1)).sum(axis=0)
    drawn = counts.start[1:] + moves[0, 1:] + jumps
    scored = counts.emit[:, SCORED:].sum(axis=(1, 3))

    def of_each(x: Array) -> Array:
        return x.sum(axis=tuple(range(1, x.ndim)))[:, None]

    return Parameters(
        arrival=arrivals.sum()[None],
        own_arrival=arrivals,
        departure=departures.sum()[None],
        own_departure=departures.sum(axis=0),
        departure_tilt=(departures * squares).sum()[None],
        drift=(moves[1:, 1:] * (apart == 1)).sum()[None],
        jump=jumps.sum()[None],
        shares=of_each(drawn),
        own_shares=drawn,
        chance_rate=of_each(binomial[:, 0]),
        own_chance_rate=binomial[:, 0],
        chance_tilt=of_each(scored[:, :1]),
        chance_shape=counts.emit[:, SCORED:, 0].sum(axis=2),
        hit_rate=of_each(binomial[:, 1:]),
        own_hit_rate=binomial[:, 1:].sum(axis=1),
        hit_tilt=of_each(binomial[:, 1:] * squares[None]),
        noise=of_each(scored[:, 1:]),
    )


def prior_mean(like: Parameters[tuple[int, ...]], priors: Priors) -> Parameters[np.ndarray]:
    return Parameters(
        *(np.full(x, y.mean, float) for x, y in zip(like, normals(priors), strict=True))
    )


def symbols[T: (np.ndarray, Array)](score: T, priors: Priors) -> T:
    """A score of 0 is no detection, and NaN a detection without a score."""
    xp = score.__array_namespace__()
    edges = 1 / (1 + np.exp(-(LEVELS[1:] + LEVELS[:-1]) / 2))
    level = xp.searchsorted(xp.asarray(edges, dtype=score.dtype), score)
    own = xp.where(score < priors.score_floor, SILENT, SCORED + level)
    return xp.where(xp.isnan(score), UNSCORED, own).astype(np.int8)
