"""Equally weighted samples of weighted particles."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from metajax.numerics import random
from metajax.numerics.layout import add_up, choose, running_sum, settle

_IN_BOUNDS: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
_FEW_PARTICLES = 12


def multinomial(
    seed: random.Seed, log_weights: Float[Array, "particle system"]
) -> Int[Array, "particle system"]:
    """Independent ancestors, for normalised log weights."""
    return _ancestors_at(random.uniform(seed, log_weights.shape[:1]), log_weights)


def systematic(
    seed: random.Seed, log_weights: Float[Array, "particle system"]
) -> Int[Array, "particle system"]:
    """Ancestors at evenly spaced positions: each particle's share, rounded up or down."""
    count = len(log_weights)
    ranks = jnp.arange(count, dtype=log_weights.dtype)[:, None]
    return _ancestors_at((ranks + random.uniform(seed, (1,))) / count, log_weights)


def take(particles: Any, ancestors: Int[Array, "particle system"]) -> Any:
    """The particles that `ancestors` name, from a pytree of `[..., particle, system]` arrays."""
    count, systems = ancestors.shape
    cells = settle((ancestors * systems + jnp.arange(systems, dtype=jnp.int32)[None]).ravel())

    def take_leaf(leaf: Array) -> Array:
        if count <= _FEW_PARTICLES:
            return choose(jnp.moveaxis(leaf, -2, 0)[..., None, :], settle(ancestors))
        return leaf.reshape(-1, cells.size).at[:, cells].get(**_IN_BOUNDS).reshape(leaf.shape)

    return settle(jax.tree.map(take_leaf, settle(particles)))


def tally(choices: Int[Array, "particle system"], options: int) -> Int[Array, "option system"]:
    """How often each option was chosen: of ancestors, each particle's number of offspring."""
    systems = choices.shape[-1]
    cells = choices * systems + jnp.arange(systems, dtype=jnp.int32)[None]
    counts = jnp.zeros(options * systems, jnp.int32).at[cells].add(1, **_IN_BOUNDS)
    return counts.reshape(options, systems)


def _ancestors_at(positions: Array, log_weights: Array) -> Array:
    """Invert the weights' CDF by bisection.

    The CDF is in integers, whose sums are exact in any order: a particle of zero weight is never
    picked, which rounding in a parallel float sum would allow.
    """
    count, systems = log_weights.shape
    cdf = settle(running_sum(settle((jnp.exp(log_weights) * 2.0**30 + 0.5).astype(jnp.int32))))
    total = cdf[-1:]
    targets = jnp.minimum((positions * total.astype(positions.dtype)).astype(jnp.int32), total - 1)
    if count <= _FEW_PARTICLES:
        return add_up((cdf[:, None] <= targets[None]).astype(jnp.int32))
    system, targets = jnp.arange(systems, dtype=jnp.int32)[None], settle(targets)
    below = jnp.zeros_like(targets)
    for level in reversed(range((count - 1).bit_length())):
        probe = jnp.minimum(below + (1 << level), count - 1)
        reached = cdf.ravel().at[(probe - 1) * systems + system].get(**_IN_BOUNDS)
        # A select here compiles to a branch, which a core mispredicts half the time.
        below = settle(probe + ((targets - reached) >> 31) * (probe - below))
    return below
