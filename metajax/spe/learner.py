"""A Beta belief about one's own accuracy on a task, and the rules that update it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from metajax.numerics.beta import Beta

Belief = Beta
type Parameters = Mapping[str, Any]
type Update = Callable[[Parameters, Belief, Array, Array], Belief]
"""(parameters, belief, evidence, feedback) -> what one trial adds to alpha and beta.

`evidence` is 0 or 1 after feedback, and the trial's confidence otherwise.
"""

type Carry = Callable[[Parameters, Array], Belief]
"""(parameters, the task's mean at the end of its last block) -> its belief as a block starts."""

PRIOR = Beta(6.0, 3.0)  # type: ignore[arg-type]
_FEW_TRIALS = 16
_LEAST_STRENGTH = 0.5


def counting(parameters: Parameters, belief: Belief, evidence: Array, feedback: Array) -> Belief:
    """Rouault et al. (2019), eq. 6."""
    return Beta(evidence, 1 - evidence)


def asymmetric(parameters: Parameters, belief: Belief, evidence: Array, feedback: Array) -> Belief:
    """Successes weigh 1 + asymmetry / 2, and failures 1 - asymmetry / 2 (Katyal et al. 2025)."""
    half = (
        jnp.where(feedback, parameters["feedback_asymmetry"], parameters["confidence_asymmetry"])
        / 2
    )
    return Beta((1 + half) * evidence, (1 - half) * (1 - evidence))


LINEAR = (counting, asymmetric)
"""The updates for which n trials add n times what their mean evidence does."""


def fixed_variance(parameters: Parameters, mean: Array) -> Belief:
    """Katyal et al. (2025). Near 0 and 1 no Beta is that wide, and the strength stops at 0.5."""
    strength = jnp.maximum(mean * (1 - mean) / parameters["carry_variance"] - 1, _LEAST_STRENGTH)
    return Beta(mean * strength, (1 - mean) * strength)


class Tally(NamedTuple):
    """A belief and the rounding that it owes: a plain float32 sum drifts over 1,000s of trials."""

    belief: Belief
    rounding: Belief | None

    @classmethod
    def start(cls, prior: Belief, like: Array, trials: int) -> "Tally":
        belief = jax.tree.map(lambda x: jnp.full_like(like, x), prior)
        return cls(belief, None if trials <= _FEW_TRIALS else jax.tree.map(jnp.zeros_like, belief))

    def add(self, change: Belief) -> "Tally":
        if self.rounding is None:
            return Tally(jax.tree.map(jnp.add, self.belief, change), None)
        owed = jax.tree.map(jnp.subtract, change, self.rounding)
        belief = jax.tree.map(jnp.add, self.belief, owed)
        return Tally(
            belief, jax.tree.map(lambda new, old, x: (new - old) - x, belief, self.belief, owed)
        )


def trajectory(
    evidence: Float[ArrayLike, "trial *task"],
    feedback: ArrayLike = False,
    *,
    counted: ArrayLike = True,
    prior: Belief = PRIOR,
    update: Update = counting,
    parameters: Parameters | None = None,
) -> Belief:
    """The belief after each trial, which is the first axis. Trials not `counted` change nothing."""
    return learn(update, parameters or {}, prior, evidence, feedback, counted)[1]


def learn(
    update: Update, parameters: Parameters, prior: Belief, *trials: ArrayLike
) -> tuple[Belief, Belief]:
    """The last belief and all beliefs, for `trials` = (evidence, feedback, how often it counts)."""
    evidence, feedback, counted = jnp.broadcast_arrays(*map(jnp.asarray, trials))
    evidence = jnp.where(counted, evidence, 0.0)

    def step(tally: Tally, trial: tuple[Array, Array, Array]) -> tuple[Tally, Belief]:
        evidence, feedback, counted = trial
        change = update(parameters, tally.belief, evidence, feedback)
        tally = tally.add(jax.tree.map(lambda x: jnp.where(counted, counted * x, 0), change))
        return tally, tally.belief

    start, short = Tally.start(prior, evidence[0], len(evidence)), len(evidence) <= _FEW_TRIALS
    last, beliefs = lax.scan(step, start, (evidence, feedback, counted), unroll=short)
    return last.belief, beliefs
