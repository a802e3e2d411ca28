"""`paper`: the filter of Berke et al. (2020), appendix A.3.

A particle holds rates, and the statistics of the worlds that it drew. Worlds come from the prior,
rates move by Metropolis-Hastings, and estimates come from an unweighted sample of the particles.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from metajax import smc
from metajax.metagen import parts, scenes
from metajax.metagen.engines.engine import Engine, Report
from metajax.metagen.engines.votes import vote
from metajax.metagen.parts import Model, Parts
from metajax.numerics import random
from metajax.numerics.layout import add_up

SIGMA = 0.1


class Particles(NamedTuple):
    rates: Any
    """The observation model's parameters."""
    belief: Parts

    def parameters(self) -> Parts:
        return Parts(parts.mean(self.belief.world), self.rates)


def _start(seed: random.Seed, model: Model, categories: int, particles: int) -> smc.State:
    seed, draw_seed = random.branch(seed)
    belief = model.prior(categories, (particles, seed.shape[-1]))
    return smc.init(seed, Particles(parts.draw(draw_seed, belief.observation), belief), particles)


def _rejuvenate(seed: random.Seed, particles: Particles) -> Particles:
    """Given the worlds the rates are independent, so one sweep equals any order of moves."""
    belief = particles.belief.observation
    rates = jax.tree.map(
        lambda seed, rate, each: smc.truncated_normal_move(
            seed, rate, each.log_density_ratio, SIGMA
        ),
        parts.seeds_for(seed, belief),
        particles.rates,
        belief,
    )
    return particles._replace(rates=rates)


def _guess_worlds(
    model: Model, seed: random.Seed, parameters: Parts, observation: Any, count: int
) -> tuple[Array, Array]:
    """Worlds from the prior, and their log likelihoods."""
    absent, present = model.observation.log_likelihood(parameters.observation, observation)
    world = model.draw_world(seed, parameters, len(absent), (count,))
    return world, add_up(jnp.where(world, present, absent))


def _vote(model: Model, world: Array, voters: Array) -> scenes.Judgement:
    judgement, largest = vote(world, voters), model.world.sizes(len(world)) - 1
    capped = judgement.world.sum(axis=0) >= largest if largest < len(world) else None
    return judgement._replace(capped=capped)


def _advance(model: Model, state: smc.State, observation: Any) -> tuple[smc.State, Report]:
    count = len(state.log_weights)

    def extend(seed: random.Seed, particles: Particles, observation: Any) -> Any:
        world, log_likelihood = _guess_worlds(
            model, seed, particles.parameters(), observation, count
        )
        belief = model.learn(particles.belief, observation, world)
        return particles._replace(belief=belief), log_likelihood, world

    loop = smc.Filter(extend, smc.multinomial, _rejuvenate)
    state, info = smc.step(loop, state, observation, model.observation.observed(observation)[0])
    share = smc.tally(state.ancestors, count).astype(float) / count
    parameters = smc.average(state.particles.parameters(), share)
    judgement = _vote(model, info.proposal, state.ancestors)
    return state, Report(parameters, judgement, info.log_predictive[None])


def _look_back(
    seed: random.Seed, model: Model, parameters: Parts, observations: Any, _: int, count: int
) -> scenes.Judgement:
    """The same filter with the rates fixed, which leaves a particle nothing to carry."""

    def extend(seed: random.Seed, nothing: None, observation: Any) -> Any:
        world, log_likelihood = _guess_worlds(model, seed, parameters, observation, count)
        return nothing, log_likelihood, world

    def summarise(state: smc.State, info: smc.Info) -> Any:
        return _vote(model, info.proposal, state.ancestors)

    observed = scenes.observed(model, observations)
    loop, start = smc.Filter(extend, smc.multinomial), smc.init(seed, None, count)
    votes = smc.run(loop, start, scenes.as_lane(observations), observed, summarise)[1]
    return jax.vmap(scenes.blank_padding)(observed, scenes.from_lane(votes))


ENGINE = Engine(particles=100, start=_start, advance=_advance, look_back=_look_back)
