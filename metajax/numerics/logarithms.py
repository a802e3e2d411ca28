"""Logarithms for inner loops, in float32 at under half the cost of XLA's.

They are for positive, finite numbers, and pass NaN on. Other floats get XLA's own.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

# (log(1 + m) - m) / m^2 for 1 + m between the roots of 1/2 and 2, to a relative 6e-8.
_LOG_SERIES = (
    *(0.0878726551, -0.14159647, 0.148347868, -0.165884885),
    *(0.199720497, -0.250011477, 0.333336706, -0.499999971),
)
# 2 atanh(s) / s as a cubic in s^2, good to 6e-9 for |s| up to 0.205.
_ATANH_SERIES = (0.305313762, 0.399477579, 0.666671083, 2.0)
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127
_ROOT_OF_A_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))


def polynomial(coefficients: Sequence[float], x: Array) -> Array:
    """Horner's rule, from the highest power down."""
    value = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


@jax.jit
def log(x: Array) -> Array:
    return _log(x) if x.dtype == np.float32 else jnp.log(x)


@jax.jit
def log_quotient(above: ArrayLike, below: ArrayLike, excess: ArrayLike | None = None) -> Array:
    """log(above / below), with its relative accuracy kept near 0.

    Give `excess`, which is above - below, where it is known to more digits than subtraction leaves.
    """
    dtype = jnp.result_type(above, below, float)
    excess = jnp.subtract(above, below) if excess is None else excess
    above, below, excess = (x.astype(dtype) for x in jnp.broadcast_arrays(above, below, excess))
    if dtype != np.float32:
        near = jnp.abs(excess) < below / 2
        return jnp.where(near, jnp.log1p(excess / below), jnp.log(above / below))
    # After the nearest power of two, log(a / b) = 2 atanh((a - b) / (a + b)) of two close numbers.
    power = (_bits(above) - _bits(below) + (1 << _FRACTION_BITS - 1)) >> _FRACTION_BITS
    scaled = below * _two_to_the(power)
    s = lax.select(power == 0, excess, above - scaled) / (above + scaled)
    return polynomial(_ATANH_SERIES, s * s) * s + power.astype(dtype) * math.log(2)


def log1p(x: Array) -> Array:
    return log_quotient(1 + x, 1.0, x)


def _log(x: Array) -> Array:
    power = (_bits(x) - _ROOT_OF_A_HALF) >> _FRACTION_BITS
    m = x * _two_to_the(-power) - 1
    return polynomial(_LOG_SERIES, m) * (m * m) + m + power.astype(x.dtype) * math.log(2)


def _bits(x: Array) -> Array:
    """Read as an integer, a float is nearly its own logarithm."""
    return lax.bitcast_convert_type(x, np.int32)


def _two_to_the(power: Array) -> Array:
    return lax.bitcast_convert_type((power + _EXPONENT_BIAS) << _FRACTION_BITS, np.float32)
