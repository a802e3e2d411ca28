"""Many sampled runs through a subject's blocks."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from metajax import sdt
from metajax.numerics import random
from metajax.spe.learner import Belief, Parameters, Tally
from metajax.spe.likelihood import Blocks, prior_of, with_defaults
from metajax.spe.models import Model


@functools.partial(jax.jit, static_argnames="runs")
def sample_beliefs(
    key: PRNGKeyArray, model: Model, parameters: Parameters, blocks: Blocks, runs: int = 1
) -> Belief:
    """Beliefs `[2, block, run]` at the end of each block, when the model perceives every trial.

    Runs are the vector axis, so each task loops over just its own trials and skips the confidence
    of those with feedback.
    """
    parameters = with_defaults(model, parameters, blocks)

    def run_task(task: tuple[Array, ...]) -> Belief:
        seed, levels, counted, feedback = task
        seeds = random.split(seed, len(levels))

        def step(trial: Array, tally: Tally) -> Tally:
            def learn(given: bool, tally: Tally) -> Tally:
                quantile = random.uniform(seeds[trial], (runs,))
                signals = blocks.k_ch * levels[trial], parameters["k_conf"] * levels[trial]
                percept = sdt.percept_at(quantile, *signals)
                evidence = percept.correct.astype(float) if given else percept.confidence
                return tally.add(model.update(parameters, tally.belief, evidence, jnp.array(given)))

            branches: Any = (functools.partial(learn, given) for given in (True, False))
            return lax.cond(feedback[trial], *branches, tally)

        start = Tally.start(prior_of(parameters), jnp.zeros(runs))
        return lax.fori_loop(0, counted.sum(), step, start).belief

    trials = (blocks.levels[blocks.level], blocks.counted, blocks.feedback)
    tasks = [x.reshape(len(x), -1).T for x in trials]
    beliefs = lax.map(run_task, (random.split(random.seed_from(key), len(tasks[0])), *tasks))
    return jax.tree.map(lambda x: x.reshape(2, -1, runs), beliefs)
