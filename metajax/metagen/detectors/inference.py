"""The mode of a log joint, for every model here, and the check that it was reached."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

type Vector = Float[np.ndarray, " parameter"]

MOST_PASSES = 2000
_MEMORY, _MOST_REMEMBERED = 20, 50_000_000
_LONGEST_STEP = 2.0
_ROUNDING = 2e-5
# A parameter has settled within this share of its standard deviation, or this much of a logit.
_SETTLED_SD, _SETTLED_LOGIT = 0.02, 0.002
# Passes over a large file are dear, so there that holds for the root mean square over parameters.
_LARGE, _WORST = 100_000, 10


class NotConverged(ValueError):
    """The search ended short of a mode, so there is no result."""


class Slope[Extra](NamedTuple):
    """A log joint at one point."""

    value: float
    gradient: Vector
    curvature: Vector
    """Roughly the diagonal of the negative Hessian. It scales the steps."""
    terms: float
    """How many observations the value sums, which sets its rounding error."""
    extra: Extra


class Mode[Extra](NamedTuple):
    point: Vector
    slope: Slope[Extra]
    passes: int


def find_mode[Extra](evaluate: Callable[[Vector], Slope[Extra]], start: Vector) -> Mode[Extra]:
    """L-BFGS, preconditioned by the curvature. Raises `NotConverged` unless the gradient vanishes.

    A float32 sum over millions of detections is too coarse for the line searches of SciPy and
    Optax, so where two values differ by rounding alone, the gradient decides.
    """
    point, here, passes = start, evaluate(start), 1
    history: deque[tuple[Vector, Vector, float]] = deque(
        maxlen=int(np.clip(_MOST_REMEMBERED // (2 * len(start)), 3, _MEMORY))
    )
    while not (distance := _distance(here)) < 1:
        step = _direction(here, history)
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        while True:
            if passes >= MOST_PASSES or not np.isfinite(distance):
                raise NotConverged(
                    f"the fit did not converge in {passes:,} passes over the data, so it gives no "
                    "result. Check the columns that were read, and any priors that you set"
                )
            there, passes = evaluate(point + step), passes + 1
            if _is_better(here, there, step):
                break
            step *= 0.3
        change = here.gradient - there.gradient
        if (bend := float(step @ change)) > 0:
            history.append((step, change, bend))
        else:
            history.clear()
        point, here = point + step, there
    return Mode(point, here, passes)


def _distance[Extra](at: Slope[Extra]) -> float:
    """From the mode, in tolerances."""
    allowed = np.maximum(_SETTLED_SD * np.sqrt(at.curvature), _SETTLED_LOGIT * at.curvature)
    each = np.abs(at.gradient) / allowed
    if at.terms < _LARGE:
        return float(each.max())
    return float(np.maximum(np.sqrt(np.mean(each**2)), each.max() / _WORST))


def _direction[Extra](at: Slope[Extra], history: deque[tuple[Vector, Vector, float]]) -> Vector:
    direction, shares = at.gradient.copy(), []
    for step, change, bend in reversed(history):
        shares.append(float(step @ direction) / bend)
        direction -= shares[-1] * change
    direction /= at.curvature
    if history:
        _, change, bend = history[-1]
        direction *= bend / float(change @ (change / at.curvature))
    for (step, change, bend), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(change @ direction) / bend) * step
    return direction


def _is_better[Extra](here: Slope[Extra], there: Slope[Extra], step: Vector) -> bool:
    gain, promised = there.value - here.value, float(here.gradient @ step)
    if abs(gain) < _ROUNDING * (here.terms + abs(here.value)):
        gain = (promised + float(there.gradient @ step)) / 2
    return gain > 1e-4 * promised and bool(np.isfinite(there.gradient).all())
