"""`init` and `step`: inference for scenes that arrive one at a time."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from metajax.checks import check_count
from metajax.metagen import validation
from metajax.metagen.counts import Counts, Rates
from metajax.metagen.engines import ENGINES, Report
from metajax.metagen.engines.engine import Learned
from metajax.metagen.parts import Model
from metajax.metagen.scenes import Judgement, reached_cap
from metajax.metagen.validation import Status
from metajax.numerics import random
from metajax.numerics.layout import keep_where, systems_last


class Estimate(NamedTuple):
    """What is believed after a scene, from that scene and those before it."""

    false_alarm: Float[Array, "*scene category"]
    miss: Float[Array, "*scene category"]
    presence: Float[Array, "*scene category"]
    world: Bool[Array, "*scene category"]
    log_predictive: Float[Array, "*scene"]
    """log p(this scene's detections | the earlier ones). Their sum is the log evidence."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """All that the next scene needs. Its size does not grow with the scenes seen."""

    learned: Learned
    status: Int[Array, ""]
    """A `Status`. A failure stays, and blanks every later estimate."""
    method: str = dataclasses.field(metadata={"static": True})
    categories: int = dataclasses.field(metadata={"static": True})


def init(
    key: PRNGKeyArray,
    model: Model,
    categories: int,
    method: str = "smc",
    *,
    particles: int | None = None,
) -> State:
    """The state before any scene. With `infer`'s key, the steps give `infer`'s online estimates."""
    validation.check_model(model)
    categories = check_count("categories", categories, most=validation.MOST_CATEGORIES)
    particles = validation.check_method(method, particles)
    validation.check_size(model, categories, particles=particles)
    return _init(key, model, categories, method, particles)


def step(
    model: Model, state: State, detected: Int[ArrayLike, " category"], frames: Int[ArrayLike, ""]
) -> tuple[State, Estimate]:
    """Learn from one more scene."""
    validation.check_model(model)
    if not isinstance(state, State):
        raise ValueError(f"state must come from `init` or `step`, not be a {type(state).__name__}")
    counts = validation.check_counts(detected, frames, ())
    if len(counts.detected) != state.categories:
        raise ValueError(
            f"detected has {len(counts.detected)} categories, but the state has {state.categories}"
        )
    state, estimate = _step(model, state, counts)
    validation.raise_if_known(state.status)
    return state, estimate


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def _init(key: PRNGKeyArray, model: Model, categories: int, method: str, particles: int) -> State:
    @systems_last
    def kernel(model: Model, seed: random.Seed) -> Learned:
        return ENGINES[method].init(random.branch(seed)[0], model, categories, particles)

    return State(kernel(model, random.key_words(key)), jnp.int32(Status.OK), method, categories)


@jax.jit
def _step(model: Model, state: State, counts: Counts) -> tuple[State, Estimate]:
    @systems_last
    def kernel(model: Model, state: State, given: Counts) -> tuple[State, Estimate]:
        counts = jax.tree.map(lambda x: x.astype(float), given)
        learned, report = ENGINES[state.method].step(model, state.learned, counts)
        rates = report.parameters.observation
        status = status_of(rates, report.judgement)
        status = jnp.where(validation.possible(given), status, jnp.int32(Status.INVALID_INPUT))
        status = jnp.where(state.status == Status.OK, status, state.status)
        state = dataclasses.replace(state, learned=learned, status=status)
        return state, blank_where(status != Status.OK, estimate_from(report))

    return kernel(model, state, counts)


def estimate_from(report: Report) -> Estimate:
    false_alarm, miss = report.parameters.observation
    presence, world, _ = report.judgement
    return Estimate(false_alarm, miss, presence, world, report.log_predictive)


def status_of(rates: Rates, *judgements: Judgement) -> Int[Array, " system"]:
    # Impossible priors arrive as NaN.
    valid = jnp.isfinite(rates.false_alarm + rates.miss).all(axis=0)
    status = jnp.where(reached_cap(*judgements), Status.SIZE_CAP_REACHED, Status.OK)
    return jnp.where(valid, status, Status.INVALID_INPUT).astype(jnp.int32)


def blank_where(failed: Bool[Array, "*system"], result: Any) -> Any:
    """Leave a failed system nothing that could pass for a result."""
    blanks = {"f": jnp.nan, "i": -1, "b": False}
    blank = jax.tree.map(lambda x: jnp.full_like(x, blanks[x.dtype.kind]), result)
    return keep_where(failed, blank, result)
