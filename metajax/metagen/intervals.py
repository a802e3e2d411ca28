"""Posterior intervals on the parameters, by Gibbs sampling.

A filter never revises the worlds that it drew early, so its own spread is too narrow. Chains that
redraw every world in each sweep have the posterior's full width. Each starts at the estimate of a
filter of its own, so that they disagree if the posterior has several modes.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool

from metajax.metagen import parts, scenes
from metajax.metagen.engines import ENGINES
from metajax.metagen.parts import Model, Parts
from metajax.numerics import random
from metajax.numerics.convergence import r_hat
from metajax.numerics.layout import keep_where

_CHAINS, _DRAWS, _WARM_UP = 16, 48, 8
_PARTICLES = 4
_MOST_THINNING = 64
_LARGEST_R_HAT = 1.05


def posterior_intervals(
    seed: random.Seed, model: Model, observations: Any, categories: int, level: float
) -> tuple[Parts, Bool[Array, " system"]]:
    """Equal-tailed bounds `[2, ..., system]`, and whether the chains mixed; NaN where they did not.

    Sampling starts over, with four times the sweeps between draws, until they have mixed.
    """
    systems = seed.shape[-1]
    sweep = jax.vmap(functools.partial(_sweep, model, observations, categories))
    tails = jnp.asarray([(1 - level) / 2, (1 + level) / 2], float)

    def sample(carry: Any) -> Any:
        chains, thinning, bounds, mixed = carry

        def draw(chains: Any, _: None) -> Any:
            chains = lax.fori_loop(0, thinning, lambda _, chains: sweep(*chains), chains)
            return chains, scenes.from_lane(chains[1])

        chains, draws = lax.scan(draw, chains, length=_WARM_UP + _DRAWS)
        draws = jax.tree.map(lambda x: x[_WARM_UP:], draws)
        r_hats = [r_hat(x.swapaxes(0, 1)).reshape(-1, systems) for x in jax.tree.leaves(draws)]
        # A rate that the prior pins to one value has no R-hat, and nothing to mix.
        newly_mixed = ~(jnp.concatenate(r_hats) >= _LARGEST_R_HAT).any(axis=0) & ~mixed
        found = jax.tree.map(lambda x: jnp.quantile(lax.collapse(x, 0, 2), tails, axis=0), draws)
        return chains, 4 * thinning, keep_where(newly_mixed, found, bounds), mixed | newly_mixed

    def unfinished(carry: Any) -> Array:
        _, thinning, _, mixed = carry
        return ~jnp.all(mixed) & (thinning <= _MOST_THINNING)

    def start(seed: random.Seed) -> Parts:
        return ENGINES["smc"].run(seed, model, observations, categories, _PARTICLES)[0]

    seed, start_seed = random.branch(seed)
    starts = jax.vmap(start)(random.branch(start_seed, _CHAINS))
    unknown = jax.tree.map(lambda x: jnp.full_like(x[:2], jnp.nan), scenes.from_lane(starts))
    chains = (random.branch(seed, _CHAINS), starts)
    carry = (chains, jnp.int32(1), unknown, jnp.zeros(systems, bool))
    _, _, bounds, mixed = lax.while_loop(unfinished, sample, carry)
    return bounds, mixed


def _sweep(
    model: Model, observations: Any, categories: int, seed: random.Seed, parameters: Parts
) -> tuple[random.Seed, Parts]:
    """Draw every world given the parameters, then the parameters given the worlds."""

    def redraw(scene: tuple[Any, random.Seed]) -> Any:
        observation, seed = scene
        world = model.weigh(parameters, observation)[0].posterior().draw(seed, ())
        return model.statistics(observation, world)

    seed, world_seed, parameter_seed = random.branch(seed, 3)
    # Seeds go by a scene's rank among the real ones, so that padding changes no draw.
    observed = scenes.observed(model, observations)
    seeds = random.branches_at(world_seed, jnp.cumsum(observed, axis=0, dtype=jnp.uint32))
    statistics = scenes.map_scenes(redraw, (observations, seeds), categories)
    belief = jax.tree.map(
        lambda prior, each: prior + scenes.as_lane(each.sum(axis=0)),
        model.prior(categories, (1, seed.shape[-1])),
        statistics,
    )
    return seed, parts.draw(parameter_seed, belief)
