"""What an engine provides, and the loop over scenes that all of them share."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jaxtyping import Array, Float

from metajax.metagen import scenes
from metajax.metagen.parts import Model, Parts, mean
from metajax.metagen.scenes import Judgement
from metajax.numerics import random
from metajax.numerics.layout import keep_where, scan


class Report(NamedTuple):
    """The online estimates after a scene."""

    parameters: Parts
    judgement: Judgement
    log_predictive: Float[Array, "*scene system"]


class Learned(NamedTuple):
    """An engine's own state, and its latest estimate of the parameters (in one lane)."""

    state: Any
    parameters: Parts


def _exactly(
    seed: random.Seed, model: Model, parameters: Parts, observations: Any, categories: int, _: int
) -> Judgement:
    return scenes.judge_exactly(model, parameters, observations, categories)


class Engine(NamedTuple):
    """An inference method."""

    particles: int
    """How many it uses unless told otherwise."""
    start: Callable[[random.Seed, Model, int, int], Any]
    """(seed, model, categories, particles) -> state."""
    advance: Callable[[Model, Any, Any], tuple[Any, Report]]
    """(model, state, observation) -> (state, report); observation and report have one lane."""
    look_back: Callable[[random.Seed, Model, Parts, Any, int, int], Judgement] = _exactly
    """(seed, model, parameters, observations, categories, particles): judge at fixed parameters."""

    def init(self, seed: random.Seed, model: Model, categories: int, particles: int) -> Learned:
        prior = mean(model.prior(categories, (1, seed.shape[-1])))
        return Learned(self.start(seed, model, categories, particles), prior)

    def step(self, model: Model, learned: Learned, scene: Any) -> tuple[Learned, Report]:
        """Learn from one scene. Padding changes nothing, not even the draws that follow."""
        observation = scenes.as_lane(scene)
        observed = model.observation.observed(observation)
        state, report = self.advance(model, learned.state, observation)
        parameters = keep_where(observed, report.parameters, learned.parameters)
        judged = scenes.blank_padding(observed, (report.judgement, report.log_predictive))
        return Learned(state, parameters), scenes.from_lane(Report(parameters, *judged))

    def run(
        self, seed: random.Seed, model: Model, observations: Any, categories: int, particles: int
    ) -> tuple[Parts, Report]:
        """The final parameters, and the reports after each scene."""
        start = self.init(seed, model, categories, particles)
        learned, reports = scan(lambda *carry: self.step(model, *carry), start, observations)
        return learned.parameters, reports
