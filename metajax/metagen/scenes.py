"""Work on all scenes at once, given the parameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from metajax.metagen import worlds
from metajax.metagen.parts import Model, Parts
from metajax.numerics.layout import scan

_LANES_TO_FILL = 256
_MOST_LANES_TIMES_CATEGORIES = 2**15
_NEGLIGIBLE = 1e-6


class Judgement(NamedTuple):
    """What a scene held. The axis `lane` stands between the two where the scenes are lanes."""

    presence: Float[Array, "*scene category system"]
    world: Bool[Array, "*scene category system"]
    capped: Bool[Array, "*scene system"] | None = None
    """The scene may hold more categories than the world prior computes. None where no scene can,
    so that a result's status does not keep alive the work of outputs that nobody reads."""


def map_scenes(function: Callable[[Any], Any], scenes: Any, categories: int) -> Any:
    """Apply a function of `[..., lane, system]` arrays to `[scene, ..., system]` arrays.

    Scenes become lanes, a block at a time: enough to fill the vector units when there are few
    systems, and few enough that the tables over categories and sizes stay small.
    """
    first = jax.tree.leaves(scenes)[0]
    count, systems = first.shape[0], first.shape[-1]
    lanes = min(_LANES_TO_FILL, _MOST_LANES_TIMES_CATEGORIES // categories)
    blocks = -(-count // max(1, lanes // systems))
    block = -(-count // blocks)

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


def judge(weights: worlds.Weights, chain: worlds.Chain) -> Judgement:
    """The exact judgement of each lane."""
    presence, sizes = worlds.marginals(chain)
    cut = weights.larger is worlds.Larger.IMPOSSIBLE and len(weights.size) <= len(presence)
    capped = sizes[-1] > _NEGLIGIBLE if cut else None
    return Judgement(presence, worlds.most_probable(weights), capped)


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
        judgement = judge(weights, worlds.posterior(weights))
        return blank_padding(model.observation.observed(observation), judgement)

    return map_scenes(judge_block, observations, categories)
