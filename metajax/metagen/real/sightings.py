"""Real scenes as lists of detections, and what both models of them share.

Most categories are not detected in most scenes, and most sources see few of them, so a block of
scenes is held as flat lists. Its scenes are the lanes, unless it has one scene: then particles are.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from metajax.metagen.parts import PerCategory

THRESHOLDS = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
"""The lower ends of the bins of scores. Detections without a score are in the last."""
BINS = len(THRESHOLDS)
MID_SCORES = (THRESHOLDS + np.append(THRESHOLDS[1:], 1)) / 2
_RULED_OUT = -100.0


class Sightings(NamedTuple):
    """A block of scenes. Inside a kernel, each array ends in a lane and a system axis of 1.

    A view is one source's frames of one scene. Its detections of a category, one a frame at most,
    are a run, listed from the highest score down. With one class a scene, a whole view is a run.
    """

    scene: Int[Array, " detection"]
    cell: Int[Array, " detection"]
    """Its place in a table `[source, category, bin]`."""
    rank: Any
    """How many came before it in its run. None, as is `repeat`, if each view is one label."""
    repeat: Any
    """How many of those were alike: in the same bin or, with one class a scene, of that class."""
    run: Float[Array, " detection"]
    """The length of its run without the lowest bin, but at least 1; 0 marks padding."""
    frames: Float[Array, " detection"]
    """Those of its view."""
    view_scene: Int[Array, " view"]
    view_kind: Int[Array, " view"]
    """Views of one kind have the same source and number of frames."""
    kind_source: Int[Array, " kind"]
    kind_frames: Float[Array, " kind"]
    scene_frames: Float[Array, " scene"]
    trust: Float[Array, " scene"]
    """The power to which its likelihood is raised: under 1 where sources err together."""
    known: Int[Array, "category scene"]
    """1 where the category is known to be present, -1 where absent, and otherwise 0."""

    def bare(self) -> "Sightings":
        return jax.tree.map(lambda x: x[..., 0, 0], self)


class SeesSightings:
    """The part of `ObservationModel` that does not depend on the model."""

    def log_likelihood(self, parameters: Any, observation: Sightings) -> tuple[Array, Array]:
        raise NotImplementedError

    def log_predictive(self, belief: Any, observation: Sightings) -> tuple[Array, Array]:
        """Approximate: a belief's `mean` is as much more dispersed as the belief is unsure."""
        return self.log_likelihood(belief.mean(), observation)

    def needs_care(self, belief: Any, observation: Sightings) -> Bool[Array, "lane system"]:
        return jnp.zeros((1, 1), bool)

    def observed(self, observation: Sightings) -> Bool[Array, "lane system"]:
        return observation.scene_frames[:, 0] > 0


def by_scene(
    values: PerCategory, seen: Sightings
) -> Float[Array, "scene category particle system"]:
    categories, _, systems = values.shape
    return values.reshape(categories, len(seen.scene_frames), -1, systems).swapaxes(0, 1)


def by_category(values: Float[Array, "scene category particle system"]) -> PerCategory:
    return jax.lax.collapse(values.swapaxes(0, 1), 1, 3)


def rows(table: Array, places: Array) -> Array:
    return table.at[places].get(mode="promise_in_bounds")


def add_rows(values: Array, places: Array, length: int) -> Array:
    zeros = jnp.zeros((length, *values.shape[1:]), values.dtype)
    return zeros.at[places].add(values, mode="promise_in_bounds")


def add_real_rows(values: Array, places: Array, length: int, seen: Sightings) -> Array:
    """Of detections. Sending padding out of bounds is cheaper than masking its values."""
    zeros = jnp.zeros((length, *values.shape[1:]), values.dtype)
    return zeros.at[jnp.where(seen.run > 0, places, length)].add(values, mode="drop")


def column(values: Array, axes: int) -> Array:
    """One value a row, against a table with so many more axes."""
    return values.reshape(*values.shape, *[1] * axes)


def obey_known(seen: Sightings, absent: Array, present: Array) -> tuple[Array, Array]:
    """Rule out the log likelihoods that contradict what is known."""
    known = seen.known[..., None]
    # No evidence may outweigh it, and the offset that all worlds share must keep its digits.
    return (
        jnp.where(known > 0, present + _RULED_OUT, absent),
        jnp.where(known < 0, absent + _RULED_OUT, present),
    )


def guess_or_known(seen: Sightings, guess: PerCategory) -> PerCategory:
    known = seen.known[..., None]
    return jnp.where(known == 0, guess, (known > 0).astype(float))


def lone_weights(seen: Sightings) -> Float[Array, " detection"]:
    """How far a detection's score is taken at face value: nothing else speaks of a lone frame."""
    return (
        0.15 * jnp.minimum(seen.run, 1) / jnp.maximum(rows(seen.scene_frames, seen.scene), 1) ** 2
    )
