"""The likelihood of responses and ratings together, with one M-ratio over levels of difficulty.

Each level is a table of Maniscalco and Lau's model, with meta-d' = M times its d'. Its criteria are
its own too: people who see that a trial is easy are surer, and shared criteria would put that down
to M. Only where levels lack a stimulus, as in detection, do they share c and the criteria, which is
the model ITGcm of Rausch, Hellmann and Zehetleitner (2023).

d' is fitted with the rest. Taking a noisy d' as known would shrink M.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array, Bool, Float

from metajax import sdt
from metajax.metad.likelihood import distances, log_probabilities
from metajax.metad.mle import LARGEST_META_D
from metajax.numerics.layout import keep_where

_MOST_STEPS, _CLOSE_ENOUGH = 200, 1e-5
_DAMPING = 1e-4
"""Holds what the data leave free, such as the d' of a level that a subject never saw."""
_MOST_ONE_SIDED = 0.25


class Observed(NamedTuple):
    """Padded counts. A stimulus's levels share the padding of one table."""

    answers: Float[Array, "level 2 2"]
    ratings: Float[Array, "level 2 2 rating"]
    padding: Float[Array, ""]
    sd_ratio: Float[Array, ""]

    @classmethod
    def of(
        cls, counts: Array, padding: Array, sd_ratio: Array, fitted: Bool[Array, "2"]
    ) -> "Observed":
        """With the ratings of the responses that are `fitted`."""
        padded = counts + padding * shares_of_trials(counts)[:, :, None, None]
        rated = padded * fitted[None, None, :, None]
        return cls(padded.sum(axis=3), rated, padding / len(counts), sd_ratio)


class Point(NamedTuple):
    parameters: Float[Array, "level parameter"]
    """M, c, the logarithms of the gaps between criteria, and d'. The first few are shared."""
    height: Array
    step: Array
    promised: Array
    """Twice the gain that the step expects."""
    variance: Array
    """Of M."""
    log_ratings: Float[Array, "level 2 2 rating"]

    def probabilities(self, observed: Observed) -> Float[Array, "2 2 rating"]:
        """P(rating | stimulus, response), over the trials of all levels."""
        pooled = (observed.answers[..., None] * jnp.exp(self.log_ratings)).sum(axis=0)
        return pooled / pooled.sum(axis=2, keepdims=True)


def share_criteria(by_level: np.ndarray) -> bool:
    """Whether many trials are at levels with just one stimulus, which say nothing by themselves."""
    trials = by_level.sum(axis=(3, 4))
    one_sided = trials[(trials == 0).any(axis=2)].sum()
    return bool(by_level.shape[1] > 1 and one_sided > _MOST_ONE_SIDED * trials.sum())


def shares_of_trials(counts: Float[Array, "level 2 2 rating"]) -> Float[Array, "level 2"]:
    trials = counts.sum(axis=(2, 3))
    return trials / jnp.maximum(trials.sum(axis=0, keepdims=True), 1)


def rates_of(counts: Array, padding: Array) -> tuple[Float[Array, "level 2"], Array]:
    """How often each level's stimuli were called S2, and of how many trials, with padding."""
    responses = counts.sum(axis=3) + padding * counts.shape[3]
    return responses[..., 1] / responses.sum(axis=2), responses.sum(axis=2)


def first_guess(counts: Array, padding: Array, sd_ratio: Array, shared_criteria: bool) -> Array:
    """Criteria start where an exponential tail would put them, given how ratings were used."""
    z = ndtri(rates_of(counts, padding)[0]) / jnp.array([[1, sd_ratio]])
    criterion, trials = -(shares_of_trials(counts) * z).sum() / 2, counts.sum(axis=(2, 3))
    away = (z + criterion) * jnp.array([[-2, 2]]) * trials
    d_prime = away.sum(axis=1, keepdims=True) / jnp.maximum(trials.sum(axis=1, keepdims=True), 1)
    used = counts.sum(axis=(0, 1))[None] if shared_criteria else counts.sum(axis=1)
    beyond = jnp.log(lax.cumsum(used + 0.3, axis=2, reverse=True))
    gaps = jnp.log(-0.8 * jnp.diff(beyond, axis=2)).reshape(len(used), -1)
    one = jnp.ones_like(d_prime)
    return jnp.hstack([0.8 * one, criterion * one, gaps * one, d_prime])


def maximise(observed: Observed, start: Array, shared_criteria: bool, *, hold: bool) -> Point:
    """Fisher scoring, which shortens any step that does not gain. It may `hold` M at its start."""
    dtype, size = start.dtype, start.shape[1]
    free = (np.arange(size) >= hold).astype(dtype)

    def evaluate(parameters: Array) -> Point:
        each = jax.vmap(_score, (0, 0, 0, None, None))(parameters, *observed)
        height, gradient, information = each[0].sum(), each[1] * free[None], each[2]
        information *= np.outer(free, free)[None]
        step, variance = _solve(information, gradient, size - 1 if shared_criteria else 1)
        return Point(parameters, height, step, (gradient * step).sum(), variance, each[3])

    def moving(carry: tuple[Point, Array, Array]) -> Array:
        point, length, done = carry
        steep = point.promised > _CLOSE_ENOUGH + jnp.finfo(dtype).eps * (1 - point.height)
        inside = hold | (jnp.abs(point.parameters[0, 0] * start[:, -1].mean()) < LARGEST_META_D)
        return steep & inside & (length > 1e-4) & (done < _MOST_STEPS)

    def climb(carry: tuple[Point, Array, Array]) -> tuple[Point, Array, Array]:
        point, length, done = carry
        stride = length / jnp.maximum(jnp.abs(point.step).max(), 1)
        trial = evaluate(point.parameters + stride * point.step)
        # The first round only evaluates the start, which spares compiling that twice.
        gained = (trial.height > point.height) | (done == 0)
        length = jnp.where(gained, jnp.minimum(2 * length, 1), length / 3)
        return keep_where(gained, trial, point), length, done + 1

    one = jnp.ones((), dtype)
    unknown = Point(start, 0 * one, 0 * start, one, one, 0 * observed.ratings)
    return lax.while_loop(moving, climb, (unknown, one, jnp.int32(0)))[0]


def _score(
    parameters: Array, answers: Array, rated: Array, padding: Array, sd_ratio: Array
) -> tuple[Array, Array, Array, Array]:
    """One level's log-likelihood, its gradient and information, and its log P(rating)."""

    def log_shares(parameters: Array) -> tuple[Array, tuple[Array, Array]]:
        m_ratio, criterion, offsets, d_prime = unpack(parameters)
        scale = jnp.array([1, m_ratio])
        z = distances(scale * d_prime, scale * criterion, offsets[..., None], sd_ratio)
        parts = sdt.log_tail(z[:, :, 0, 0]), log_probabilities(sdt.log_tail(z[..., 1]))
        return jnp.concatenate([x.ravel() for x in parts]), parts

    slopes, (log_answers, log_ratings) = jax.jacfwd(log_shares, has_aux=True)(parameters)
    seen = jnp.concatenate([answers.ravel(), rated.ravel()])
    expected = (
        (answers.sum(axis=1, keepdims=True) * jnp.exp(log_answers)).ravel(),
        (rated.sum(axis=2, keepdims=True) * jnp.exp(log_ratings)).ravel(),
    )
    # Padding is seen where the model expects nothing, and still bends the likelihood there.
    weight = jnp.maximum(jnp.concatenate(expected), jnp.minimum(seen, padding))
    return (
        (answers * log_answers).sum() + (rated * log_ratings).sum(),
        jnp.matmul(seen, slopes, precision="highest"),
        jnp.matmul(slopes.T * weight[None], slopes, precision="highest"),
        log_ratings,
    )


def _solve(information: Array, gradient: Array, shared: int) -> tuple[Array, Array]:
    """Each level's step and the variance of M, by eliminating the levels' own parameters."""
    information += _DAMPING * jnp.eye(gradient.shape[1])[None]
    system = jnp.concatenate([information[:, :, :shared], gradient[:, :, None]], axis=2)
    own = jnp.linalg.solve(information[:, shared:, shared:], system[:, shared:])
    through_own = jnp.matmul(information[:, :shared, shared:], own, precision="highest")
    reduced = (system[:, :shared] - through_own).sum(axis=0)
    inverse = jnp.linalg.inv(reduced[:, :-1])
    common = (inverse * reduced[None, :, -1]).sum(axis=1)
    rest = own[..., -1] - (own[..., :-1] * common[None, None]).sum(axis=2)
    return jnp.hstack([jnp.tile(common, (len(rest), 1)), rest]), inverse[0, 0]


def unpack(parameters: Array) -> tuple[Array, Array, Array, Array]:
    offsets = jnp.exp(parameters[2:-1]).reshape(2, -1).cumsum(axis=1)
    return parameters[0], parameters[1], offsets, parameters[-1]
