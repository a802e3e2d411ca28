"""Maximum likelihood for the nine models, in one compiled program.

All share one vector of coordinates: the steps of d, then c, the steps of each response's criteria,
a noise or efficiency, and the weight of visibility. In these, the published parameters' ridges are
straight, every constraint is a wall, and a model's maximum is a point of those that contain it.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from metajax.checks import check_choice
from metajax.metad.confidence import families
from metajax.metad.confidence.families import Cells, mirrored
from metajax.metad.confidence.models import MODELS, OWN_PARAMETERS, Parameters
from metajax.numerics import fisher
from metajax.numerics.layout import keep_where

NESTED = {
    "ITGc": ("SDT",),
    "ITGcm": ("SDT",),
    "GN": ("SDT",),
    "PDA": ("SDT",),
    "logN": ("SDT",),
    "WEV": ("GN", "RCE"),
}
"""The models that each one contains."""

_TRUNCATED, _INDEPENDENT, _CORRELATED, _LOGNORMAL = range(4)
_LARGEST_STEP, _LARGEST_CRITERION, _LARGEST_M, _LARGEST_VISIBILITY = 20.0, 1e3, 50.0, 100.0
_MOST_SLACK, _MOST_VARIANCE = 1 - 1e-5, 25.0
_RCE_SLACK, _RCE_VISIBILITY = 1 - math.sqrt(1 / 2), math.sqrt(1 / 8)


class _Space(NamedTuple):
    family: int
    own: tuple[float, float]
    """The bounds of m, of 1 - correlation, or of the variance of the criteria's logarithms."""
    visibility: tuple[float, float] = (0, 0)


_SPACES = {
    "SDT": _Space(_TRUNCATED, (1, 1)),
    "IG": _Space(_INDEPENDENT, (0, _LARGEST_M)),
    "ITGc": _Space(_TRUNCATED, (0, _LARGEST_M)),
    "ITGcm": _Space(_TRUNCATED, (0, _LARGEST_M)),
    "GN": _Space(_CORRELATED, (0, _MOST_SLACK)),
    "PDA": _Space(_CORRELATED, (0, _MOST_SLACK)),
    "WEV": _Space(_CORRELATED, (0, _MOST_SLACK), (0, _LARGEST_VISIBILITY)),
    "RCE": _Space(_CORRELATED, (_RCE_SLACK,) * 2, (_RCE_VISIBILITY,) * 2),
    "logN": _Space(_LOGNORMAL, (0, _MOST_VARIANCE)),
}
_KEEP = math.nan
# (model, the model at whose maximum the search starts, and the last two coordinates there).
_SEARCHES = (
    ("SDT", "SDT", 1, 0),
    ("IG", "SDT", 0.5, 0),
    ("ITGc", "SDT", 1, 0),
    ("ITGcm", "SDT", 1, 0),
    ("GN", "SDT", 0, 0),
    ("GN", "SDT", 0.4, 0),
    ("PDA", "SDT", 0, 0),
    ("PDA", "SDT", 0.3, 0),
    ("RCE", "SDT", _RCE_SLACK, _RCE_VISIBILITY),
    ("WEV", "GN", _KEEP, _KEEP),
    ("WEV", "RCE", _KEEP, _KEEP),
    ("logN", "SDT", 0, 0),
    ("logN", "SDT", 1, 0),
)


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
    on_bound: Bounds
    converged: Bool[Array, ""]


def fit_models(
    counts: Float[ArrayLike, "difficulty 2 2 rating"], models: Sequence[str] = MODELS
) -> dict[str, ModelFit]:
    """Fit one table, with d rising over its difficulties. It adds no padding.

    Pure: `vmap` it over tables. It works in the precision of the counts, if they are floats.
    """
    counts = jnp.asarray(counts, jnp.result_type(counts, 1.0))
    if counts.ndim != 4 or counts.shape[1:3] != (2, 2) or counts.shape[3] < 2:
        raise ValueError(
            f"counts must have the shape [difficulty, 2, 2, ratings > 1], not {list(counts.shape)}"
        )
    fits = fit_wanted(wanted(models), counts)
    return {name: fits[name] for name in models}


def wanted(models: Sequence[str]) -> np.ndarray:
    """Which of `MODELS` to search: these, and those from which their searches start."""
    for name in models:
        check_choice("model", name, MODELS)
    needed = set(models)
    for name, source, *_ in reversed(_SEARCHES):
        needed |= {source} if name in needed else set()
    return np.isin(MODELS, list(needed))


@jax.jit
def fit_wanted(wanted: Bool[ArrayLike, " model"], counts: Array) -> dict[str, ModelFit]:
    """The choice of models is data, so that it compiles nothing. The others are not searched."""
    levels, ratings = counts.shape[0], counts.shape[-1]
    rows, seen = counts.reshape(2 * levels, -1), counts.sum(axis=(1, 2, 3)) > 0
    lower, upper = _box(seen, ratings, counts.dtype)
    which, sources, *ends = zip(*_SEARCHES, strict=True)
    plan = (
        *(np.array(list(map(MODELS.index, names))) for names in (which, sources)),
        np.array(ends, counts.dtype).T,
    )

    def search(found: fisher.Maximum, model: Array, source: Array, end: Array) -> fisher.Maximum:
        def cells(point: Array) -> Array:
            return jnp.moveaxis(_cells(model, _unpack(point, levels)), -1, 0).reshape(rows.shape)

        start = found.point[source]
        start = start.at[-2:].set(jnp.where(jnp.isnan(end), start[-2:], end))
        new = fisher.maximise(cells, rows, start, lower[model], upper[model])
        better = new.log_likelihood > found.log_likelihood[model]
        return keep_where_better(better, model, new, found)

    def keep_where_better(better, model, new, found):
        old = jax.tree.map(lambda x: x[model], found)
        new = keep_where(better, new, old)._replace(steps=old.steps + new.steps)
        return jax.tree.map(lambda every, one: every.at[model].set(one), found, new)

    def if_wanted(found: fisher.Maximum, step: tuple[Array, ...]) -> tuple[fisher.Maximum, None]:
        return lax.cond(jnp.asarray(wanted)[step[0]], search, lambda *x: x[0], found, *step), None

    start = _first_guess(levels, ratings).astype(counts.dtype)
    nothing = fisher.Maximum(start, rows[0, 0] * 0 - jnp.inf, rows * jnp.nan, np.False_, np.int_(0))
    found = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(MODELS), *x.shape)), nothing)
    found, _ = lax.scan(if_wanted, found, plan)

    near = 10 * _smallest_step(counts.dtype)
    on_wall = (lower < upper) & ((found.point < lower + near) | (found.point > upper - near))
    on_bound = Bounds(*(x.any(axis=1) for x in jnp.split(on_wall, [levels, len(start) - 2], 1)))
    probabilities = jnp.exp(found.log_probabilities).reshape(-1, *counts.shape)
    fits = ModelFit(None, found.log_likelihood, probabilities, on_bound, found.converged)
    return {
        name: jax.tree.map(lambda x, index=index: x[index], fits)._replace(
            parameters=_published(name, _unpack(found.point[index], levels))
        )
        for index, name in enumerate(MODELS)
    } | {"steps": found.steps}


class _Coordinates(NamedTuple):
    d: Array
    c: Array
    offsets: Array
    own: Array
    visibility: Array


def _unpack(point: Array, levels: int) -> _Coordinates:
    d, offsets = _running_sum(point[:levels]), _running_sum(point[levels + 1 : -2].reshape(2, -1))
    return _Coordinates(d, point[levels], offsets, point[-2], point[-1])


def _running_sum(steps: Array) -> Array:
    """As a product, which XLA compiles sooner than `cumsum`."""
    earlier = np.tri(steps.shape[-1], dtype=steps.dtype).T
    return jnp.dot(steps, earlier, precision="highest")


def _first_guess(levels: int, ratings: int) -> np.ndarray:
    return np.r_[np.full(levels, 1.5 / levels), 0, np.full(2 * ratings - 2, 2 / ratings), 1, 0]


def _smallest_step(dtype: np.dtype) -> float:
    """Criteria that coincide would leave their rating no probability, and the slopes undefined."""
    return math.sqrt(jnp.finfo(dtype).eps)


def _box(seen: Bool[Array, " difficulty"], ratings: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Each model's lower and upper bounds. What the table cannot identify is fixed at zero."""
    boxes = []
    for space in _SPACES.values():
        free = space.family in (_INDEPENDENT, _CORRELATED)
        step = (_smallest_step(dtype), _LARGEST_CRITERION)
        side = [(-_LARGEST_CRITERION, _LARGEST_CRITERION) if free else step, *[step] * (ratings - 2)]
        type_one = [*[(0, _LARGEST_STEP)] * len(seen), (-_LARGEST_STEP, _LARGEST_STEP)]
        boxes.append([*type_one, *side, *side, space.own, space.visibility])
    lower, upper = jnp.asarray(np.moveaxis(boxes, -1, 0), dtype)
    identified = jnp.r_[seen, np.ones(2 * ratings, bool), seen.sum() > 1]
    return lower, jnp.where(identified[None], upper, lower)


def _cells(model: Int[Array, ""], at: _Coordinates) -> Cells:
    def truncated() -> Cells:
        boundary = jnp.where(model == MODELS.index("ITGcm"), at.own * at.c, at.c)
        return families.truncated(at.d, at.c, at.own, boundary, at.offsets)

    def independent() -> Cells:
        return families.independent(at.d, at.c, at.own, at.offsets - _IG_SHIFT)

    def correlated() -> Cells:
        gain = jnp.where(model == MODELS.index("PDA"), 1 / (1 - at.own), 1 - at.own)
        return families.correlated(at.d, at.c, at.own, gain, at.visibility, _standard_criteria(at))

    def lognormal() -> Cells:
        # The root's slope is infinite at zero, though the likelihood's is not.
        spread = jnp.sqrt(at.own + jnp.finfo(at.own.dtype).eps)
        return families.lognormal(at.d, at.c, spread, at.offsets)

    family = jnp.array([space.family for space in _SPACES.values()])[model]
    return lax.switch(family, [truncated, independent, correlated, lognormal])


_IG_SHIFT = 1.0


def _standard_criteria(at: _Coordinates) -> Array:
    """In standard deviations of confidence. Offsets start from its mean where x is at c."""
    return at.offsets + (1 - at.own) * mirrored(at.c)[:, None] + at.visibility * at.d.mean()


def _published(model: str, at: _Coordinates) -> Parameters:
    boundary = mirrored(at.c)[:, None]
    if model == "IG":
        t, own = at.offsets - _IG_SHIFT, {"m": at.own}
    elif model == "logN":
        t, own = boundary + at.offsets * jnp.exp(at.own / 2), {"sigma": jnp.sqrt(at.own)}
    elif _SPACES[model].family == _TRUNCATED:
        t, own = at.offsets + boundary * (at.own if model == "ITGcm" else 1), {"m": at.own}
    else:
        sd = math.sqrt(1 / 2) if model == "RCE" else 1 / (1 - at.own + at.visibility)
        variance = at.own * (2 - at.own) * sd**2
        t = sd * _standard_criteria(at)
        own = {"sigma": jnp.sqrt(variance), "b": variance, "w": sd * at.visibility}
    return Parameters(at.d, at.c, -t[0], t[1], **{x: own[x] for x in OWN_PARAMETERS[model]})
