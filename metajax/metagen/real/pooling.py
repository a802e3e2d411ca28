"""Priors that categories and sources lend to each other, by empirical Bayes."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from metajax.numerics.beta import Beta

PerCell = Float[Array, "source category lane system"]

# A pooled Beta(a, b) has the shape ab / (a + b), about 1 / the variance of its log odds.
_SHAPES = (0.3, 0.6, 1.2, 2.5, 5.0, 12.0, 30.0)
_OUTLIERS = 0.03
_MOST_TRIALS = 1e4


def pooled_rates(counts: Beta, lends: PerCell, usual: ArrayLike, shape: float) -> Beta:
    """Each cell's posterior, under a prior learned from the cells of its source that `lend`.

    The prior's shape is the likeliest for them all, but a cell that does not fit it falls back on
    the widest. With little to go on, the mean is `usual` and the shape near `shape`.
    """
    trials = counts.alpha + counts.beta + 1e-9
    rough = (_over_cells(lends * counts.alpha) + usual) / (_over_cells(lends * trials) + 1)
    weight = lends * trials / (trials + 1 / (rough * (1 - rough) + 1e-9))
    rates = counts.alpha / trials
    own, own_weight = (x.sum(axis=1, keepdims=True) for x in (weight * rates, weight))
    others, others_weight = (_over_cells(x) - x for x in (own, own_weight))
    parent = (others + 0.5 * usual) / (others_weight + 0.5)
    parent_weight = 0.5 + 1.5 * others_weight / (others_weight + 20)
    mean = jnp.clip((own + parent_weight * parent) / (own_weight + parent_weight), 1e-7, 1 - 1e-6)

    shapes = jnp.asarray(_SHAPES, float).reshape(-1, 1, 1, 1, 1)
    kept = jnp.minimum(1, _MOST_TRIALS / trials)  # more say nothing new about the shape
    fits = Beta(shapes / (1 - mean[None]), shapes / mean[None]).log_predictive(
        (kept * counts.alpha)[None], (kept * counts.beta)[None]
    )
    robust = jnp.logaddexp(fits, fits[:1] + np.log(_OUTLIERS))
    belief = (lends[None] * robust).sum(axis=2, keepdims=True)
    belief = jax.nn.softmax(belief - 0.5 * jnp.log(shapes / shape) ** 2, axis=0)
    belief = belief + _OUTLIERS * (shapes == _SHAPES[0]).astype(float)
    chosen = jnp.exp((jax.nn.softmax(jnp.log(belief) + fits, axis=0) * jnp.log(shapes)).sum(axis=0))
    return Beta(chosen / (1 - mean) + counts.alpha, chosen / mean + counts.beta)


def pooled_shares(
    counts: Array, lends: Array, usual: Array, strength: ArrayLike, *, groups: int, outcomes: int
) -> Array:
    """Each group's Dirichlet posterior, under a prior of this `strength` that the others set.

    `groups` and `outcomes` are axes. No group lends more than three times the strength.
    """
    most = 3 * jnp.asarray(strength, float)
    lent = lends * counts * most / (most + counts.sum(axis=outcomes, keepdims=True))
    pool = jnp.maximum(lent.sum(axis=groups, keepdims=True) - lent, 0) + 4 * usual
    return counts + strength * pool / pool.sum(axis=outcomes, keepdims=True)


def _over_cells(x: PerCell) -> Array:
    return x.sum(axis=(0, 1), keepdims=True)
