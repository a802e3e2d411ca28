"""Inference over blocks of real scenes, as pure functions."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from metajax.metagen import worlds
from metajax.metagen.engines import ENGINES, gibbs
from metajax.metagen.parts import Model, Parts
from metajax.metagen.real.prevalence import SIZES, open_ended
from metajax.metagen.real.sightings import Sightings
from metajax.numerics import random


class Inferred(NamedTuple):
    presence: Float[Array, "block category lane"]
    world: Bool[Array, "block category lane"]
    statistics: Parts
    """What the scenes add to the model's belief, in expectation."""
    reports: dict[str, gibbs.Moments]


@functools.partial(jax.jit, static_argnames="chains")
def sample(
    key: PRNGKeyArray, model: Model, blocks: Sightings, schedule: gibbs.Schedule, chains: int
) -> Inferred:
    seed = jax.random.bits(key, (2, chains), jnp.uint32)
    found = gibbs.sample(seed, model, blocks, _categories(model), schedule)
    world = lax.map(lambda block: _likeliest(*block), (found.presence, found.sizes))
    return Inferred(found.presence, world, found.statistics, found.reports)


@jax.jit
def run_filter(key: PRNGKeyArray, model: Model, scenes: Sightings, blocks: Sightings) -> Inferred:
    """Learn from blocks of one scene, in order; then judge `blocks` at the final parameters."""
    engine, seed = ENGINES["smc"], random.seed_from(key)[:, None]
    scenes = jax.tree.map(lambda x: x[..., None], scenes)
    parameters, _ = engine.run(seed, model, scenes, _categories(model), engine.particles)

    def judge(block: Sightings) -> Any:
        weights, _ = model.weigh(parameters, gibbs.in_kernel(block))
        return weights.posterior().presence()[..., 0], weights.most_probable()[..., 0]

    return count(model, blocks, *lax.map(judge, blocks))


@jax.jit
def count(model: Model, blocks: Sightings, presence: Array, world: Array) -> Inferred:
    """The statistics and rates that go with a judgement of every scene."""
    prior = model.prior(_categories(model), (1, 1))

    def add(total: Parts, block: Any) -> tuple[Parts, None]:
        added = model.statistics(gibbs.in_kernel(block[0]), block[1][..., None])
        return gibbs.add_scenes(total, added), None

    statistics, _ = lax.scan(add, jax.tree.map(jnp.zeros_like, prior), (blocks, presence))
    reports = gibbs.report(model, jax.tree.map(jnp.add, prior, statistics))
    return Inferred(presence, world, *jax.tree.map(lambda x: x[..., 0, 0], (statistics, reports)))


def _likeliest(presence: Float[Array, "category lane"], sizes: Float[Array, "size lane"]) -> Array:
    """The most probable set, were categories independent but for the distribution of its size."""
    if len(sizes) < SIZES:
        return jnp.arange(len(presence))[:, None] == presence.argmax(axis=0, keepdims=True)
    log_odds = jax.scipy.special.logit(jnp.clip(presence, 1e-9, 1 - 1e-6))[..., None]
    sizes = sizes[..., None]
    _, independent = worlds.marginals(worlds.posterior(open_ended(log_odds, 0 * sizes)))
    factor = jnp.log((sizes + 1e-6) / (independent + 1e-6))
    return worlds.most_probable(open_ended(log_odds, factor))[..., 0]


def _categories(model: Any) -> int:
    return len(model.world.learned.present)
