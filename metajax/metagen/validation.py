"""Users' counts and options, checked at the edge of the kernels."""

import enum
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool

from metajax.checks import check_choice, check_count
from metajax.metagen.counts import Counts
from metajax.metagen.engines import ENGINES
from metajax.metagen.model import MOST_FRAMES
from metajax.metagen.parts import Model

MOST_CATEGORIES = 100_000
MOST_PARTICLES = 10_000_000
MOST_CELLS = 100_000_000
"""In any one table of one system. Near it, that system takes several GiB."""


class Status(enum.IntEnum):
    """How inference went. Outside `jit` and `vmap`, the two failures raise `ValueError`."""

    OK = 0
    INVALID_INPUT = 1
    """Impossible counts or priors. Numbers are NaN, counts are -1 and worlds are empty."""
    SIZE_CAP_REACHED = 2
    """A scene may hold more than the model's `size_cap` categories. Results are blank as above."""
    INTERVALS_NOT_MIXED = 3
    """The data say too little for the sampler to mix. The intervals are NaN; the rest holds."""


def check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise ValueError(
            f"model must be a MetaGen model such as paper_model(), not a {type(model).__name__}"
        )


def check_method(method: Any, particles: Any) -> int:
    """The number of particles to use."""
    check_choice("method", method, ENGINES)
    if particles is None:
        return ENGINES[method].particles
    count = check_count("particles", particles, most=MOST_PARTICLES)
    if method == "em" and count != 1:
        raise ValueError("method 'em' has no particles: leave the option out")
    return count


def check_size(model: Model, categories: int, *, scenes: int = 1, particles: int = 1) -> None:
    """Refuse at once what would not fit in memory."""
    tables = {
        "scenes x categories": (scenes, categories),
        "particles x categories x scene sizes": (
            particles,
            categories,
            model.world.sizes(categories),
        ),
    }
    for name, shape in tables.items():
        if math.prod(map(int, shape)) > MOST_CELLS:
            given = " x ".join(f"{length:,}" for length in shape)
            raise ValueError(f"{name} is {given}, over the limit of {MOST_CELLS:,}: reduce one")


def check_room_in_prior(model: Any, categories: int) -> None:
    """A simulation must not quietly lose the scenes that are too large for the cap."""
    capped = model.world.sizes(categories) <= categories
    if capped and not isinstance(model.world.mean, jax.core.Tracer):
        with jax.ensure_compile_time_eval():
            if model.world.log_size_probabilities(categories)[-1] > math.log(1e-6):
                raise_if_known(Status.SIZE_CAP_REACHED)


def check_counts(detected: Any, frames: Any, axes: tuple[str, ...]) -> Counts:
    """Counts with the leading `axes`. Values that are known now are checked now."""
    if (
        hasattr(detected, "loc")
        and hasattr(frames, "loc")
        and not detected.index.equals(frames.index)
    ):
        raise ValueError("detected and frames must have the same index, in the same order")
    detected, frames = _as_array("detected", detected), _as_array("frames", frames)
    names = ", ".join((*axes, "categories"))
    if detected.ndim != len(axes) + 1 or 0 in detected.shape:
        raise ValueError(
            f"detected must have the shape [{names}], none of them 0, not {list(detected.shape)}"
        )
    if frames.shape != detected.shape[:-1]:
        raise ValueError(
            f"frames must have the shape {list(detected.shape[:-1])}, one count for each scene of "
            f"detected, not {list(frames.shape)}"
        )
    check_count("the number of categories", detected.shape[-1], most=MOST_CATEGORIES)
    if not any(isinstance(counts, jax.core.Tracer) for counts in (detected, frames)):
        _refuse("frames", frames, MOST_FRAMES, "the most that a scene can have")
        _refuse("detected", detected, frames[..., None], "the scene's frames")
    return Counts(detected, frames)


def possible(counts: Counts) -> Bool[Array, " system"]:
    """Whether each system's counts could have been observed, for those that arrive traced."""
    detected, frames = counts
    if not all(jnp.issubdtype(x.dtype, jnp.integer) for x in counts):
        detected, frames = detected.astype(float), frames.astype(float)
    else:
        detected, frames = detected.astype(int), frames.astype(int)
    frames = frames[..., None, :]
    fine = _whole(frames, MOST_FRAMES) & _whole(detected, frames)
    return fine.all(axis=range(fine.ndim - 1))


def raise_if_known(status: ArrayLike) -> None:
    if isinstance(status, jax.core.Tracer):
        return
    status = int(np.asarray(status))  # compared as an array, it would compile a program
    if status == Status.SIZE_CAP_REACHED:
        raise ValueError(
            "a scene may hold more categories than the model computes: "
            "assume priors that are nearer the truth, or give paper_model a larger size_cap"
        )
    if status == Status.INVALID_INPUT:
        raise ValueError("the model's priors, or an earlier scene's counts, are impossible")


def _as_array(name: str, value: Any) -> Any:
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
    if traced:
        return jnp.asarray(value)
    array = np.ma.asarray(value)
    try:
        if array.dtype.kind in "biufO":
            return np.ma.filled(array.astype(float), np.nan)
    except TypeError, ValueError:
        pass
    raise ValueError(f"{name} must hold numbers and no gaps, not values of type {array.dtype}")


def _whole(counts: Any, most: Any) -> Any:
    return (counts >= 0) & (counts <= most) & (counts == counts // 1)


def _refuse(name: str, counts: np.ndarray, most: Any, limit: str) -> None:
    with np.errstate(invalid="ignore"):
        wrong = np.argwhere(~_whole(counts, most))
    if len(wrong):
        place = tuple(int(index) for index in wrong[0])
        raise ValueError(
            f"{name}{list(place) or ''} is {counts[place]:.15g}: expected a whole number from 0 to "
            f"{np.broadcast_to(most, counts.shape)[place]:.0f}, {limit}"
        )
