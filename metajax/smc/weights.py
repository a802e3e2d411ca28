"""Log weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax.numerics.layout import add_up, fold, settle


def normalise(
    log_weights: Float[Array, "particle system"],
) -> tuple[Float[Array, "particle system"], Float[Array, " system"]]:
    """Log weights whose weights sum to 1, and the logarithm of the sum that they had."""
    largest = settle(fold(jnp.maximum, log_weights))[None]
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
        return add_up(jnp.broadcast_to(shares, x.shape) * x, axis=-2)[..., None, :]

    return jax.tree.map(mean, values)


def _sum_of_exp(logs: Float[Array, "particle system"]) -> Float[Array, " system"]:
    return settle(add_up(settle(jnp.exp(logs))))
