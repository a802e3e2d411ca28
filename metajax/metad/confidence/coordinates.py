"""One vector of coordinates for all nine models, so that one compiled program fits them.

It holds the steps of d, then c, the steps of each response's criteria, a noise or efficiency, and
the weight of visibility. In these, the published parameters' ridges are straight, every constraint
is a wall, and a model's maximum is a point of those that contain it.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from metajax.metad.confidence import families
from metajax.metad.confidence.families import Cells, mirrored
from metajax.metad.confidence.models import EXTRAS, MODELS, OWN_PARAMETERS, Parameters

_TRUNCATED, _INDEPENDENT, _CORRELATED, _LOGNORMAL = range(4)
_LARGEST_STEP, _LARGEST_CRITERION, _LARGEST_M, _LARGEST_VISIBILITY = 20.0, 1e3, 50.0, 100.0
_MOST_SLACK, _MOST_VARIANCE = 1 - 1e-5, 25.0
_RCE_SLACK, _RCE_VISIBILITY = 1 - math.sqrt(1 / 2), math.sqrt(1 / 8)
_IG_SHIFT = 1.0
"""IG's criteria begin below zero, so this makes SDT's maximum a fair start for them."""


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


class _Coordinates(NamedTuple):
    d: Array
    c: Array
    offsets: Array
    own: Array
    visibility: Array


def _unpack(point: Array, levels: int) -> _Coordinates:
    d, offsets = running_sum(point[:levels]), running_sum(point[levels + 1 : -2].reshape(2, -1))
    return _Coordinates(d, point[levels], offsets, point[-2], point[-1])


def running_sum(steps: Array) -> Array:
    """As a product, which XLA compiles sooner than `cumsum`."""
    earlier = np.tri(steps.shape[-1], dtype=steps.dtype).T
    return jnp.dot(steps, earlier, precision="highest")


def first_guess(levels: int, ratings: int) -> np.ndarray:
    return np.r_[np.full(levels, 1.5 / levels), 0, np.full(2 * ratings - 2, 2 / ratings), 1, 0]


def smallest_step(dtype: np.dtype) -> float:
    """Criteria that coincide would leave their rating no probability, and the slopes undefined."""
    return math.sqrt(jnp.finfo(dtype).eps)


def box(seen: Bool[Array, " difficulty"], ratings: int, dtype: np.dtype) -> tuple[Array, Array]:
    """Each model's lower and upper bounds. What the table cannot identify is fixed at zero."""
    boxes = []
    for space in _SPACES.values():
        free = space.family in (_INDEPENDENT, _CORRELATED)
        step = (smallest_step(dtype), _LARGEST_CRITERION)
        side = [
            (-_LARGEST_CRITERION, _LARGEST_CRITERION) if free else step,
            *[step] * (ratings - 2),
        ]
        type_one = [*[(0, _LARGEST_STEP)] * len(seen), (-_LARGEST_STEP, _LARGEST_STEP)]
        boxes.append([*type_one, *side, *side, space.own, space.visibility])
    lower, upper = jnp.asarray(np.moveaxis(np.array(boxes), -1, 0), dtype)
    identified = jnp.r_[seen, np.ones(2 * ratings, bool), seen.sum() > 1]
    return lower, jnp.where(identified[None], upper, lower)


def log_probabilities(
    model: Int[Array, ""], point: Float[Array, " axis"], levels: int
) -> Float[Array, "row cell"]:
    """Of the model at this index of `MODELS`, with a row for each difficulty and stimulus."""
    at = _unpack(point, levels)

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
    cells = lax.switch(family, [truncated, independent, correlated, lognormal])
    return jnp.moveaxis(cells, -1, 0).reshape(2 * levels, -1)


def _standard_criteria(at: _Coordinates) -> Array:
    """In standard deviations of confidence. Offsets start from its mean where x is at c."""
    return at.offsets + (1 - at.own) * mirrored(at.c)[:, None] + at.visibility * at.d.mean()


def published(model: str, point: Float[Array, " axis"], levels: int) -> Parameters:
    """The parameters that the model lacks are NaN."""
    at = _unpack(point, levels)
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
    named = {x: own[x] if x in OWN_PARAMETERS[model] else at.c * jnp.nan for x in EXTRAS}
    return Parameters(at.d, at.c, -t[0], t[1], **named)
