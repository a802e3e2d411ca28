"""`gibbs`: all scenes at once. Draws parameters given worlds, then worlds given parameters.

Unlike a filter it revises every scene, so no result depends on the order of a file. It reads blocks
whose scenes are lanes, and its chains are systems.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from metajax.metagen import parts, worlds
from metajax.metagen.parts import Parts
from metajax.numerics import random
from metajax.numerics.layout import add_up


class Schedule(NamedTuple):
    """Values and not shapes, so that another amount of work needs no compilation."""

    blocks: Int[Array, " sweep"]
    """How many blocks each sweep reads. Reading few at first makes a cheap start for the rest."""
    warm_up: Int[Array, ""]
    kept: Int[Array, ""]
    learning: Float[Array, ""]
    """1, or 0 to judge the scenes under the model's prior alone."""


class Moments(NamedTuple):
    """Of a quantity that has a Beta posterior given the worlds (Rubin's rules)."""

    mean: Array
    within: Array
    between: Array
    """The variance that comes of not knowing the worlds."""


class Averages(NamedTuple):
    """Over chains and the kept sweeps."""

    presence: Float[Array, "block category lane"]
    sizes: Float[Array, "block size lane"]
    statistics: Parts
    reports: dict[str, Moments]


def sample(
    seed: random.Seed, model: Any, blocks: Any, categories: int, schedule: Schedule
) -> Averages:
    """Both parts need a `report(belief)`, and the observation model a first `guess(block)`."""
    chains = seed.shape[-1]
    prior = model.prior(categories, (1, chains))
    nothing = jax.tree.map(jnp.zeros_like, prior)

    def block_at(index: Any) -> Any:
        return in_kernel(jax.tree.map(lambda x: x[index], blocks))

    def believe(statistics: Parts) -> Parts:
        return jax.tree.map(lambda x, y: x + schedule.learning * y, prior, statistics)

    def sweep(number: Array, carry: Any) -> Any:
        seed, statistics, judged, sums = carry
        seed, parameter_seed, world_seed = random.split(seed, 3)
        parameters = parts.draw(parameter_seed, believe(statistics))
        world_prior = model.world.weights(parameters.world, categories)
        keep = number >= schedule.warm_up

        def redraw(index: Array, carry: Any) -> Any:
            seed, statistics, judged = carry
            seed, draw_seed = random.split(seed)
            block = block_at(index)
            evidence = model.observation.log_likelihood(parameters.observation, block)
            weights, _ = parts.join(world_prior, *evidence)
            assert isinstance(weights, worlds.Weights)
            chain = worlds.posterior(weights)
            world = worlds.draw(chain, random.uniform(draw_seed, weights.log_ratio.shape[:-1]))
            world = lax.cond(
                number == 0,
                lambda: jnp.broadcast_to(model.observation.guess(block), world.shape),
                lambda: world.astype(float),
            )
            statistics = add_scenes(statistics, model.statistics(block, world))
            found = lax.cond(
                keep,
                lambda: tuple(add_up(x, axis=-1) / chains for x in worlds.marginals(chain)),
                lambda: tuple(jnp.zeros_like(x[0]) for x in judged),
            )
            return seed, statistics, jax.tree.map(lambda x, y: x.at[index].add(y), judged, found)

        start = world_seed, nothing, judged
        _, statistics, judged = lax.fori_loop(0, schedule.blocks[number], redraw, start)
        count = jnp.maximum(number - schedule.warm_up + 1, 1).astype(float)
        sums = lax.cond(
            keep,
            lambda: _average(sums, statistics, report(model, believe(statistics)), count),
            lambda: sums,
        )
        return seed, statistics, judged, sums

    lanes = jax.eval_shape(model.observation.observed, block_at(0)).shape[0]
    count = len(jax.tree.leaves(blocks)[0])
    sizes = model.world.sizes(categories)
    judged = jnp.zeros((count, categories, lanes)), jnp.zeros((count, sizes, lanes))
    shapes = jax.eval_shape(lambda: report(model, prior))
    reports = {name: Moments(*[jnp.zeros(x.mean.shape)] * 3) for name, x in shapes.items()}
    start = seed, nothing, judged, (nothing, reports)
    _, _, judged, (statistics, reports) = lax.fori_loop(
        0, schedule.warm_up + schedule.kept, sweep, start
    )

    def over_chains(x: Array) -> Array:
        return x.mean(axis=(-2, -1))

    merged = {
        name: Moments(
            over_chains(x.mean),
            over_chains(x.within),
            over_chains(x.between) + x.mean.var(axis=(-2, -1)),
        )
        for name, x in reports.items()
    }
    presence, sizes = (x / schedule.kept.astype(float) for x in judged)
    return Averages(presence, sizes, jax.tree.map(over_chains, statistics), merged)


def in_kernel(block: Any) -> Any:
    """With the lane and system axes, of 1, that the parts expect."""
    return jax.tree.map(lambda x: x[..., None, None], block)


def add_scenes(total: Parts, statistics: Parts) -> Parts:
    return jax.tree.map(lambda x, y: x + y.sum(axis=-2, keepdims=True), total, statistics)


def report(model: Any, belief: Parts) -> dict[str, Moments]:
    """What a belief says of the quantities that users read."""
    betas = model.world.report(belief.world) | model.observation.report(belief.observation)
    return {
        name: Moments(x.mean(), x.variance(), jnp.zeros_like(x.alpha)) for name, x in betas.items()
    }


def _average(sums: Any, statistics: Parts, reports: dict[str, Moments], count: Array) -> Any:
    """Running means, and Welford's variance, which keep their digits in float32."""

    def towards(old: Array, new: Array) -> Array:
        return old + (new - old) / count

    def update(old: Moments, new: Moments) -> Moments:
        mean = towards(old.mean, new.mean)
        spread = (new.mean - old.mean) * (new.mean - mean)
        return Moments(mean, towards(old.within, new.within), towards(old.between, spread))

    return (
        jax.tree.map(towards, sums[0], statistics),
        {name: update(sums[1][name], x) for name, x in reports.items()},
    )
