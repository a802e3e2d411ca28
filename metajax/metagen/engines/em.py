"""`em`: one pass of online EM. Each scene adds its expected statistics to a single belief.

EM weighs worlds at the belief's mean. A scene that would overturn that mean needs more care: it is
weighed under the whole belief, as in `smc`, or one wrong guess about it could never be undone.
"""

from typing import Any

from jaxtyping import Array

from metajax.metagen import scenes
from metajax.metagen.engines.engine import Engine, Report
from metajax.metagen.parts import Model, Parts, mean
from metajax.numerics import random
from metajax.numerics.layout import seldom, settle


def _start(seed: random.Seed, model: Model, categories: int, particles: int) -> Parts:
    return model.prior(categories, (1, seed.shape[-1]))


def _advance(model: Model, belief: Parts, observation: Any) -> tuple[Parts, Report]:
    careful = model.observation.needs_care(belief.observation, observation)
    weights, offset = model.weigh(mean(belief), observation)

    def under_the_belief() -> tuple[Array, Array]:
        integrated, offset = model.weigh_under_belief(belief, observation)
        return integrated.log_ratio, offset

    log_ratio, offset = seldom(careful, under_the_belief, (weights.log_ratio, offset))
    weights = weights._replace(log_ratio=log_ratio)
    posterior = weights.posterior()
    judgement = scenes.judge(weights, posterior)
    learned = model.learn(belief, observation, settle(judgement.presence))
    learned = model.right_way_up(learned, len(log_ratio), where=careful)
    return learned, Report(mean(learned), judgement, offset + posterior.log_total)


ENGINE = Engine(particles=1, start=_start, advance=_advance)
