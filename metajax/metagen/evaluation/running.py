"""One setting of the study, checked and then run through the batch driver."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax

from metajax import batch
from metajax.batch.driver import MOST_IDS
from metajax.checks import check_count, check_seed
from metajax.metagen import validation
from metajax.metagen.evaluation.scoring import Score, Scorer
from metajax.metagen.model import describe, paper_model
from metajax.metagen.parts import Model
from metajax.metagen.simulation import has_few_frames

SIZE_CAP = 24
"""Poisson(1) leaves 1e-25 beyond this size, and cost is proportional to it."""
# Measured peak memory, for each of a system's scenes x categories and particles' table cells.
_BYTES_A_CELL = (120, 40)
_ARRAYS_OF_SCENES = 8  # the truth, the detections and each method's judgements


class Setting(NamedTuple):
    scorer: Scorer
    systems: int
    seed: int
    model: Any
    """Where the systems come from."""
    assumed: Any
    """What MetaGen believes of them."""
    chunk: int

    def described(self) -> dict[str, Any]:
        """All that decides the result."""
        shape = {
            name: getattr(self.scorer, name)
            for name in ("method", "particles", "categories", "scenes")
        }
        models = {"model": describe(self.model), "assumed": describe(self.assumed)}
        return {
            "systems": self.systems,
            **shape,
            "seed": self.seed,
            **models,
            "per_system": self.scorer.per_system,
        }

    def run(
        self,
        checkpoint: str | os.PathLike[str] | None,
        settings: Mapping[str, Any],
        progress: Callable[[int], None] | None,
    ) -> Score:
        score: Score = batch.total(
            self.scorer,
            jax.random.key(self.seed),
            self.systems,
            self.model,
            self.assumed,
            chunk=self.chunk,
            vectorized=True,
            checkpoint=None if checkpoint is None else batch.Checkpoint(checkpoint, settings),
            progress=progress,
        )
        if score.capped:
            validation.raise_if_known(validation.Status.SIZE_CAP_REACHED)
        return score


def check_setting(
    *,
    systems: int,
    method: str,
    particles: int | None,
    categories: int,
    scenes: int,
    seed: int,
    per_system: bool,
    chunk: int | None,
    model: Model | None,
    assumed: Model | None,
) -> Setting:
    model = paper_model(size_cap=SIZE_CAP) if model is None else model
    assumed = model if assumed is None else assumed
    systems = check_count("systems", systems, most=MOST_IDS)
    categories = check_count("categories", categories, most=validation.MOST_CATEGORIES)
    particles, scenes = validation.check_method(method, particles), check_count("scenes", scenes)
    for each in (model, assumed):
        validation.check_model(each)
        validation.check_size(each, categories, scenes=scenes, particles=particles)
    validation.check_room_in_prior(model, categories)

    sizes = assumed.world.sizes(categories)
    cells = scenes * categories, particles * categories * sizes
    suited = chunk_for(particles, categories, scenes, sizes)
    chunk = check_count("chunk", suited if chunk is None else chunk, most=2**24)
    each_system = sum(count * size for count, size in zip(cells, _BYTES_A_CELL, strict=True))
    advice = "reduce the particles, scenes, categories or chunk"
    batch.check_memory(
        min(chunk, systems) * each_system, advice, host=200 * systems * bool(per_system)
    )
    scorer = Scorer(method, particles, categories, scenes, bool(per_system), has_few_frames(model))
    return Setting(scorer, systems, check_seed(seed), model, assumed, chunk)


def chunk_for(particles: int, categories: int, scenes: int, sizes: int) -> int:
    """A scene is a hundred small operations, whose overhead costs more than leaving the cache
    does, so the chunk is four times what the cache would hold."""
    working, history = particles * categories, _ARRAYS_OF_SCENES * scenes * categories
    return batch.chunk_size(-(-working // 4), stored=max(history, working * sizes))
