"""One simulated visual system, scored in terms that add up over systems."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from metajax.batch import Best, Rows
from metajax.batch.reduction import Histogram
from metajax.metagen import parts, scenes
from metajax.metagen.counts import Counts, Rates
from metajax.metagen.engines import ENGINES
from metajax.metagen.parts import Model
from metajax.metagen.simulation import simulate_systems
from metajax.numerics import random
from metajax.numerics.layout import add_up, fold, settle

NOISE_BINS = 100
THRESHOLD_STEPS = 400
"""Fine enough to fall between any two shares of up to 20 frames."""
COMPARED_BY_NOISE = ("retrospective", "thresholding", "oracle")
_EXAMPLE_SCENES = 100


class Example(NamedTuple):
    """One system's first scenes, for Figure 3."""

    world: Bool[Array, "scene category"]
    share: Float[Array, "scene category"]
    thresholding: Bool[Array, "scene category"]
    metagen: Bool[Array, "scene category"]


class Score(NamedTuple):
    correct: dict[str, Bool[Array, " scene"]]
    squared_error: Rates
    """Of the online estimates after each scene, averaged over categories."""
    capped: Bool[Array, ""]
    example: Best
    moments: dict[str, Float[Array, "2"]]
    """Each of a system's mean accuracies and final errors, and its square."""
    rows: Rows | None
    by_noise: Any = None
    """The scenes in each bin of noise, then how many each of `COMPARED_BY_NOISE` got right."""
    threshold_gain: Any = None
    """How many more scenes each threshold gets right than the one below it."""


@dataclasses.dataclass(frozen=True)
class Scorer:
    """A function of (keys, model, assumed). Equal settings are one function, compiled once."""

    method: str
    particles: int
    categories: int
    scenes: int
    per_system: bool = False
    few_frames: bool = False

    def __call__(self, keys: PRNGKeyArray, model: Model, assumed: Model) -> Score:
        # `systems_last` under `vmap` does the same, but traces everything twice.
        score = self._score(model, assumed, jax.vmap(random.key_words, out_axes=-1)(keys))
        return jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), score)

    def _score(self, model: Model, assumed: Model, seed: random.Seed) -> Score:
        engine, categories = ENGINES[self.method], self.categories
        system_seed, online_seed, back_seed, lesion_seed = random.branch(seed, 4)
        truth = simulate_systems(model, system_seed, self.scenes, categories, self.few_frames)
        counts = Counts(truth.detected.astype(float), truth.frames.astype(float))
        true_rates = Rates(truth.false_alarm, truth.miss)
        prior = parts.mean(assumed.prior(categories, (1, seed.shape[-1])))
        known = prior._replace(observation=scenes.as_lane(true_rates))

        learned, reports = engine.run(online_seed, assumed, counts, categories, self.particles)

        def look_back(seed: random.Seed, parameters: parts.Parts) -> scenes.Judgement:
            return engine.look_back(seed, assumed, parameters, counts, categories, self.particles)

        judgements = {
            "online": reports.judgement,
            "retrospective": look_back(back_seed, learned),
            "lesioned": look_back(lesion_seed, prior),
            "oracle": scenes.judge_exactly(model, known, counts, categories),
        }
        guesses = {name: judgement.world for name, judgement in judgements.items()}
        guesses["thresholding"] = 2 * counts.detected >= counts.frames[:, None]
        share = counts.detected / counts.frames[:, None]
        example = Example(truth.worlds, share, guesses["thresholding"], guesses["retrospective"])
        right = fold(
            jnp.logical_and, jnp.stack(list(guesses.values())) == truth.worlds[None], axis=2
        )
        right = settle(right)
        correct = dict(zip(guesses, right, strict=True))
        squared_error = jax.tree.map(
            lambda online, true: add_up((online - true[None]) ** 2, axis=1) / categories,
            reports.parameters.observation,
            true_rates,
        )
        own = dict(zip(guesses, right.mean(axis=1, dtype=float), strict=True))
        own |= {f"mse_{name}": error[-1] for name, error in squared_error._asdict().items()}
        rates = {f"mean_{name}": rate.mean(axis=0) for name, rate in true_rates._asdict().items()}
        by_noise, threshold_gain = _histograms(correct, share, truth.worlds)
        return Score(
            by_noise=by_noise,
            threshold_gain=threshold_gain,
            correct=correct,
            squared_error=squared_error,
            moments={name: jnp.stack([x, x * x]) for name, x in own.items()},
            rows=Rows(own | rates) if self.per_system else None,
            capped=jnp.broadcast_to(scenes.reached_cap(*judgements.values()), seed.shape[1:]),
            example=Best(
                _likeness_to_the_papers_example(truth.false_alarm),
                jax.tree.map(lambda x: x[:_EXAMPLE_SCENES], example),
            ),
        )


def _histograms(
    correct: dict[str, Array], share: Array, world: Array
) -> tuple[Histogram, Histogram]:
    noise_bin, first_right, first_wrong = settle(_bins(share, world))
    one = jnp.ones_like(noise_bin)
    outcomes = jnp.stack([one, *(correct[name] for name in COMPARED_BY_NOISE)], axis=1)
    steps, changes = jnp.concatenate([first_right, first_wrong]), jnp.concatenate([one, -one])
    return Histogram(noise_bin, outcomes, NOISE_BINS + 1), Histogram(
        steps, changes, THRESHOLD_STEPS + 2
    )


def _bins(share: Array, world: Array) -> tuple[Array, Array, Array]:
    """Each scene's bin of noise, and the range of threshold steps that get it right."""
    noise = add_up(jnp.where(world, 1 - share, share), axis=1) / share.shape[1]
    most_absent = fold(jnp.maximum, jnp.where(world, 0, share), axis=1)
    least_present = fold(jnp.minimum, jnp.where(world, share, 1), axis=1)
    first_right = _floor(most_absent * THRESHOLD_STEPS) + 1
    first_wrong = jnp.maximum(_floor(least_present * THRESHOLD_STEPS) + 1, first_right)
    return _floor(noise * NOISE_BINS), first_right, first_wrong


def _floor(x: Array) -> Array:
    """Shares such as 3/10 lie exactly on a bin's edge, and rounding must not move them off it."""
    return (x + 1e-3).astype(jnp.int32)


def _likeness_to_the_papers_example(false_alarm: Float[Array, "category system"]) -> Any:
    """The paper shows a system that false-alarms on two categories about half of the time."""
    highest = fold(jnp.maximum, false_alarm)
    second = fold(jnp.maximum, jnp.where(false_alarm < highest[None], false_alarm, 0))
    return -jnp.abs(highest - 0.5) - jnp.abs(second - 0.5)
