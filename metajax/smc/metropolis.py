"""Metropolis-Hastings for values in (0, 1), with a truncated-normal proposal."""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from metajax.numerics import random
from metajax.numerics.layout import stage


def truncated_normal_move(
    seed: random.Seed,
    current: Float[Array, "*shape system"],
    log_density_ratio: Callable[[Array, Array], Array],
    sigma: float,
) -> Float[Array, "*shape system"]:
    """One independent move of each element; `log_density_ratio(new, old)` is elementwise.

    The proposal is Normal(current, sigma) cut to (0, 1). Its mass Z(x) inside the interval depends
    on where it starts, so a move is accepted with probability p(new) Z(old) / (p(old) Z(new)).
    """
    scale = sigma * math.sqrt(2)

    def twice_the_mass(centre: Array) -> Array:
        return lax.erf(centre * (1 / scale)) + lax.erf((1 - centre) * (1 / scale))

    def propose(quantile: Array, current: Array) -> Array:
        return current + scale * lax.erf_inv(quantile)

    position, threshold = random.uniform_pair(seed, current.shape[:-1])
    mass = twice_the_mass(current)
    # As one fused loop, the move is a chain of dependent steps too long for a core to overlap.
    proposed = stage(propose, position * mass - lax.erf(current * (1 / scale)), current)
    hastings = mass / twice_the_mass(proposed)
    accepted = threshold < jnp.exp(log_density_ratio(proposed, current)) * hastings
    # Rounding can put a proposal on a bound.
    return jnp.where(accepted & (proposed > 0) & (proposed < 1), proposed, current)
