"""The four forms that the models of confidence take, each giving log P(response, rating).

Arrays are `[stimulus, response, rating, difficulty]`, as in `metad.likelihood`. Evidence is normal
around -d / 2 for S1 and +d / 2 for S2, and the response is S2 above c. Everything is mirrored by
the response, so that `criteria[response]` rise with confidence on both sides.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from metajax import sdt
from metajax.metad import likelihood
from metajax.metad.confidence import integrals

type Cells = Float[Array, "2 2 rating difficulty"]
type Sensitivities = Float[Array, " difficulty"]
type Criteria = Float[Array, "2 criterion"]
type Number = Float[Array, ""]


def mirrored(value: Array) -> Array:
    """As each response sees it, along a new first axis."""
    return jnp.stack([-value, value])


def means(d: Sensitivities) -> Float[Array, "2 2 1 difficulty"]:
    return mirrored(mirrored(d / 2))[:, :, None]


def margins(d: Sensitivities, c: Number) -> Float[Array, "2 2 1 difficulty"]:
    """h: how far the mean lies on the response's side of c. The response has probability Phi(h)."""
    return means(d) - _for_cells(mirrored(c)[:, None])


def truncated(d: Sensitivities, c: Number, m: Number, boundary: Number, offsets: Criteria) -> Cells:
    """Confidence is a second sample, of sensitivity m d, from the response's side of `boundary`.

    This is the model of meta-d'. `offsets` are the criteria's distances from the boundary.
    """
    log_tails = sdt.log_tail(likelihood.distances(m * d, boundary, offsets[..., None]))
    return sdt.log_tail(-margins(d, c)) + likelihood.log_probabilities(log_tails)


def independent(d: Sensitivities, c: Number, m: Number, criteria: Criteria) -> Cells:
    """Confidence is a second sample, of sensitivity m d, that owes nothing to the first."""
    h, k = margins(d, c), m * means(d) - _for_cells(criteria)
    chosen = integrals.normal_cdf(h)
    return from_split(h, integrals.Split(*(chosen * integrals.normal_cdf(x) for x in (k, -k))))


def correlated(
    d: Sensitivities, c: Number, slack: Number, gain: Number, visibility: Number, criteria: Criteria
) -> Cells:
    """Confidence has unit variance, and correlation 1 - `slack` with the evidence.

    Its mean is `gain` times that of the evidence, plus `visibility` times d.
    """
    h = margins(d, c)
    k = gain * means(d) + visibility * d[None, None, None] - _for_cells(criteria)
    return from_split(h, integrals.bivariate(jnp.broadcast_to(h, k.shape), k, slack))


def lognormal(d: Sensitivities, c: Number, spread: Number, medians: Criteria) -> Cells:
    """Confidence is the evidence, and the criteria's distances from c are lognormal."""
    h = margins(d, c)
    return from_split(h, integrals.lognormal(h, _for_cells(medians), spread))


def from_split(h: Array, split: integrals.Split) -> Cells:
    """A rating lies between two criteria.

    What is impossible gets a floor at which slopes are finite.
    """
    chosen = integrals.normal_cdf(h)
    above = jnp.concatenate([chosen, split.above, jnp.zeros_like(h)], axis=2)
    below = jnp.concatenate([jnp.zeros_like(h), split.below, chosen], axis=2)
    from_above = above[:, :, :-1] < below[:, :, 1:]
    between = jnp.where(from_above, -jnp.diff(above, axis=2), jnp.diff(below, axis=2))
    least = jnp.finfo(h.dtype).tiny / jnp.finfo(h.dtype).eps
    return jnp.log(jnp.where(between < least, least, between))


def _for_cells(criteria: Criteria) -> Float[Array, "1 2 criterion 1"]:
    return criteria[None, :, :, None]
