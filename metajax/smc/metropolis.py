"""Metropolis-Hastings for values in (0, 1), with a truncated-normal proposal."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax.numerics import random
from metajax.numerics.layout import settle
from metajax.numerics.logarithms import log_quotient, polynomial

# The 16th root of erfc on [0, 4], to 1e-6 in erfc, at under half the cost of XLA's erf.
_ERFC_ROOT = (
    *(-2.26849152e-05, -0.000131060818, 0.00257870239),
    *(-0.00379184769, -0.0372762407, -0.0705255199, 1.0),
)


def truncated_normal_move(
    seed: random.Seed,
    current: Float[Array, "*shape system"],
    log_density_ratio: Callable[[Array, Array], Array],
    sigma: float,
) -> Float[Array, "*shape system"]:
    """One independent move of each element; `log_density_ratio(new, old)` is elementwise.

    The proposal is Normal(current, sigma) cut at the nearer bound. Its mass Z(x) depends on where
    it starts, so a move is accepted with probability p(new) Z(old) / (p(old) Z(new)). A proposal
    past the farther bound is rejected, which keeps the move exact for any sigma at half the cost of
    cutting there too. At sigma = 0.1 that happens less than once in three million moves.
    """
    scale = sigma * math.sqrt(2)

    def twice_the_mass(centre: Array) -> Array:
        distance = (0.5 - jnp.abs(centre - 0.5)) * (1 / scale)
        return 2 - polynomial(_ERFC_ROOT, jnp.where(distance < 4, distance, 4)) ** 16

    position, threshold = random.lattice_pair(seed, current.shape[:-1])
    mass = twice_the_mass(current)
    # As one fused loop, the move is a chain of dependent steps too long for a core to overlap.
    step = random.erf_inv(settle(1 - position * mass))
    proposed = settle(current + jnp.where(current < 0.5, scale, -scale) * step)
    gain = settle(log_density_ratio(proposed, current))
    accepted = settle(log_quotient(threshold * twice_the_mass(proposed), mass)) < gain
    return jnp.where(accepted & (proposed > 0) & (proposed < 1), proposed, current)
