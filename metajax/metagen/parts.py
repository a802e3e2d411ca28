"""The seam between a MetaGen model and its engines.

A model is a world prior and an observation model. Each part has parameters, perhaps none, and a
belief about them: a pytree of conjugate distributions such as `Beta`, to which the statistics of
scenes are added. Engines know nothing else, so a new part works with all of them.

Arrays end in `(lane, system)`, where a lane is a particle or a scene, and they broadcast over both.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from metajax.metagen import mixture, worlds
from metajax.numerics import random, sampling
from metajax.numerics.layout import add_up, keep_where, settle

PerCategory = Float[Array, "category lane system"]
type Weights = mixture.Weights | worlds.Weights
type Posterior = mixture.Mixture | worlds.Chain


class WorldPrior(Protocol):
    """What scenes hold."""

    def prior(self, categories: int) -> Any:
        """The belief before any scene, without the lane and system axes."""

    def statistics(self, presence: PerCategory) -> Any:
        """What a scene adds to the belief."""

    def sizes(self, categories: int) -> int:
        """How many sizes of world are computed, the empty one included."""

    def weights(self, parameters: Any, categories: int) -> Weights:
        """The worlds' log probabilities."""


@runtime_checkable
class Exchangeable(Protocol):
    """A world prior under which all sets of one size are equally likely."""

    def log_size_probabilities(self, categories: int) -> Float[Array, " size"]: ...


class ObservationModel(Protocol):
    """How a scene is seen. An observation is a pytree; one of zeros is padding."""

    def prior(self, categories: int) -> Any:
        """The belief before any scene, without the lane and system axes."""

    def statistics(self, observation: Any, presence: PerCategory) -> Any:
        """What a scene adds to the belief."""

    def log_likelihood(self, parameters: Any, observation: Any) -> tuple[PerCategory, PerCategory]:
        """Of each category's part of the observation, if it is absent and if it is present."""

    def log_predictive(self, belief: Any, observation: Any) -> tuple[PerCategory, PerCategory]:
        """The same, averaged over the belief."""

    def needs_care(self, belief: Any, observation: Any) -> Bool[Array, "lane system"]:
        """Where the scene outweighs the belief about some parameter, or that may be inverted."""

    def observed(self, observation: Any) -> Bool[Array, "lane system"]:
        """False for padding."""


@runtime_checkable
class Invertible(Protocol):
    """An observation model under which present and absent can trade places.

    Its world prior has a `mirror` too.
    """

    def mirror(self, statistics: Any) -> Any:
        """The same scenes' statistics, had each category's presence been the opposite."""

    def inverted(self, prior: Any, belief: Any) -> Bool[Array, "category lane system"]:
        """Where the belief is sure that detection speaks for absence, and the prior is not."""


class Parts(NamedTuple):
    """Beliefs, statistics or parameters, for both parts of a model."""

    world: Any
    observation: Any


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Model:
    """A MetaGen model, as a pytree of priors. `paper_model` makes the paper's."""

    world: WorldPrior
    observation: ObservationModel

    def prior(self, categories: int, lanes: tuple[int, int]) -> Parts:
        """The belief before any scene, in each of `(lane, system)`."""
        belief = Parts(self.world.prior(categories), self.observation.prior(categories))
        return jax.tree.map(lambda x: jnp.broadcast_to(x[..., None, None], x.shape + lanes), belief)

    def statistics(self, observation: Any, presence: PerCategory) -> Parts:
        """What a scene adds to the belief: nothing, if it is padding."""
        presence, observed = presence.astype(float), self.observation.observed(observation)
        world = self.world.statistics(presence)
        return Parts(
            keep_where(observed, world, jax.tree.map(jnp.zeros_like, world)),
            self.observation.statistics(observation, presence),
        )

    def learn(self, belief: Parts, observation: Any, presence: PerCategory) -> Parts:
        """The belief after a scene whose world is known, or known in expectation."""
        return jax.tree.map(jnp.add, belief, self.statistics(observation, presence))

    def right_way_up(self, belief: Parts, categories: int, where: Array | None = None) -> Parts:
        """Swap present and absent in the past scenes of any category that is inverted.

        The likelihood cannot tell the two apart. One very informative scene, taken the wrong way,
        makes every later one follow it, and no single scene's redraw could undo that.
        """
        if not isinstance(seen := self.observation, Invertible):
            return belief
        prior = self.prior(categories, (1, 1))
        world, observation = jax.tree.map(jnp.subtract, belief, prior)
        mirrored = Parts(cast(Invertible, self.world).mirror(world), seen.mirror(observation))
        inverted = seen.inverted(prior.observation, belief.observation)
        inverted = inverted if where is None else inverted & where[None]
        return keep_where(inverted, jax.tree.map(jnp.add, prior, mirrored), belief)

    def draw_world(
        self, seed: random.Seed, parameters: Parts, categories: int, lanes: tuple[int, ...]
    ) -> Bool[Array, "category lane system"]:
        """A draw from the world prior. The seed has a lane axis, or else `lanes` gives it."""
        if isinstance(self.world, Exchangeable):
            sizes = jnp.exp(self.world.log_size_probabilities(categories))
            return sampling.subset(seed, sizes, categories, lanes)
        return self.world.weights(parameters.world, categories).posterior().draw(seed, lanes)

    def weigh(self, parameters: Parts, observation: Any) -> tuple[Weights, Array]:
        """Each world's joint log probability with the observation: weights plus an offset."""
        absent, present = self.observation.log_likelihood(parameters.observation, observation)
        return join(self.world.weights(parameters.world, len(absent)), absent, present)

    def weigh_under_belief(self, belief: Parts, observation: Any) -> tuple[Weights, Array]:
        """The same, with the parameters integrated out."""
        absent, present = self.observation.log_predictive(belief.observation, observation)
        return join(self.world.weights(mean(belief.world), len(absent)), absent, present)


def join(prior: Weights, absent: Array, present: Array) -> tuple[Weights, Array]:
    """The weights of worlds after the evidence, and the offset that all of them share."""
    log_ratio, offset = prior.log_ratio + present - absent, add_up(absent)
    return prior._replace(log_ratio=settle(log_ratio)), offset


def is_distribution(node: Any) -> bool:
    return hasattr(node, "draw")


def mean(belief: Any) -> Any:
    """The parameters that a belief expects."""
    return jax.tree.map(lambda each: each.mean(), belief, is_leaf=is_distribution)


def seeds_for(seed: random.Seed, belief: Any) -> Any:
    """A seed for each distribution of a belief."""
    structure: Any = jax.tree.structure(belief, is_leaf=is_distribution)
    return jax.tree.unflatten(structure, random.branch(seed, structure.num_leaves))


def draw(seed: random.Seed, belief: Any) -> Any:
    """Parameters drawn from a belief."""
    return jax.tree.map(lambda seed, each: each.draw(seed), seeds_for(seed, belief), belief)
