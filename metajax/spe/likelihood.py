"""One subject's blocks as arrays, and what a model makes of them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr
from jaxtyping import Array, Bool, Float, Int

from metajax import sdt
from metajax.numerics.layout import look_up, settle
from metajax.spe import learner
from metajax.spe.learner import Belief, Parameters
from metajax.spe.models import Model

WRONG, RIGHT, UNKNOWN = range(3)


class Blocks(NamedTuple):
    """One subject. Each task's trials are in order, and then padded."""

    k_ch: Float[Array, ""]
    mean_level: Float[Array, ""]
    levels: Float[Array, " level"]
    """The distinct dot differences, so that each one's integrals are done once."""
    level: Int[Array, "trial 2 block"]
    counted: Bool[Array, "trial 2 block"]
    feedback: Bool[Array, "trial 2 block"]
    outcome: Int[Array, "trial 2 block"]
    """`WRONG`, `RIGHT` or `UNKNOWN`."""
    confidence: Float[Array, "trial 2 block"]
    """NaN where it was not reported."""
    choice: Int[Array, " block"]
    """1 or 2, and 0 where there was none."""
    ratings: Float[Array, "2 block"]
    """NaN where there was none."""


class Trials(NamedTuple):
    """What the learner takes in."""

    evidence: Float[Array, "trial 2 block"]
    feedback: Bool[Array, "trial 2 block"]
    weight: Array
    """How many trials each stands for."""


class Prediction(NamedTuple):
    beliefs: Belief
    """`[2, block]`, at the end of each block."""
    p_task1: Float[Array, " block"]
    log_likelihood: Float[Array, " block"]


def expectations(k_conf: Array, blocks: Blocks) -> Float[Array, "feedback outcome level"]:
    """What the perceptual module expects a trial to add to alpha."""
    accuracy = ndtr(blocks.k_ch * blocks.levels)
    outcomes = jnp.array([[False], [True]])
    wrong, right = sdt.expected_confidence(blocks.k_ch, k_conf, blocks.levels[None], outcomes)
    without_feedback = jnp.stack([wrong, right, wrong + accuracy * (right - wrong)])
    with_feedback = jnp.stack([jnp.zeros_like(accuracy), jnp.ones_like(accuracy), accuracy])
    return jnp.stack([without_feedback, with_feedback])


def evidence(k_conf: Array, blocks: Blocks) -> Float[Array, "trial 2 block"]:
    """Each trial's evidence: what was recorded, or else its expectation given what was."""
    row = jnp.where(blocks.feedback, 3, 0) + blocks.outcome.astype(jnp.int32)
    cell = row * len(blocks.levels) + blocks.level
    expected = look_up(expectations(k_conf, blocks).ravel(), cell)
    return jnp.where(blocks.feedback | jnp.isnan(blocks.confidence), expected, blocks.confidence)


def with_defaults(model: Model, parameters: Parameters, blocks: Blocks) -> Parameters:
    if unknown := set(parameters) - set(model.names):
        raise ValueError(f"model {model.name} has no parameter {unknown.pop()!r}")
    return in_own_units({each.name: each.value for each in model.parameters}, blocks) | dict(
        parameters
    )


def in_own_units(parameters: Parameters, blocks: Blocks) -> dict[str, Array]:
    """From a fit's parameters, in which k_conf is multiplied by the mean dot difference."""
    return {**parameters, "k_conf": parameters["k_conf"] / blocks.mean_level}


def prior_of(parameters: Parameters) -> Belief:
    mean, strength = parameters["prior_mean"], parameters["prior_strength"]
    return Belief(mean * strength, (1 - mean) * strength)


def trials_of(k_conf: Array, blocks: Blocks) -> Trials:
    return Trials(evidence(k_conf, blocks), blocks.feedback, blocks.counted)


def condensed(model: Model, trials: Trials) -> Trials:
    """Where the update allows it, each task's trials as two: those with feedback and the others."""
    if model.update not in learner.LINEAR:
        return trials
    kinds = jnp.stack([trials.feedback, ~trials.feedback])
    weights = (kinds * trials.weight[None]).astype(trials.evidence.dtype)
    count, total = weights.sum(axis=1), jnp.where(weights, weights * trials.evidence[None], 0)
    feedback = jnp.zeros(count.shape, bool).at[0].set(True)
    return Trials(total.sum(axis=1) / jnp.maximum(count, 1), feedback, count)


def _final_beliefs(model: Model, parameters: Parameters, trials: Trials) -> Belief:
    if (carry := model.carry) is None:
        return learner.learn(model.update, parameters, prior_of(parameters), *trials)[0]

    def block(mean: Array, own: Trials) -> tuple[Array, Belief]:
        belief = learner.learn(model.update, parameters, carry(parameters, mean), *own)[0]
        return belief.mean(), belief

    by_block = jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), condensed(model, trials))
    first = jnp.full(2, parameters["prior_mean"], trials.evidence.dtype)
    return jax.tree.map(jnp.transpose, jax.lax.scan(block, first, by_block)[1])


@jax.jit
def predict_blocks(model: Model, parameters: Parameters, blocks: Blocks) -> Prediction:
    """Beliefs at their expectation, and the probability of what the subject did given those."""
    parameters = with_defaults(model, parameters, blocks)
    return predict_from(model, parameters, trials_of(parameters["k_conf"], blocks), blocks)


def predict_from(
    model: Model, parameters: Parameters, trials: Trials, blocks: Blocks
) -> Prediction:
    """For all of the model's parameters. Of `blocks`, only the responses are used."""
    beliefs = settle(_final_beliefs(model, parameters, trials))
    first, second = (Belief(beliefs.alpha[task], beliefs.beta[task]) for task in range(2))
    given = (trials.feedback * trials.weight).sum(axis=0, dtype=float)
    share = given / jnp.maximum(trials.weight.sum(axis=0, dtype=float), 1)
    log_first, log_second = model.choose(parameters, first, second, share[0] - share[1])
    each = jnp.where(blocks.choice == 1, log_first, jnp.where(blocks.choice == 2, log_second, 0))
    if model.rate is not None:
        rated = ~jnp.isnan(blocks.ratings)
        density = model.rate(parameters, beliefs, jnp.where(rated, blocks.ratings, 0.5))
        each += jnp.where(rated, density, 0).sum(axis=0)
    return Prediction(beliefs, jnp.exp(log_first), each)


def log_likelihood(model: Model, parameters: Parameters, blocks: Blocks) -> Float[Array, ""]:
    """Of one subject's choices, and of their ratings if the model has a rule for them."""
    return predict_blocks(model, parameters, blocks).log_likelihood.sum()


def predict_at(model: Model, values: Iterable[Any], blocks: Blocks) -> Prediction:
    """For a fit's vector of all the model's parameters."""
    parameters = dict(zip(model.names, values, strict=True))
    return predict_blocks(model, in_own_units(parameters, blocks), blocks)
