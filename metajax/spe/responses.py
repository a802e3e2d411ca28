"""How beliefs become a block's choice of task, and its ratings."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln, log_ndtr, ndtri_exp
from jaxtyping import Array, Float

from metajax.numerics.beta_comparison import log_exceedance
from metajax.spe.learner import Belief, Parameters

type Choose = Callable[[Parameters, Belief, Belief, Array], tuple[Array, ...]]
"""(parameters, belief 1, belief 2, feedback 1 - feedback 2) -> log P of choosing each task."""
type Rate = Callable[[Parameters, Belief, Array], Array]
"""(parameters, belief, rating in (0, 1)) -> the rating's log density."""


@jax.jit
def p_task1(first: Belief, second: Belief) -> Float[Array, "*block"]:
    """P(B1 > B2): the paper's probability of choosing the first task."""
    return jnp.exp(log_exceedance(first, second)[0])


def posterior_choice(
    parameters: Parameters, first: Belief, second: Belief, more_feedback: Array
) -> tuple[Array, ...]:
    """Each task with the probability that it is the better one."""
    return log_exceedance(first, second)


def probit_choice(
    parameters: Parameters, first: Belief, second: Belief, more_feedback: Array
) -> tuple[Array, ...]:
    """Phi(temperature * probit(P) + feedback_bias * (feedback 1 - feedback 2))."""
    log_first, log_second = log_exceedance(first, second)
    behind = log_first < log_second
    lower = ndtri_exp(jnp.where(behind, log_first, log_second))
    lead = parameters["temperature"] * jnp.where(behind, lower, -lower)
    lead += parameters["feedback_bias"] * more_feedback
    return log_ndtr(lead), log_ndtr(-lead)


def no_choice(
    parameters: Parameters, first: Belief, second: Belief, more_feedback: Array
) -> tuple[Array, ...]:
    """Spares a fit of ratings alone the cost of comparing two beliefs."""
    return 0 * more_feedback, 0 * more_feedback


def rating_distribution(parameters: Parameters, belief: Belief) -> Belief:
    """Beta-distributed around the belief's mean."""
    mean, precision = belief.mean(), parameters["rating_precision"]
    return Belief(mean * precision, (1 - mean) * precision)


def beta_rating(parameters: Parameters, belief: Belief, rating: Array) -> Array:
    alpha, beta = rating_distribution(parameters, belief)
    log_beta = gammaln(alpha) + gammaln(beta) - gammaln(alpha + beta)
    return (alpha - 1) * jnp.log(rating) + (beta - 1) * jnp.log1p(-rating) - log_beta
