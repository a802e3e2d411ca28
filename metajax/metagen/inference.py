"""`infer`: the rates and the worlds, from all of a system's scenes."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from metajax.checks import check_level
from metajax.metagen import validation
from metajax.metagen.counts import Counts
from metajax.metagen.engines import ENGINES
from metajax.metagen.intervals import posterior_intervals
from metajax.metagen.online import Estimate, blank_where, estimate_from, status_of
from metajax.metagen.parts import Model
from metajax.metagen.validation import Status
from metajax.numerics import random
from metajax.numerics.layout import systems_last


class Fit(NamedTuple):
    """What MetaGen learned about a visual system, and about the scenes that it saw."""

    false_alarm: Float[Array, " category"]
    miss: Float[Array, " category"]
    presence: Float[Array, "scene category"]
    """Retrospective: the probability that the category was there, given the final rates."""
    worlds: Bool[Array, "scene category"]
    """Retrospective: the most probable set."""
    false_detections: Int[Array, "scene category"]
    """The frames that detected a category which is judged absent."""
    missed_detections: Int[Array, "scene category"]
    """The frames that did not detect a category which is judged present."""
    online: Estimate
    """The estimates after each scene, with scenes as their first axis."""
    log_evidence: Float[Array, ""]
    """log p(every frame's detections | model)."""
    false_alarm_interval: Float[Array, "category 2"] | None
    miss_interval: Float[Array, "category 2"] | None
    status: Int[Array, ""]
    """A `Status`."""


def infer(
    key: PRNGKeyArray,
    model: Model,
    detected: Int[ArrayLike, "scene category"],
    frames: Int[ArrayLike, " scene"],
    method: str = "smc",
    *,
    particles: int | None = None,
    interval: float | None = None,
) -> Fit:
    """Learn a visual system's error rates, and what each scene held, without labels.

    Pure: use it under `jit`, `vmap` and `lax.map`.

    Args:
        key: any JAX key.
        model: the priors, from `paper_model`.
        detected: in how many of each scene's frames each category was detected.
        frames: how many frames each scene had. A scene with none is padding.
        method: "smc", "paper" or "em".
        particles: overrides the method's own number.
        interval: a probability such as 0.9, to get posterior intervals on the rates.
    """
    validation.check_model(model)
    particles = validation.check_method(method, particles)
    interval = None if interval is None else check_level(interval)
    counts = validation.check_counts(detected, frames, ("scenes",))
    scenes, categories = counts.detected.shape
    validation.check_size(model, categories, scenes=scenes, particles=particles)
    fit: Fit = _infer(key, model, counts, method, particles, interval)
    if isinstance(fit.status, jax.core.Tracer):
        return _without_failures(fit, counts)
    validation.raise_if_known(fit.status)
    return fit


@jax.jit
def _without_failures(fit: Fit, counts: Counts) -> Fit:
    """Under a transformation nothing can be raised, so a failure has to show in the result."""
    possible = validation.possible(jax.tree.map(lambda x: x[..., None], counts))[0]
    status = jnp.where(possible, fit.status, jnp.int32(Status.INVALID_INPUT))
    failed = (status == Status.INVALID_INPUT) | (status == Status.SIZE_CAP_REACHED)
    return blank_where(failed, fit)._replace(status=status)


@functools.partial(jax.jit, static_argnums=(3, 4, 5))
def _infer(
    key: PRNGKeyArray,
    model: Model,
    counts: Counts,
    method: str,
    particles: int,
    interval: float | None,
) -> Fit:
    engine, categories = ENGINES[method], counts.detected.shape[-1]

    @systems_last
    def kernel(model: Model, seed: random.Seed, counts: Counts) -> Fit:
        seed, back_seed, interval_seed = random.branch(seed, 3)
        counts = jax.tree.map(lambda x: x.astype(float), counts)
        parameters, reports = engine.run(seed, model, counts, categories, particles)
        judged = engine.look_back(back_seed, model, parameters, counts, categories, particles)
        rates = jax.tree.map(lambda x: x[:, 0], parameters.observation)
        status = status_of(rates, judged, reports.judgement)

        bounds: Any = (None, None)
        mixed: Any = True
        if interval is not None:
            found, mixed = posterior_intervals(interval_seed, model, counts, categories, interval)
            bounds = [jnp.swapaxes(x, 0, 1) for x in found.observation]

        undetected = counts.frames[:, None] - counts.detected
        fit = Fit(
            false_alarm=rates.false_alarm,
            miss=rates.miss,
            presence=judged.presence,
            worlds=judged.world,
            false_detections=jnp.where(judged.world, 0, counts.detected).astype(jnp.int32),
            missed_detections=jnp.where(judged.world, undetected, 0).astype(jnp.int32),
            online=estimate_from(reports),
            log_evidence=reports.log_predictive.sum(axis=0),
            false_alarm_interval=bounds[0],
            miss_interval=bounds[1],
            status=status,
        )
        unmixed = (status == Status.OK) & jnp.logical_not(mixed)
        return fit._replace(status=jnp.where(unmixed, Status.INTERVALS_NOT_MIXED, status))

    return kernel(model, random.key_words(key), counts)
