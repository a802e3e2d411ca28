"""`sweep`: the study over a grid of settings."""

import dataclasses
import itertools
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from metajax.metagen.evaluation.running import SIZE_CAP, Setting, check_setting
from metajax.metagen.model import paper_model
from metajax.metagen.parts import Model
from metajax.provenance import provenance

if TYPE_CHECKING:
    import pandas as pd

MOST_SETTINGS = 10_000
Pairs = Sequence[tuple[float, float]]


class Sweep(NamedTuple):
    """What `metajax metagen sweep` writes."""

    summary: dict[str, Any]
    sweep: "pd.DataFrame"
    """A row for each setting and measure: its mean over systems, and the standard error."""
    systems: "pd.DataFrame | None"
    """With `per_system`: a row for each setting and system."""


def sweep(
    *,
    systems: int = 5000,
    method: Sequence[str] = ("smc",),
    particles: Sequence[int | None] = (None,),
    categories: Sequence[int] = (5,),
    scenes: Sequence[int] = (75,),
    frames: Sequence[tuple[int, int]] = ((5, 15),),
    true_prior: Pairs = ((2, 10),),
    prior: Pairs | Sequence[None] = (None,),
    true_mean_objects: Sequence[float] = (1,),
    mean_objects: Sequence[float | None] = (None,),
    seed: int = 0,
    per_system: bool = False,
    chunk: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Sweep:
    """Run the study for every combination of these lists, all with the same seed.

    `frames` are the least and the most in a scene. Both rates come from Beta(`true_prior`), and
    MetaGen assumes Beta(`prior`), by default the true one; likewise for `mean_objects`. `progress`
    is called with the fraction done. The other arguments are those of `study`.
    """
    settings = dict(locals())
    import pandas as pd

    from metajax.metagen.evaluation import tables

    grid = _grid({name: settings[name] for name in _AXES})
    common = {"systems": systems, "seed": seed, "per_system": per_system, "chunk": chunk}
    cells = dict(_cell(cell, common) for cell in grid)  # all are checked before any runs
    header = provenance("metagen sweep", settings)
    means, rows = [], []
    for index, (labels, setting) in enumerate(cells.items()):

        def advance(done: int, index: int = index) -> None:
            if progress is not None:
                progress((index + done / systems) / len(cells))

        folder = None if checkpoint is None else Path(checkpoint, str(index))
        score = setting.run(folder, header["settings"], advance)
        means.append(tables.with_errors(score, systems).assign(**dict(labels)))
        if per_system:
            rows.append(tables.each_system(score).assign(**dict(labels)))

    def tidy(frames: list[pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(frames, ignore_index=True)
        return table[[*_AXES, *(name for name in table.columns if name not in _AXES)]]

    summary = {**header, "systems": int(systems), "grid": len(cells)}
    return Sweep(summary, tidy(means), tidy(rows) if per_system else None)


_AXES = (
    "method",
    "particles",
    "categories",
    "scenes",
    "frames",
    "true_prior",
    "prior",
    "true_mean_objects",
    "mean_objects",
)


def _grid(axes: dict[str, Any]) -> list[dict[str, Any]]:
    """A lone value, or a lone pair, is a list of one."""
    lists = {}
    for name, values in axes.items():
        pair = name in ("frames", "true_prior", "prior")
        listed = isinstance(values, Sequence | np.ndarray) and not isinstance(values, str)
        alone = not listed or (pair and len(values) and np.isscalar(values[0]))
        lists[name] = [values] if alone else list(values)
    if not 0 < (size := math.prod(map(len, lists.values()))) <= MOST_SETTINGS:
        raise ValueError(f"the grid has {size:,} settings: expected 1 to {MOST_SETTINGS:,}")
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _cell(cell: dict[str, Any], common: dict[str, Any]) -> tuple[Any, Setting]:
    """A setting, and the labels by which equal ones are run once."""
    for name in ("prior", "mean_objects"):
        cell[name] = cell[f"true_{name}"] if cell[name] is None else cell[name]
    largest = max(cell["mean_objects"], cell["true_mean_objects"])
    cap = SIZE_CAP if not 2 < largest <= 1000 else math.ceil(SIZE_CAP + largest + 8 * largest**0.5)

    def model(prior: Any, mean: float) -> Model:
        return paper_model(
            false_alarm=prior, miss=prior, mean_objects=mean, frames=cell["frames"], size_cap=cap
        )

    setting = check_setting(
        method=cell["method"],
        particles=None if cell["method"] == "em" else cell["particles"],
        categories=cell["categories"],
        scenes=cell["scenes"],
        model=model(cell["true_prior"], cell["true_mean_objects"]),
        assumed=model(cell["prior"], cell["mean_objects"]),
        **common,
    )
    # One program serves every number of frames.
    setting = setting._replace(scorer=dataclasses.replace(setting.scorer, few_frames=False))
    # In brackets, so that a spreadsheet takes no pair for a time or a date.
    pairs = {name: "({:g}, {:g})".format(*cell[name]) for name in ("frames", "true_prior", "prior")}
    return tuple((cell | pairs | {"particles": setting.scorer.particles}).items()), setting
