"""Parts that the package does not have work with its engines unchanged."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from metajax import metagen
from metajax.metagen import worlds
from metajax.metagen.counts import Counts
from metajax.metagen.engines import ENGINES
from metajax.numerics.beta import Beta
from tests.reference import brute_force
from tests.support import assert_mean, seeds

DETECTED, FRAMES = np.array([[3, 1], [2, 0], [0, 0], [4, 2]]), np.array([4, 3, 5, 4])
FRAME_MODEL = metagen.paper_model().observation


class LearnedPrevalence:
    """Independent categories, each with a Beta(1, 2) prevalence."""

    def prior(self, categories):
        return Beta(jnp.ones(categories), jnp.full(categories, 2.0))

    def statistics(self, presence):
        return Beta(presence, 1 - presence)

    def mirror(self, statistics):
        return Beta(*reversed(statistics))

    def sizes(self, categories):
        return categories + 1

    def weights(self, prevalence, categories):
        empty = jnp.log1p(-prevalence).sum(axis=0)
        return worlds.Weights(
            jax.scipy.special.logit(prevalence), jnp.stack([empty] * (categories + 1))
        )


class Sources(NamedTuple):
    """Several detectors, each with rates of its own; an observation is a list of `Counts`."""

    count: int

    def prior(self, categories):
        return [FRAME_MODEL.prior(categories)] * self.count

    def statistics(self, observation, presence):
        return [FRAME_MODEL.statistics(each, presence) for each in observation]

    def mirror(self, statistics):
        return list(map(FRAME_MODEL.mirror, statistics))

    def inverted(self, prior, belief):
        return FRAME_MODEL.inverted(prior[0], belief[0])

    def log_likelihood(self, parameters, observation):
        return map(
            sum,
            zip(
                *map(FRAME_MODEL.log_likelihood, parameters, observation, strict=True), strict=True
            ),
        )

    def log_predictive(self, belief, observation):
        return map(
            sum,
            zip(*map(FRAME_MODEL.log_predictive, belief, observation, strict=True), strict=True),
        )

    def observed(self, observation):
        return sum(each.frames for each in observation) > 0


@pytest.mark.parametrize("method", ["smc", "paper"])
def test_learned_prevalence_and_a_second_source_that_saw_nothing(method):
    def log_sequence_prior(present):
        seen = present.sum(axis=1)
        return (special.betaln(1 + seen, 2 + len(FRAMES) - seen) - special.betaln(1, 2)).sum(axis=1)

    exact = brute_force.Posterior(DETECTED, FRAMES, log_sequence_prior=log_sequence_prior)
    model, runs = metagen.Model(LearnedPrevalence(), Sources(2)), 3000
    first = Counts(*(jnp.repeat(x[..., None] * 1.0, runs, axis=-1) for x in (DETECTED, FRAMES)))
    observations = [first, jax.tree.map(jnp.zeros_like, first)]
    run = jax.jit(lambda seed: ENGINES[method].run(seed, model, observations, 2, 50))
    parameters, reports = jax.device_get(run(seeds(runs)))

    ratio = np.exp(reports.log_predictive.sum(axis=0) - exact.log_evidence)[:, None]
    assert_mean(ratio, 1, bias=1e-3)
    prevalence = exact.weights @ ((1 + exact.worlds.sum(axis=1)) / 7)
    for estimate, expected in [
        (parameters.world, prevalence),
        (parameters.observation[0].miss, exact.mean("miss")),
        (parameters.observation[1].miss, 1 / 6),
    ]:
        assert_mean(ratio * (estimate[:, 0].T - expected), 0, bias=1e-4)
