"""Choices and confidence (Rouault et al. 2019, eqs. 1 to 3).

The side of the stimulus is left out, since by symmetry only being right matters.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import log_ndtr, ndtri
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from metajax.numerics import normal, random
from metajax.numerics.layout import add_up, settle

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_REACH = 6.8
"""Standard deviations beyond which a normal density is under 1e-10 of its peak."""


class Percept(NamedTuple):
    correct: Bool[Array, "*trial"]
    confidence: Float[Array, "*trial"]


def k_ch_from_accuracy(accuracy: ArrayLike, mean_dot_difference: ArrayLike) -> Any:
    """Half of d', for each unit of dot difference (eq. 4). NumPy arrays stay in NumPy."""
    probit = normal.quantile(accuracy) if isinstance(accuracy, np.ndarray) else ndtri(accuracy)
    return probit / mean_dot_difference


@jax.jit
def perceive(
    key: PRNGKeyArray, k_ch: ArrayLike, k_conf: ArrayLike, dot_difference: ArrayLike
) -> Percept:
    """Draw X ~ Normal(k_ch * delta, 1); confidence is sigmoid(2 k_conf * delta * |X|)."""
    k_ch, k_conf, delta = jnp.broadcast_arrays(k_ch, k_conf, dot_difference)
    quantile = random.uniform(random.seed_from(key), delta.shape)
    return percept_at(quantile, k_ch * delta, k_conf * delta)


def percept_at(quantile: Array, signal: Array, assumed_signal: Array) -> Percept:
    """The trial whose noise is at this quantile."""
    centred = 2 * quantile - 1
    sample = signal + math.sqrt(2) * settle(random.erf_inv(settle(centred)))
    # The same as sample > 0, but a reader of `correct` alone is spared the inverse.
    correct = centred > -lax.erf(signal * math.sqrt(0.5))
    return Percept(correct, 0.5 + 0.5 * jnp.tanh(assumed_signal * jnp.abs(sample)))


@jax.jit
def expected_confidence(
    k_ch: ArrayLike, k_conf: ArrayLike, dot_difference: ArrayLike, correct: ArrayLike
) -> Float[Array, "*trial"]:
    """The mean confidence on correct trials, or on errors.

    One minus confidence falls like exp(-slope * |X|), which shifts the normal's mass by -slope. The
    quadrature follows that mass, so it holds for any sensitivities.
    """
    k_ch, k_conf, delta, correct = jnp.broadcast_arrays(k_ch, k_conf, dot_difference, correct)
    mean, slope = jnp.where(correct, 1.0, -1.0) * k_ch * delta, 2.0 * k_conf * delta
    centre = lax.stop_gradient(mean - slope)
    low = jnp.maximum(centre - _REACH, 0)
    half = (centre + jnp.sqrt(jnp.minimum(centre, 0) ** 2 + _REACH**2) - low) / 2
    log_mass = log_ndtr(mean) + 0.5 * math.log(2 * math.pi)

    def doubt_at(node: Array, weight: Array) -> Array:
        sample = low + half * (node + 1)
        return (
            weight
            * jnp.exp(-0.5 * (sample - mean) ** 2 - log_mass)
            / (1 + jnp.exp(jnp.minimum(slope * sample, 40)))
        )

    rule = (jnp.asarray(x, mean.dtype) for x in (_NODES, _WEIGHTS))
    return 1 - half * add_up(settle(jax.vmap(doubt_at)(*rule)))
