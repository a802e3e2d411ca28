"""Work on all scenes at once, given the parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from metajax.metagen.parts import Model, Parts, Posterior, Weights
from metajax.numerics.layout import scan, settle

# Scenes x categories in a block: over all of a few systems, and for each of many.
_CELLS_IN_A_BLOCK, _CELLS_OF_A_SYSTEM = 2**13, 2**9


class Judgement(NamedTuple):
    """What a scene held. The axis `lane` stands between the two where the scenes are lanes."""

    presence: Float[Array, "*scene category system"]
    world: Bool[Array, "*scene category system"]
    capped: Bool[Array, "*scene system"] | None = None
    """The scene may hold more categories than the world prior computes. None where no scene can,
    so that a result's status does not keep alive the work of outputs that nobody reads."""


def map_scenes(function: Callable[[Any], Any], scenes: Any, categories: int) -> Any:
    """Apply a function of `[..., lane, system]` arrays to `[scene, ..., system]` arrays.

    Scenes become lanes: all at once, or a block at a time if its tables would leave the cache.
    """
    count, *_, systems = jax.tree.leaves(scenes)[0].shape
    cells = max(_CELLS_IN_A_BLOCK // systems, _CELLS_OF_A_SYSTEM)
    blocks = -(-count // max(1, cells // categories))
    block = -(-count // blocks)
    if blocks == 1:
        results = settle(function(jax.tree.map(lambda x: jnp.moveaxis(x, 0, -2), scenes)))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -2, 0), results)

    def to_blocks(x: Array) -> Array:
        x = jnp.pad(x, [(0, blocks * block - count)] + [(0, 0)] * (x.ndim - 1))
        return jnp.moveaxis(x.reshape(blocks, block, *x.shape[1:]), 1, -2)

    def from_blocks(x: Array) -> Array:
        return lax.collapse(jnp.moveaxis(x, -2, 1), 0, 2)[:count]

    _, results = scan(lambda _, x: (None, function(x)), None, jax.tree.map(to_blocks, scenes))
    return jax.tree.map(from_blocks, results)


def as_lane(scene: Any) -> Any:
    return jax.tree.map(lambda x: x[..., None, :], scene)


def from_lane(scene: Any) -> Any:
    return jax.tree.map(lambda x: x[..., 0, :], scene)


def observed(model: Model, observations: Any) -> Bool[Array, "scene system"]:
    """False for padding."""
    return jax.vmap(model.observation.observed)(as_lane(observations))[:, 0]


def judge(weights: Weights, posterior: Posterior) -> Judgement:
    """The exact judgement of each lane."""
    world = weights.most_probable()
    return Judgement(posterior.presence(), world, posterior.capped(world))


def reached_cap(*judgements: Judgement) -> Bool[Array, " system"] | bool:
    """Whether any scene of a system was capped."""
    flags = [each.capped for each in judgements if each.capped is not None]
    return jnp.vstack(flags).any(axis=0) if flags else False


def blank_padding(observed: Bool[Array, "lane system"], judgement: Any) -> Any:
    """A scene without frames holds nothing."""
    return jax.tree.map(
        lambda x: jnp.where(jnp.broadcast_to(observed, x.shape), x, jnp.zeros_like(x)), judgement
    )


def judge_exactly(model: Model, parameters: Parts, observations: Any, categories: int) -> Judgement:
    """Every scene's posterior over worlds at fixed parameters."""

    def judge_block(observation: Any) -> Any:
        weights, _ = model.weigh(parameters, observation)
        judgement = judge(weights, weights.posterior())
        return blank_padding(model.observation.observed(observation), judgement)

    return map_scenes(judge_block, observations, categories)
