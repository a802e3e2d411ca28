"""`study`: simulate many visual systems, run every model on each, and tabulate."""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from metajax import batch
from metajax.batch.driver import MOST_IDS
from metajax.checks import check_count, check_seed
from metajax.metagen import validation
from metajax.metagen.evaluation import published
from metajax.metagen.evaluation.scoring import Score, Scorer
from metajax.metagen.model import describe, paper_model
from metajax.metagen.parts import Model
from metajax.provenance import provenance

if TYPE_CHECKING:
    import pandas as pd

# Poisson(1) leaves 1e-25 beyond this size, and cost is proportional to it.
_SIZE_CAP = 24


class Study(NamedTuple):
    """What `metajax metagen study` writes. Accuracies are fractions."""

    summary: dict[str, Any]
    comparison: "pd.DataFrame"
    """The headline figures, beside the paper's."""
    by_scene: "pd.DataFrame"
    """MSE and accuracy after each scene."""
    by_noise: "pd.DataFrame"
    """Accuracy against the noise of a scene."""
    example: "pd.DataFrame"
    """One system's first scenes, and what was made of them."""


def study(
    *,
    systems: int = 35_000,
    method: str = "smc",
    particles: int | None = None,
    categories: int = 5,
    scenes: int = 75,
    seed: int = 0,
    model: Model | None = None,
    progress: Callable[[int], None] | None = None,
) -> Study:
    """The study of Berke et al. (2020), on every device that JAX has.

    Args:
        systems: how many visual systems to simulate.
        method: "smc", "paper" or "em".
        particles: overrides the method's own number.
        categories: how many kinds of object there are.
        scenes: how many scenes each system sees.
        seed: the same seed gives the same systems, whatever the method and the devices.
        model: both the source of the data and MetaGen's prior; the paper's by default.
        progress: called with the number of systems done so far.
    """
    from metajax.metagen.evaluation import tables  # `infer` alone should not pay for pandas

    model = _or_the_papers(model)
    validation.check_model(model)
    settings: dict[str, Any] = {
        "systems": check_count("systems", systems, most=MOST_IDS),
        "method": method,
        "particles": validation.check_method(method, particles),
        "categories": check_count("categories", categories, most=validation.MOST_CATEGORIES),
        "scenes": check_count("scenes", scenes),
        "seed": check_seed(seed),
        "model": describe(model),
    }
    validation.check_size(model, categories, scenes=scenes, particles=settings["particles"])
    scorer = Scorer(**{field.name: settings[field.name] for field in dataclasses.fields(Scorer)})
    working = scorer.particles * categories
    chunk = batch.chunk_size(working, stored=max(working, scenes * categories))
    key = jax.random.key(seed)
    score: Score = batch.total(
        scorer, key, systems, model, chunk=chunk, vectorized=True, progress=progress
    )
    if score.capped:
        validation.raise_if_known(validation.Status.SIZE_CAP_REACHED)

    by_scene, by_noise = tables.by_scene(score, systems), tables.by_noise(score)
    threshold, right_at_threshold = tables.best_threshold(score)
    online = by_scene["online"].tolist()
    accuracy = {
        "online_first": online[0],
        **({"online_40": online[39]} if scenes >= 40 else {}),
        "online_last": online[-1],
        **{name: float(by_scene[name].mean()) for name in tables.MODELS},
        "fitted_thresholding": right_at_threshold / (int(systems) * int(scenes)),
        "chance": _chance(model, categories),
    }
    summary = {
        **provenance("metagen study", settings),
        "systems": settings["systems"],
        "accuracy": accuracy,
        "fitted_threshold": threshold,
        "peak_lead": tables.peak_lead(by_noise),
        "prior_mse": _prior_mse(model),
        "mse": {name: by_scene[f"mse_{name}"].tolist() for name in score.squared_error._fields},
    }
    as_in_the_paper = (published.CATEGORIES, published.SCENES, describe(_or_the_papers(None)))
    with_paper = (categories, scenes, settings["model"]) == as_in_the_paper
    comparison = tables.comparison(summary, with_paper=with_paper)
    return Study(summary, comparison, by_scene, by_noise, tables.example(score.example.value))


def _or_the_papers(model: Model | None) -> Any:
    return paper_model(size_cap=_SIZE_CAP) if model is None else model


def _chance(model: Any, categories: int) -> float:
    """The accuracy of guessing worlds from the prior: the sum of p(size)^2 / choose(C, size)."""
    log_sizes = jax.jit(lambda: model.world.log_size_probabilities(categories))().tolist()
    return sum(
        math.exp(2 * log_size - math.log(math.comb(categories, size)))
        for size, log_size in enumerate(log_sizes)
    )


def _prior_mse(model: Any) -> dict[str, float]:
    """The MSE of the prior mean, which is the prior's variance."""
    priors = {"false_alarm": model.observation.false_alarm, "miss": model.observation.miss}
    return {name: float(np.mean(prior.variance())) for name, prior in priors.items()}
