"""Derivatives of the ratings' likelihood by the criteria, for Newton's method.

Each criterion touches only its two neighbouring ratings, so the Hessian is tridiagonal, and a step
costs time linear in the ratings.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array

from metajax import sdt
from metajax.metad.likelihood import log_probabilities
from metajax.numerics.layout import add_up


class Derivatives(NamedTuple):
    """By each of the `distances`, as `[stimulus, response, rating, ...]`."""

    log_probabilities: Array
    slope: Array
    diagonal: Array
    neighbour: Array
    """The second derivative by a distance and the next."""


def derivatives(counts: Array, z: Array) -> Derivatives:
    log_tails = sdt.log_tail(z)
    log_p = log_probabilities(log_tails)
    # `above` and `below` are a criterion's density over the mass of the rating on either side;
    # below the boundary stands the whole response, which divides.
    log_density = -z * z / 2 - 0.5 * math.log(2 * math.pi) - log_tails[:, :, :1]
    above = jnp.exp(log_density - log_p)
    below = jnp.exp(log_density - jnp.concatenate([0 * z[:, :, :1], log_p[:, :, :-1]], axis=2))
    total = add_up(counts, axis=2)[:, :, None]
    counts_below = jnp.concatenate([total, counts[:, :, :-1]], axis=2)
    signed_below = jnp.concatenate([-total, counts[:, :, :-1]], axis=2)
    slope = counts_below * below - counts * above
    diagonal = -z * slope - counts * above**2 - signed_below * below**2
    return Derivatives(
        log_p, slope, diagonal, counts[:, :, :-1] * above[:, :, :-1] * below[:, :, 1:]
    )


class Tridiagonal(NamedTuple):
    """A symmetric matrix along the second axis, as L diag(pivots) L', by Thomas's algorithm."""

    pivots: list[Array]
    factors: list[Array]

    @classmethod
    def of(cls, diagonal: Array, neighbour: Array) -> "Tridiagonal":
        pivots, factors = [diagonal[:, 0]], []
        for j in range(1, diagonal.shape[1]):
            factors.append(neighbour[:, j - 1] / pivots[-1])
            pivots.append(diagonal[:, j] - factors[-1] * neighbour[:, j - 1])
        return cls(pivots, factors)

    def solve(self, side: Array) -> Array:
        values = [side[:, 0]]
        for j, factor in enumerate(self.factors, start=1):
            values.append(side[:, j] - factor * values[-1])
        values[-1] /= self.pivots[-1]
        for j in reversed(range(len(self.factors))):
            values[j] = values[j] / self.pivots[j] - self.factors[j] * values[j + 1]
        return jnp.stack(values, axis=1)
