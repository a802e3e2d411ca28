"""`em`: one pass of online EM. Each scene adds its expected statistics to a single belief.

EM weighs worlds at the belief's mean. A scene that would overturn that mean needs more care: it is
weighed under the whole belief, as in `smc`, or one wrong guess about it could never be undone.
"""

import functools
from typing import Any

from jax import lax
from jaxtyping import Array

from metajax.metagen import scenes, worlds
from metajax.metagen.engines.engine import Engine, Report
from metajax.metagen.parts import Model, Parts, mean
from metajax.numerics import random
from metajax.numerics.layout import keep_where


def _start(seed: random.Seed, model: Model, categories: int, particles: int) -> Parts:
    return model.prior(categories, (1, seed.shape[-1]))


def _advance(model: Model, belief: Parts, observation: Any) -> tuple[Parts, Report]:
    def learn(careful: Array | None) -> tuple[Parts, Report]:
        weights, offset = model.weigh(mean(belief), observation)
        if careful is not None:
            integrated, its_offset = model.weigh_under_belief(belief, observation)
            log_ratio, offset = keep_where(
                careful, (integrated.log_ratio, its_offset), (weights.log_ratio, offset)
            )
            weights = weights._replace(log_ratio=log_ratio)
        chain = worlds.posterior(weights)
        judgement = scenes.judge(weights, chain)
        learned = model.learn(belief, observation, judgement.presence)
        if careful is not None:
            learned = keep_where(
                careful, model.right_way_up(learned, len(weights.log_ratio)), learned
            )
        return learned, Report(mean(learned), judgement, offset + chain.log_total)

    careful = model.observation.needs_care(belief.observation, observation)
    return lax.cond(careful.any(), *(functools.partial(learn, x) for x in (careful, None)))


ENGINE = Engine(particles=1, start=_start, advance=_advance)
