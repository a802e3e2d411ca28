"""A table's likelihood at one meta-d', with its criteria integrated out.

Their prior is that of `priors.py`: sorted exponential distances from c. The integral is Laplace's
approximation in the logarithms of the gaps between criteria. There the integrand is close to a
product of Gamma densities even for ratings that nobody used, and the error for a Gamma density
depends on its count alone, so it cancels between values of meta-d'.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from metajax.metad.likelihood import distances
from metajax.metad.newton import Tridiagonal, derivatives
from metajax.numerics.layout import settle, systems_last

_MOST_STEPS, _CLOSE_ENOUGH = 60, 1e-5


class Marginal(NamedTuple):
    log_likelihood: Float[Array, ""]
    offsets: Float[Array, "2 criterion"]
    """The most probable criteria, as distances outward from c."""
    probabilities: Float[Array, "2 2 rating"]
    """P(rating | stimulus, response), at those."""


def marginal(
    counts: Float[Array, "2 2 rating"],
    meta_d: Float[Array, ""],
    criterion: Float[Array, ""],
    criteria_mean: Float[Array, ""],
) -> Marginal:
    """For one table of unpadded counts."""
    return systems_last(_marginal)((), counts, meta_d, criterion, criteria_mean)


def _marginal(
    _: tuple[()], counts: Array, meta_d: Array, criterion: Array, mean: Array
) -> Marginal:
    def gaps_of(offsets: Array) -> Array:
        return jnp.diff(offsets, axis=1, prepend=0)

    def by_offsets(x: Array) -> Array:
        return x.sum(axis=0)[:, 1:]

    def of_next_gap(x: Array) -> Array:
        return jnp.pad(x[:, 1:], [(0, 0), (0, 1), (0, 0)])

    def step(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        """The integrand is concave in the offsets, with a logarithmic barrier at each gap."""
        offsets, *_, done = carry
        found = derivatives(counts, distances(meta_d, criterion, offsets))
        gaps = gaps_of(offsets)
        inverse = 1 / gaps
        gradient = by_offsets(found.slope) + inverse - of_next_gap(inverse) - 1 / mean[None, None]
        # Rounding must not undo the concavity that the barrier guarantees.
        own = jnp.minimum(by_offsets(found.diagonal), 0)
        diagonal, neighbour = settle(
            (inverse**2 + of_next_gap(inverse**2) - own, -by_offsets(found.neighbour))
        )
        curvature = Tridiagonal.of(diagonal, neighbour - inverse[:, 1:] ** 2)
        move = settle(curvature.solve(settle(gradient)))
        promised = (gradient * move).sum(axis=(0, 1))
        pivots = jnp.stack(curvature.pivots, axis=1)
        height = (counts * found.log_probabilities).sum(axis=(0, 1, 2)) + promised / 2
        height -= (offsets / mean[None, None] + jnp.log(pivots) / 2).sum(axis=(0, 1))
        # No gap may lose more than 70% of itself, and no criterion move by over 1.
        strain = jnp.maximum(-gaps_of(move) / gaps / 0.7, jnp.abs(move)).max(axis=1, keepdims=True)
        offsets += move / jnp.maximum(strain, 1)
        return offsets, height, found.log_probabilities, promised, done + 1

    def unfinished(carry: tuple[Array, ...]) -> Array:
        _, height, _, promised, done = carry
        close = _CLOSE_ENOUGH + jnp.finfo(counts.dtype).eps * jnp.abs(height)
        return (promised > close).any() & (done < _MOST_STEPS)

    # The start is where an exponential tail would put the criteria, given how ratings were used.
    beyond = lax.cumsum(counts.sum(axis=0) + 1, axis=1, reverse=True)
    start = 0.8 * jnp.log(beyond[:, :1] / beyond[:, 1:])
    carry: tuple[Array, ...] = start, 0 * meta_d, 0 * counts, 1 + 0 * meta_d, jnp.int32(0)
    offsets, height, log_shares = lax.while_loop(unfinished, step, carry)[:3]
    return Marginal(height, offsets, jnp.exp(log_shares))
