"""Normal tails, for probabilities too small for a float."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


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
