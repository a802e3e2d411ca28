"""Normal tails and quantiles, for probabilities too small for a float."""

import math
from typing import Any

import jax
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


@jax.custom_jvp
def log_tail(z: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """log P(Z > z). Unlike `log_ndtr` it keeps its digits near 0, where differences need them."""
    limit = math.sqrt(-1.6 * math.log(jnp.finfo(z.dtype).tiny))
    smaller, inverse = 0.5 * jax.lax.erfc(jnp.abs(z) * math.sqrt(0.5)), 1 / (z * z)
    series = 1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse * (1 - 7 * inverse)))
    far = z > limit
    upper = jnp.log(jnp.where(far, series / (z * math.sqrt(2 * math.pi)), smaller))
    return jnp.where(z < 0, jnp.log1p(-smaller), upper - jnp.where(far, z * z / 2, 0))


@log_tail.defjvp
def _log_tail_slope(primals: Any, tangents: Any) -> tuple[Array, Array]:
    (z,), (change,) = primals, tangents
    value = log_tail(z)
    return value, -jnp.exp(-z * z / 2 - 0.5 * math.log(2 * math.pi) - value) * change
