"""The paper's world prior: a Poisson number of categories, all equally common."""

import math
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from metajax.metagen import worlds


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

    def weights(self, parameters: tuple[()], categories: int) -> worlds.Weights:
        log_subsets = [math.log(math.comb(categories, s)) for s in range(self.sizes(categories))]
        size = self.log_size_probabilities(categories) - jnp.asarray(log_subsets, float)
        return worlds.Weights(jnp.zeros((categories, 1, 1), float), size[:, None, None])

    def log_size_probabilities(self, categories: int) -> Array:
        sizes = list(range(self.sizes(categories)))
        log_factorials = np.array([math.lgamma(s + 1) for s in sizes])
        if not self.allow_empty:
            log_factorials[0] = np.inf
        log_mean = jnp.log(jnp.asarray(self.mean, float))
        terms = jnp.asarray(sizes, float) * log_mean - jnp.asarray(log_factorials, float)
        return jax.nn.log_softmax(terms)

    def sizes(self, categories: int) -> int:
        return min(categories, self.size_cap) + 1
