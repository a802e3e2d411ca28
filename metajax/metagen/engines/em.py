"""`em`: one pass of online EM. Each scene adds its expected statistics to a single belief."""

from typing import Any

from metajax.metagen import scenes, worlds
from metajax.metagen.engines.engine import Engine, Report
from metajax.metagen.parts import Model, Parts, mean
from metajax.numerics import random


def _start(seed: random.Seed, model: Model, categories: int, particles: int) -> Parts:
    return model.prior(categories, (1, seed.shape[-1]))


def _advance(model: Model, belief: Parts, observation: Any) -> tuple[Parts, Report]:
    weights, offset = model.weigh(mean(belief), observation)
    chain = worlds.posterior(weights)
    judgement = scenes.judge(weights, chain)
    belief = model.learn(belief, observation, judgement.presence)
    return belief, Report(mean(belief), judgement, offset + chain.log_total)


ENGINE = Engine(particles=1, start=_start, advance=_advance)
