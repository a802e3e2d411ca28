"""The filter loop: rejuvenate, resample, extend."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from metajax.numerics import random
from metajax.numerics.layout import keep_where, scan, settle
from metajax.smc.resampling import take
from metajax.smc.weights import effective_sample_size, normalise


class Filter(NamedTuple):
    """What a model gives the loop. Particles are pytrees of `[..., particle, system]` arrays."""

    extend: Callable[[random.Seed, Any, Any], tuple[Any, Array, Any]]
    """(seed, particles, observation) -> (particles, log weight increments, proposal)."""
    resample: Callable[[random.Seed, Array], Array]
    rejuvenate: Callable[[random.Seed, Any], Any] | None = None
    """(seed, particles) -> particles, leaving the posterior invariant."""


class State(NamedTuple):
    """What the filter carries from one observation to the next."""

    seed: random.Seed
    particles: Any
    log_weights: Float[Array, "particle system"]
    ancestors: Int[Array, "particle system"]
    """An equally weighted sample of the particles, which the next step adopts if it resamples."""
    log_evidence: Float[Array, " system"]


class Info(NamedTuple):
    """What a step reports."""

    proposal: Any
    """Whatever `Filter.extend` returned beside the particles and their weights."""
    log_predictive: Float[Array, " system"]
    """What the observation added to the log evidence."""
    resampled: Bool[Array, " system"]


def init(seed: random.Seed, particles: Any, count: int) -> State:
    """Start from `count` equally weighted draws of the prior."""
    shape = (count, seed.shape[-1])
    return State(
        seed=seed,
        particles=particles,
        log_weights=jnp.full(shape, -math.log(count), float),
        ancestors=jnp.broadcast_to(jnp.arange(count, dtype=jnp.int32)[:, None], shape),
        log_evidence=jnp.zeros(shape[1:], float),
    )


def step(
    model: Filter, state: State, observation: Any, active: Bool[Array, " system"]
) -> tuple[State, Info]:
    """Take in one observation, resampling first if the ESS is under half the particles.

    A system that is not `active` keeps its state, if `extend` leaves its particles alone.
    """
    seed, move_seed, extend_seed, resample_seed = random.branch(state.seed, 4)
    count, particles = len(state.log_weights), state.particles
    if model.rejuvenate is not None:
        particles = keep_where(active, model.rejuvenate(move_seed, particles), particles)

    resampled = active & (effective_sample_size(state.log_weights) < count / 2)
    unchanged = jnp.arange(count, dtype=jnp.int32)[:, None]
    particles = take(particles, jnp.where(resampled[None], state.ancestors, unchanged))
    log_weights = jnp.where(resampled[None], -math.log(count), state.log_weights)

    particles, increments, proposal = model.extend(extend_seed, particles, observation)
    log_weights, log_predictive = settle(normalise(settle(log_weights + increments)))
    log_predictive = jnp.where(active, log_predictive, 0)
    ancestors = model.resample(resample_seed, log_weights)
    moved = State(seed, particles, log_weights, ancestors, state.log_evidence + log_predictive)
    state = keep_where(active, moved, state._replace(particles=particles))
    return state, Info(proposal, log_predictive, resampled)


def run(
    model: Filter,
    state: State,
    observations: Any,
    active: Bool[Array, "time system"],
    summarise: Callable[[State, Info], Any],
) -> tuple[State, Any]:
    """`step` over the first axis of `observations`, keeping only what `summarise` returns."""

    def summarised(state: State, item: Any) -> tuple[State, Any]:
        state, info = step(model, state, *item)
        return state, summarise(state, info)

    return scan(summarised, state, (observations, active))
