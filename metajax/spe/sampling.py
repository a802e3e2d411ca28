"""Many sampled runs through a subject's blocks."""

import functools

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from metajax import sdt
from metajax.numerics import random
from metajax.numerics.layout import settle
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

    def evidence(given: bool, level: Array, quantile: Array) -> Array:
        percept = sdt.percept_at(quantile, blocks.k_ch * level, parameters["k_conf"] * level)
        return percept.correct.astype(float) if given else percept.confidence

    def run_task(mean: Array, task: tuple[Array, ...]) -> tuple[Array, Belief]:
        seed, is_first, levels, counted, feedback = task
        seeds, length = random.split(seed, len(levels)), counted.sum()

        def learn(trial: Array, quantile: Array, tally: Tally) -> Tally:
            branches = (functools.partial(evidence, given) for given in (True, False))
            drawn = lax.cond(feedback[trial], *branches, levels[trial], quantile)
            change = model.update(parameters, tally.belief, drawn, feedback[trial])
            return tally.add(jax.tree.map(lambda x: jnp.where(trial < length, x, 0), change))

        def two_trials(pair: Array, tally: Tally) -> Tally:
            # As one complex array, both halves of a draw come from one pass over the hash.
            both = settle(lax.complex(*random.uniform_pair(settle(seeds[pair]), (runs,))))
            return learn(2 * pair + 1, both.imag, learn(2 * pair, both.real, tally))

        mean = jnp.where(is_first, parameters["prior_mean"], mean)
        prior = model.carry(parameters, mean) if model.carry else prior_of(parameters)
        start = Tally.start(prior, mean, len(levels))
        belief = lax.fori_loop(0, (length + 1) // 2, two_trials, start).belief
        return belief.mean() if model.carry else mean, belief

    trials = (blocks.levels[blocks.level], blocks.counted, blocks.feedback)
    tasks = [x.reshape(len(x), -1).T for x in trials]
    seeds = random.split(random.seed_from(key), len(tasks[0]))
    is_first = jnp.arange(len(tasks[0])) % len(blocks.choice) == 0
    _, beliefs = lax.scan(run_task, jnp.zeros(runs), (seeds, is_first, *tasks))
    return jax.tree.map(lambda x: x.reshape(2, -1, runs), beliefs)
