"""Draws from discrete distributions whose options lie along the first axis."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from metajax.numerics import random
from metajax.numerics.layout import add_up, running_sum, settle

_MOST_UNROLLED_ITEMS = 8


def invert(weights: Array, target: Array) -> Int[Array, "*draw"]:
    """The first option at which the running sum of `weights` passes `target`."""
    if len(weights) == 1:
        return jnp.zeros_like(target, np.int32)
    return add_up((running_sum(weights)[:-1] <= target[None]).astype(np.int32))


def subset(
    seed: random.Seed, sizes: Float[Array, " size"], items: int, shape: tuple[int, ...]
) -> Bool[Array, "item *shape system"]:
    """A size with these probabilities, and then any set of that size, by selection sampling."""
    uniforms = settle(random.uniform(seed, (items + 1, *shape)))
    sizes = settle(jnp.expand_dims(sizes, range(1, uniforms.ndim)))
    wanted = settle(invert(sizes, uniforms[-1]).astype(uniforms.dtype))

    def select(wanted: Array, item: tuple[Array, Array]) -> tuple[Array, Array]:
        uniform, remaining = item
        taken = uniform * remaining < wanted
        return jnp.where(taken, wanted - 1, wanted), taken

    each = uniforms[:-1], jnp.asarray(np.arange(items, 0, -1), uniforms.dtype)
    return settle(lax.scan(select, wanted, each, unroll=items <= _MOST_UNROLLED_ITEMS)[1])
