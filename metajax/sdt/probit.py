"""The normal quantile of probabilities too small for a float."""

import math

import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array, Float


def probit_of_log(log_p: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The z for which log Phi(z) = `log_p`. Accurate in the lower tail, however far."""
    limit = 0.4 * math.log(jnp.finfo(log_p.dtype).tiny)
    far = jnp.minimum(log_p, limit)
    square = -2 * far
    for _ in range(3):  # Phi(z) = phi(z) / |z| * (1 - 1/z^2 + 3/z^4 - ...)
        square = -2 * far - jnp.log(2 * math.pi * square) - (2 - 5 / square) / square
    near = ndtri(jnp.exp(jnp.where(log_p < limit, limit, log_p)))
    return jnp.where(log_p < limit, -jnp.sqrt(square), near)
