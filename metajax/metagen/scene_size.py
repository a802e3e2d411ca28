"""The paper's world prior: a Poisson number of categories, all equally common."""

import math
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from metajax.metagen import mixture
from metajax.numerics.layout import alike_in_all


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PoissonSize:
    """A world's size is Poisson(`mean`), cut to 1..categories (or 0..categories if `allow_empty`).

    Sizes beyond `size_cap` are not computed; inference reports a scene that reaches it.
    """

    mean: ArrayLike
    allow_empty: bool = field(metadata={"static": True})
    size_cap: int = field(metadata={"static": True})

    def prior(self, categories: int) -> tuple[()]:
        return ()

    def statistics(self, presence: Array) -> tuple[()]:
        return ()

    def mirror(self, statistics: tuple[()]) -> tuple[()]:
        return ()

    def weights(self, parameters: tuple[()], categories: int) -> mixture.Weights:
        log_mean = jnp.log(jnp.asarray(self.mean, float))
        log_empty = -jax.nn.logsumexp(self._log_terms(categories + 1))
        sizes = mixture.Sizes(categories, self.size_cap, self.allow_empty)
        log_ratio = jnp.full(categories, log_mean)
        return mixture.Weights(alike_in_all(log_ratio), alike_in_all(log_empty), sizes)

    def log_size_probabilities(self, categories: int) -> Array:
        return jax.nn.log_softmax(self._log_terms(self.sizes(categories)))

    def _log_terms(self, sizes: int) -> Array:
        """log(mean^k / k!) for each size k."""
        log_factorials = np.array([math.lgamma(size + 1) for size in range(sizes)])
        if not self.allow_empty:
            log_factorials[0] = np.inf
        log_mean = jnp.log(jnp.asarray(self.mean, float))
        return jnp.arange(sizes, dtype=float) * log_mean - jnp.asarray(log_factorials, float)

    def sizes(self, categories: int) -> int:
        return min(categories, self.size_cap) + 1
