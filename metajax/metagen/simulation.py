"""Visual systems, worlds and detections drawn from the model."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from metajax.checks import check_count
from metajax.metagen import parts, validation
from metajax.metagen.counts import IndependentFrames
from metajax.metagen.parts import Model
from metajax.metagen.scenes import from_lane, map_scenes
from metajax.numerics import random
from metajax.numerics.layout import settle, systems_last


class Simulation(NamedTuple):
    """One visual system's true rates, the scenes that it saw, and what it reported."""

    false_alarm: Float[Array, " category"]
    miss: Float[Array, " category"]
    worlds: Bool[Array, "scene category"]
    detected: Int[Array, "scene category"]
    frames: Int[Array, " scene"]


def simulate(
    key: PRNGKeyArray, model: Model, *, scenes: int = 75, categories: int = 5
) -> Simulation:
    """Draw one visual system and its scenes. Pure: `vmap` it over keys for more."""
    validation.check_model(model)
    scenes = check_count("scenes", scenes)
    categories = check_count("categories", categories, most=validation.MOST_CATEGORIES)
    validation.check_size(model, categories, scenes=scenes)
    validation.check_room_in_prior(model, categories)
    return _simulate(key, model, scenes, categories, has_few_frames(model))


def has_few_frames(model: Model) -> bool:
    """Whether every scene is known to be so short that drawing it needs no loop."""
    most = _paper_observation(model).frames[1]
    return not isinstance(most, jax.core.Tracer) and bool(most <= random.FEW_TRIALS)


def _paper_observation(model: Model) -> IndependentFrames:
    if not isinstance(model.observation, IndependentFrames):
        raise ValueError("only the paper's observation model can be simulated")
    return model.observation


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def _simulate(
    key: PRNGKeyArray, model: Model, scenes: int, categories: int, few_frames: bool
) -> Simulation:
    kernel = functools.partial(
        simulate_systems, scenes=scenes, categories=categories, few_frames=few_frames
    )
    return systems_last(kernel)(model, random.key_words(key))


def simulate_systems(
    model: Model, seed: random.Seed, scenes: int, categories: int, few_frames: bool = False
) -> Simulation:
    """`simulate`, with systems on the last axis."""
    fewest, most = _paper_observation(model).frames
    parameter_seed, scene_seed = random.branch(seed)
    parameters = parts.draw(parameter_seed, model.prior(categories, (1, seed.shape[-1])))
    false_alarm, miss = parameters.observation

    def draw_scenes(seed: random.Seed) -> tuple[Array, Array, Array]:
        world_seed, frame_seed, detection_seed = random.branch(seed, 3)
        world = model.draw_world(world_seed, parameters, categories, ())
        frames = settle(fewest + jnp.floor(random.uniform(frame_seed, ()) * (most - fewest + 1)))
        chance = jnp.where(world, 1 - miss, false_alarm)
        trials = jnp.broadcast_to(frames, chance.shape)
        detected = random.binomial(detection_seed, trials, chance, None if few_frames else most)
        return world, detected, frames

    world, detected, frames = map_scenes(draw_scenes, random.branch(scene_seed, scenes), categories)
    rates = from_lane(parameters.observation)
    return Simulation(
        rates.false_alarm, rates.miss, world, detected.astype(jnp.int32), frames.astype(jnp.int32)
    )
