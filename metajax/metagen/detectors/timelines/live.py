"""The timeline's model as a filter: a frame's scores in, each category's probability out.

    state = live.init(80)
    state, probability = live.step(state, scores)

It is the forward half of `chain.py`. After each block of frames it smooths that block, adds the
expected counts to those that it keeps, and moves the parameters towards their mode: incremental EM
(Neal and Hinton 1998). Layer 2 is a table, made once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from metajax.checks import check_count
from metajax.metagen.detectors import reality
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import Belief
from metajax.metagen.detectors.timelines import chain
from metajax.metagen.detectors.timelines.chain import Detectors, Frames, Parameters, Tables
from metajax.metagen.detectors.timelines.persistence import Chains
from metajax.metagen.detectors.timelines.prior import FEATURES, Prior, Sources, appraise

_BLOCK, _MOVES = 64, 3
# Shared and own parameters move at once, so each takes a part of its Newton step.
_DAMPING, _LONGEST_MOVE = 0.3, 0.5
_STEADY, _LEVEL = np.linspace(-14, 14, 29), np.linspace(-3, 7, 21)


class Taught(NamedTuple):
    """What `timeline` learned from its recordings and answers."""

    categories: list[str]
    detectors: Detectors
    chains: Chains
    prior: Prior
    belief: Belief
    priors: Priors


class State(NamedTuple):
    """Its size does not depend on the frames seen."""

    frames: Int[Array, ""]
    """Since the block began."""
    expected: Float[Array, "state category"]
    """Of the next frame's states."""
    block: Int[Array, "detector frame category"]
    block_start: Float[Array, "state category"]
    parameters: Parameters[Array]
    tables: Tables
    counts: Tables
    detectors: Detectors
    real: Float[Array, "category steady level"]
    priors: Priors


def init(
    categories: int | Sequence[str] | Taught, *, scored: bool = True, priors: Priors | None = None
) -> State:
    """Before the first frame.

    Args:
        categories: their number or names; or a timeline's `taught`, to start from what that
            learned and was told. Scores are then in the order of its `categories`.
        scored: False for a detector without scores, whose detections are any score from a half.
        priors: the model's hand-set numbers; by default those of `taught`, or `Priors()`.
    """
    if isinstance(categories, Taught):
        names, detectors, chains, prior, belief, earlier = categories
        count, priors = len(names), priors or earlier
        shapes = chain.shapes(len(detectors.scored), count)
        parameters = Parameters(
            *(x[tuple(map(slice, y))] for x, y in zip(chains.parameters, shapes, strict=True))
        )
        counts = jax.tree.map(lambda x: x[..., :count], chains.counts)
    else:
        count = len(categories) if isinstance(categories, Sequence) else categories
        count, priors = check_count("categories", count), priors or Priors()
        detectors = Detectors(np.array([scored]), np.zeros(1, np.int32))
        parameters, counts = chain.prior_mean(chain.shapes(1, count), priors), None
        nothing = Sources(*np.zeros((4, 0), np.int32), *np.zeros((2, 0), bool))
        prior = appraise(nothing, np.zeros(count, bool), 1, scored, priors)
        belief = reality.believe(reality.no_lessons(FEATURES, count), priors)
    strand, steady, level = (
        x.ravel() for x in np.meshgrid(range(count), _STEADY, _LEVEL, indexing="ij")
    )
    level, every = detectors.shown(level), np.ones(len(strand), bool)
    sources = Sources(
        strand, steady, level, every * priors.peak_of, every & detectors.scored.any(), every
    )
    real = reality.probability(prior.cases(sources, priors), belief)
    return _start(parameters, counts, detectors, real.reshape(count, len(_STEADY), -1), priors)


@jax.jit
def _start(
    parameters: Parameters[Array],
    counts: Tables | None,
    detectors: Detectors,
    real: Array,
    priors: Priors,
) -> State:
    tables = chain.tables(parameters, detectors, priors)
    block = jnp.zeros((len(detectors.scored), _BLOCK, len(real)), jnp.int8)
    counts = jax.tree.map(jnp.zeros_like, tables) if counts is None else counts
    counts = jax.tree.map(lambda x: x.astype(float), counts)
    start = tables.start
    return State(
        jnp.int32(0), start, block, start, parameters, tables, counts, detectors, real, priors
    )


@jax.jit
def step(
    state: State, scores: Float[ArrayLike, "*detector category"]
) -> tuple[State, Float[Array, " category"]]:
    """One more frame, and the probability that each category is really in it.

    Args:
        scores: each category's best score in this frame, 0 if it was not detected, and NaN if the
            frame was not analysed. Several detectors have a row each.
    """
    detectors, _, count = state.block.shape
    best = jnp.atleast_2d(jnp.asarray(scores, float))
    if best.shape != (detectors, count):
        each = f" from each of {detectors} detectors" * (detectors > 1)
        raise ValueError(
            f"expected {count} scores{each}, found an array of shape {np.shape(scores)}"
        )
    unscored = jnp.where(best >= 0.5, jnp.nan, 0)
    symbol = chain.symbols(jnp.where(state.detectors.scored[:, None], best, unscored), state.priors)
    symbol = jnp.where(jnp.isnan(best), jnp.int8(chain.UNSEEN), symbol)
    belief, _ = chain.observe(
        state.expected, chain.likelihoods(state.tables.emit, symbol[:, None])[0]
    )
    state = state._replace(
        frames=state.frames + 1,
        expected=chain.predict(state.tables.move, belief),
        block=state.block.at[:, state.frames].set(symbol),
    )
    places = (
        (x - grid[0]) / (grid[1] - grid[0])
        for x, grid in zip(chain.steady_and_level(belief), (_STEADY, _LEVEL), strict=True)
    )
    probability = jax.vmap(_between)(state.real, *places)
    return lax.cond(state.frames == _BLOCK, _learn, lambda x: x, state), probability


def _between(table: Float[Array, "row column"], row: Array, column: Array) -> Array:
    return jax.scipy.ndimage.map_coordinates(table, [row, column], order=1, mode="nearest")


def _learn(state: State) -> State:
    fresh = jnp.zeros(state.block.shape[1:], bool).at[0].set(True)
    own = chain.smooth(
        state.tables._replace(start=state.block_start), Frames(state.block, fresh)
    ).counts
    # A block's start is no fresh one. Old counts fade, so that the filter follows a changing scene.
    fading = 1 - _BLOCK / max(state.priors.live_memory, _BLOCK)
    counts = jax.tree.map(
        lambda x, y: fading * x + y, state.counts, own._replace(start=0 * own.start)
    )

    def move(_: Array, theta: Parameters[Array]) -> Parameters[Array]:
        _, gradient, curvature = chain.slope(theta, counts, state.detectors, state.priors)
        steps = jax.tree.map(
            lambda x, y: (_DAMPING * x / y).clip(-_LONGEST_MOVE, _LONGEST_MOVE), gradient, curvature
        )
        return jax.tree.map(jnp.add, theta, steps)

    parameters = lax.fori_loop(0, _MOVES, move, state.parameters)
    return state._replace(
        frames=jnp.int32(0),
        block_start=state.expected,
        parameters=parameters,
        tables=chain.tables(parameters, state.detectors, state.priors),
        counts=counts,
    )
