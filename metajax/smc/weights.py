"""Log weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax.numerics.layout import add_up, stage

_SLABS = 10


def normalise(
    log_weights: Float[Array, "particle system"],
) -> tuple[Float[Array, "particle system"], Float[Array, " system"]]:
    """Log weights whose weights sum to 1, and the logarithm of the sum that they had."""
    largest = log_weights.max(axis=0, keepdims=True)
    shifted = log_weights - largest
    log_sum = jnp.log(_sum_of_exp(shifted))[None]
    return shifted - log_sum, (largest + log_sum)[0]


def effective_sample_size(log_weights: Float[Array, "particle system"]) -> Float[Array, " system"]:
    """1 / sum(w^2), for normalised log weights."""
    return 1 / _sum_of_exp(2 * log_weights)


def average(values: Any, shares: Float[Array, "particle system"]) -> Any:
    """The weighted mean of a pytree of `[..., particle, system]` arrays, as one particle."""

    def mean(x: Array) -> Array:
        if x.shape[-2] == 1:  # the same for every particle, and perhaps -inf
            return x
        return _weighted_sum(x, shares)[..., None, :]

    return jax.tree.map(mean, values)


def _weighted_sum(x: Array, shares: Array) -> Array:
    """XLA's own reduction is slow, so many particles are first added in a few slabs."""
    count = x.shape[-2]
    if count < 2 * _SLABS:
        return add_up(jnp.broadcast_to(shares, x.shape) * x, axis=-2)
    width = count // _SLABS

    def terms(start: int, stop: int) -> Array:
        slab = x[..., start:stop, :]
        return jnp.broadcast_to(shares[start:stop], slab.shape) * slab

    slabs = stage(lambda: add_up([terms(i * width, (i + 1) * width) for i in range(_SLABS)]))
    return slabs.sum(axis=-2) + terms(_SLABS * width, count).sum(axis=-2)


def _sum_of_exp(logs: Float[Array, "particle system"]) -> Float[Array, " system"]:
    # Fused into the sum, exp runs in a library that is slow on the subnormals of tiny weights.
    return add_up(stage(jnp.exp, logs))
