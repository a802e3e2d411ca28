"""`smc`: the particle filter with everything that can be summed out exactly summed out.

A particle is a belief: the exact posterior of the parameters given the worlds that it has drawn. It
is weighted by the next scene's evidence, over all worlds and all parameters, and then draws that
scene's world from its exact posterior. It holds no rates, so none can lag and need rejuvenation.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from metajax import smc
from metajax.metagen import scenes
from metajax.metagen.engines.engine import Engine, Report
from metajax.metagen.parts import Model, Parts, mean
from metajax.numerics import random
from metajax.numerics.layout import settle


def _start(seed: random.Seed, model: Model, categories: int, particles: int) -> smc.State:
    return smc.init(seed, model.prior(categories, (particles, seed.shape[-1])), particles)


def _extend(
    model: Model, seed: random.Seed, belief: Parts, observation: Any
) -> tuple[Parts, Array, Any]:
    weights, offset = model.weigh_under_belief(belief, observation)
    posterior = weights.posterior()
    world = posterior.draw(seed, weights.log_ratio.shape[1:-1])
    belief = model.right_way_up(model.learn(belief, observation, world), len(world))
    return belief, offset + posterior.log_total, (weights, posterior)


def _advance(model: Model, state: smc.State, observation: Any) -> tuple[smc.State, Report]:
    loop = smc.Filter(functools.partial(_extend, model), smc.systematic)
    state, info = smc.step(loop, state, observation, model.observation.observed(observation)[0])
    weights, posterior = info.proposal

    average = functools.partial(smc.average, shares=settle(jnp.exp(state.log_weights)))
    # A mixture has no closed-form mode; this is the mode of its weighted geometric mean.
    world = settle(average(weights)).most_probable()
    judgement = scenes.Judgement(
        presence=jnp.minimum(average(posterior.presence()), 1),
        world=world,
        capped=jax.tree.map(lambda x: x.any(axis=0, keepdims=True), posterior.capped(world)),
    )
    parameters = average(mean(state.particles))
    return state, Report(parameters, judgement, info.log_predictive[None])


ENGINE = Engine(particles=8, start=_start, advance=_advance)
