"""The paper's model, and the checks on the priors that a user gives it."""

from typing import Any

import jax
import numpy as np
from jaxtyping import ArrayLike

from metajax.checks import check_count
from metajax.metagen.counts import IndependentFrames
from metajax.metagen.parts import Model
from metajax.metagen.scene_size import PoissonSize
from metajax.numerics.beta import Beta

MOST_FRAMES = 2**24
"""Beyond this, float32 cannot tell a count from the next."""


def paper_model(
    *,
    false_alarm: tuple[ArrayLike, ArrayLike] = (2.0, 10.0),
    miss: tuple[ArrayLike, ArrayLike] = (2.0, 10.0),
    mean_objects: ArrayLike = 1.0,
    allow_empty: bool = False,
    frames: tuple[int, int] = (5, 15),
    size_cap: int = 100,
) -> Model:
    """The priors of Berke et al. (2020), for any number of categories.

    Args:
        false_alarm: alpha and beta of the Beta prior; numbers, or one for each category.
        miss: the same for the miss rates.
        mean_objects: the Poisson mean of the number of categories in a scene, before truncation.
        allow_empty: whether a scene may hold nothing. In the paper none does.
        frames: the least and the most frames of a simulated scene. Inference does not use it.
        size_cap: the most categories in one scene that are computed. Cost is proportional to it,
            or to the number of categories if that is smaller. Reaching it is an error.
    """
    fewest, most = _pair("frames", frames)
    fewest = check_count("the least number of frames", fewest, most=MOST_FRAMES)
    most = check_count("the most frames", most, least=fewest, most=MOST_FRAMES)
    if allow_empty not in (True, False):
        raise ValueError(f"allow_empty must be True or False, not {allow_empty!r}")
    world = PoissonSize(
        _number("mean_objects", mean_objects, 0.01, 1000, most_axes=0),
        bool(allow_empty),
        check_count("size_cap", size_cap, least=2),
    )
    priors = [
        Beta(*(_number(f"the {name} prior", x, 1e-3, 1e9, most_axes=1) for x in _pair(name, pair)))
        for name, pair in (("false_alarm", false_alarm), ("miss", miss))
    ]
    return Model(world, IndependentFrames(priors[0], priors[1], (fewest, most)))


def describe(model: Any) -> dict[str, Any]:
    """The arguments of `paper_model` that give this model, as JSON holds them."""
    world, observation = model.world, model.observation
    return {
        "false_alarm": [np.asarray(x).tolist() for x in observation.false_alarm],
        "miss": [np.asarray(x).tolist() for x in observation.miss],
        "mean_objects": float(world.mean),
        "allow_empty": world.allow_empty,
        "frames": list(observation.frames),
        "size_cap": world.size_cap,
    }


def _pair(name: str, value: Any) -> Any:
    if not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"{name} must be a pair of numbers, not {value!r}")
    return value


def _number(name: str, value: Any, least: float, most: float, most_axes: int) -> Any:
    """A prior's parameter. A traced one cannot be refused, so out of range it becomes NaN."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        value = jax.numpy.asarray(value)
        return jax.numpy.where((value >= least) & (value <= most), value, np.nan)
    array = np.asarray(value)
    numeric = array.dtype.kind in "iuf" and array.ndim <= most_axes
    if not (numeric and np.all((array >= least) & (array <= most))):
        raise ValueError(f"{name} takes numbers from {least:g} to {most:g}, not {value!r}")
    return array.astype(float)
