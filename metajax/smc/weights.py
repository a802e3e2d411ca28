"""Log weights."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def normalise(
    log_weights: Float[Array, "particle system"],
) -> tuple[Float[Array, "particle system"], Float[Array, " system"]]:
    """Log weights whose weights sum to 1, and the logarithm of the sum that they had."""
    largest = log_weights.max(axis=0, keepdims=True)
    shifted = log_weights - largest
    log_sum = jnp.log(jnp.exp(shifted).sum(axis=0, keepdims=True))
    return shifted - log_sum, (largest + log_sum)[0]


def effective_sample_size(log_weights: Float[Array, "particle system"]) -> Float[Array, " system"]:
    """1 / sum(w^2), for normalised log weights."""
    return 1 / jnp.exp(2 * log_weights).sum(axis=0)
