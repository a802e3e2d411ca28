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

    The proposal is Normal(current, sigma) cut at the nearer bound. Its mass Z(x) depends on where
    it starts, so a move is accepted with probability p(new) Z(old) / (p(old) Z(new)). A proposal
    past the farther bound is rejected, which keeps the move exact for any sigma at half the cost of
    cutting there too. At sigma = 0.1 that happens less than once in three million moves.
    """
    scale = sigma * math.sqrt(2)

    def twice_the_mass(centre: Array) -> Array:
        return 1 + lax.erf(jnp.minimum(centre, 1 - centre) * (1 / scale))

    def propose(quantile: Array, current: Array) -> Array:
        return current + jnp.where(current < 0.5, scale, -scale) * random.erf_inv(quantile)

    position, threshold = random.uniform_pair(seed, current.shape[:-1])
    mass = twice_the_mass(current)
    # As one fused loop, the move is a chain of dependent steps too long for a core to overlap.
    proposed = stage(propose, 1 - position * mass, current)
    odds = jnp.exp(stage(log_density_ratio, proposed, current)) * mass
    accepted = threshold * twice_the_mass(proposed) < odds
    return jnp.where(accepted & (proposed > 0) & (proposed < 1), proposed, current)
