"""Maximum likelihood for the nine models, in one compiled program."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float

from metajax.metad.confidence import coordinates
from metajax.metad.confidence.models import EXTRAS, MODELS, OWN_PARAMETERS, Parameters, check_models
from metajax.numerics import fisher

_KEEP = math.nan
# (model, the model at whose maximum the search starts, and the last two coordinates there). Each
# model starts once from every model that it contains, so that it cannot score under them. GN and
# WEV have further starts, since small tables give them local maxima.
_SEARCHES = (
    ("SDT", "SDT", 1, 0),
    ("IG", "SDT", 0.5, 0),
    ("ITGc", "SDT", 1, 0),
    ("ITGcm", "SDT", 1, 0),
    ("GN", "SDT", 0, 0),
    ("GN", "SDT", 0.08, 0),
    ("GN", "SDT", 0.4, 0),
    ("PDA", "SDT", 0, 0),
    ("PDA", "SDT", 0.3, 0),
    ("RCE", "SDT", _KEEP, _KEEP),
    ("WEV", "GN", _KEEP, _KEEP),
    ("WEV", "RCE", _KEEP, _KEEP),
    ("WEV", "GN", _KEEP, 5),
    ("WEV", "SDT", 0.02, 0.3),
    ("WEV", "SDT", 0.3, 1.5),
    ("logN", "SDT", 0, 0),
    ("logN", "SDT", 1, 0),
)
_WORTHWHILE_GAIN = 1e-5
"""A search that creeps towards a wall must not displace an earlier one that stands on it."""


class Bounds(NamedTuple):
    """Which kinds of parameter ended on a bound."""

    d: Bool[Array, ""]
    """A d of zero, two equal ones, or one without limit."""
    criteria: Bool[Array, ""]
    own: Bool[Array, ""]
    """sigma, w, b or m."""


class ModelFit(NamedTuple):
    parameters: Parameters
    log_likelihood: Float[Array, ""]
    probabilities: Float[Array, "difficulty 2 2 rating"]
    """The fitted P(response, rating | difficulty, stimulus)."""
    on_bound: Bounds
    converged: Bool[Array, ""]


def fit_models(
    counts: Float[ArrayLike, "difficulty 2 2 rating"], models: Sequence[str] = MODELS
) -> dict[str, ModelFit]:
    """Fit one table, with d rising over its difficulties. It adds no padding.

    Pure: `vmap` it over tables. It works in the precision of the counts, if they are floats.
    """
    counts, names = jnp.asarray(counts, jnp.result_type(counts, 1.0)), check_models(models)
    if counts.ndim != 4 or counts.shape[1:3] != (2, 2) or counts.shape[3] < 2:
        raise ValueError(
            f"counts must have the shape [difficulty, 2, 2, ratings > 1], not {list(counts.shape)}"
        )
    fits = fit_wanted(wanted(names), counts)

    def one(name: str) -> ModelFit:
        fit = jax.tree.map(lambda x: x[MODELS.index(name)], fits)
        lacking = {x: None for x in EXTRAS if x not in OWN_PARAMETERS[name]}
        return fit._replace(parameters=fit.parameters._replace(**lacking))

    return {name: one(name) for name in names}


def wanted(models: Sequence[str]) -> np.ndarray:
    """Which of `MODELS` to search: these, and those from which their searches start."""
    needed = set(models)
    for name, source, *_ in reversed(_SEARCHES):
        needed |= {source} if name in needed else set()
    return np.isin(MODELS, list(needed))


@jax.jit
def fit_wanted(wanted: Bool[Array, " model"], counts: Array) -> ModelFit:
    """With a first axis over `MODELS`. The choice among them is data, so it compiles nothing."""
    levels, ratings = counts.shape[0], counts.shape[-1]
    rows = jnp.where(counts >= 0, counts, jnp.nan).reshape(2 * levels, -1)
    lower, upper = coordinates.box(counts.sum(axis=(1, 2, 3)) > 0, ratings, counts.dtype)
    which, sources, *ends = zip(*_SEARCHES, strict=True)
    plan = (
        *(jnp.array(list(map(MODELS.index, names))) for names in (which, sources)),
        jnp.array(ends, counts.dtype).T,
    )

    def search(found: fisher.Maximum, model: Array, source: Array, end: Array) -> fisher.Maximum:
        cells = functools.partial(coordinates.log_probabilities, model, levels=levels)
        start = found.point[source]
        start = start.at[-2:].set(jnp.where(jnp.isnan(end), start[-2:], end))
        new = fisher.maximise(cells, rows, start, lower[model], upper[model])
        better = new.log_likelihood > found.log_likelihood[model] + _WORTHWHILE_GAIN
        return jax.tree.map(
            lambda every, one: every.at[model].set(jnp.where(better, one, every[model])), found, new
        )

    def if_wanted(found: fisher.Maximum, step: tuple[Array, ...]) -> tuple[fisher.Maximum, None]:
        return lax.cond(wanted[step[0]], search, lambda *x: x[0], found, *step), None

    start = jnp.asarray(coordinates.first_guess(levels, ratings), counts.dtype)
    nothing = fisher.Maximum(start, start[0] - jnp.inf, rows * jnp.nan, jnp.array(False))
    found = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(MODELS), *x.shape)), nothing)
    found, _ = lax.scan(if_wanted, found, plan)

    near = 10 * coordinates.smallest_step(counts.dtype)
    on_wall = (lower < upper) & ((found.point < lower + near) | (found.point > upper - near))
    on_bound = Bounds(*(x.any(axis=1) for x in jnp.split(on_wall, [levels, len(start) - 2], 1)))
    each = [coordinates.published(name, found.point[i], levels) for i, name in enumerate(MODELS)]
    return ModelFit(
        jax.tree.map(lambda *values: jnp.stack(values), *each),
        found.log_likelihood,
        jnp.exp(found.log_probabilities).reshape(-1, *counts.shape),
        on_bound,
        found.converged,
    )
