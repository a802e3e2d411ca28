"""`study`: simulate many visual systems, run every model on each, and tabulate."""

import importlib
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metajax.metagen.evaluation import published
from metajax.metagen.evaluation.running import check_setting
from metajax.metagen.model import describe, paper_model
from metajax.metagen.parts import Model
from metajax.provenance import provenance

if TYPE_CHECKING:
    import pandas as pd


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
    systems: "pd.DataFrame | None"
    """With `per_system`: each system's accuracies, final errors and mean true rates."""


def study(
    *,
    systems: int = 35_000,
    method: str = "smc",
    particles: int | None = None,
    categories: int = 5,
    scenes: int = 75,
    seed: int = 0,
    model: Model | None = None,
    assumed: Model | None = None,
    per_system: bool = False,
    chunk: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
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
        model: the source of the data; the paper's by default.
        assumed: MetaGen's prior, if it is not `model`.
        per_system: also return each system's results.
        chunk: how many systems a device takes at a time; it changes no draw.
        checkpoint: a folder for finished work, from which the same call goes on.
        progress: called with the number of systems done so far.
    """
    setting = check_setting(
        systems=systems,
        method=method,
        particles=particles,
        categories=categories,
        scenes=scenes,
        seed=seed,
        per_system=per_system,
        chunk=chunk,
        model=model,
        assumed=assumed,
    )
    header = provenance("metagen study", setting.described())
    settings = header["settings"]
    with ThreadPoolExecutor(1) as meanwhile:  # XLA compiles and runs without Python's lock
        meanwhile.submit(importlib.import_module, "pandas")
        score = setting.run(checkpoint, settings, progress)
    from metajax.metagen.evaluation import tables

    by_scene, by_noise = tables.by_scene(score, systems), tables.by_noise(score)
    threshold, right_at_threshold = tables.best_threshold(score)
    online = by_scene["online"].tolist()
    accuracy = {
        "online_first": online[0],
        **({"online_40": online[39]} if scenes >= 40 else {}),
        "online_last": online[-1],
        **{name: float(by_scene[name].mean()) for name in tables.MODELS},
        "fitted_thresholding": right_at_threshold / (int(systems) * int(scenes)),
        "chance": _chance(setting.model, categories),
    }
    summary = {
        **header,
        "systems": settings["systems"],
        "accuracy": accuracy,
        "fitted_threshold": threshold,
        "peak_lead": tables.peak_lead(by_noise),
        "prior_mse": _prior_mse(setting.model),
        "mse": {name: by_scene[f"mse_{name}"].tolist() for name in score.squared_error._fields},
    }
    papers = describe(paper_model(size_cap=settings["model"]["size_cap"]))
    same_shape = (categories, scenes) == (published.CATEGORIES, published.SCENES)
    with_paper = same_shape and settings["model"] == settings["assumed"] == papers
    comparison = tables.comparison(summary, with_paper=with_paper)
    rows = tables.each_system(score) if per_system else None
    return Study(summary, comparison, by_scene, by_noise, tables.example(score.example.value), rows)


def recorded_settings(*, checkpoint: Any, progress: Any, **arguments: Any) -> dict[str, Any]:
    """What `study` records for these arguments: it fills in the particles and the model."""
    return check_setting(**arguments).described()


def _chance(model: Any, categories: int) -> float:
    """The accuracy of guessing worlds from the prior: the sum of p(size)^2 / choose(C, size)."""
    sizes = np.arange(0 if model.world.allow_empty else 1, model.world.sizes(categories))
    log_terms = sizes * math.log(model.world.mean) - [math.lgamma(size + 1) for size in sizes]
    log_subsets = [math.log(math.comb(categories, size)) for size in sizes]
    return float(np.exp(2 * (log_terms - np.logaddexp.reduce(log_terms)) - log_subsets).sum())


def _prior_mse(model: Any) -> dict[str, float]:
    """The MSE of the prior mean, which is the prior's variance."""
    priors = {"false_alarm": model.observation.false_alarm, "miss": model.observation.miss}
    return {name: float(np.mean(prior.variance())) for name, prior in priors.items()}
