"""`recover`: how well a design lets fits find the parameters, and the model, that made its data."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax import recovery
from metajax.checks import check_count, check_level
from metajax.io.reader import Source
from metajax.provenance import provenance
from metajax.spe.comparison import comparable, fit_pooled
from metajax.spe.dataset import load
from metajax.spe.designs import lay_out
from metajax.spe.estimation import estimate
from metajax.spe.fitting import describe_subjects
from metajax.spe.models import Model, check_values
from metajax.spe.simulation import simulate


class Recovery(NamedTuple):
    """What `metajax spe recover` writes."""

    summary: dict[str, Any]
    recovery: pd.DataFrame
    """Correlation, error, bias and coverage, by model, blocks, method and parameter."""
    estimates: pd.DataFrame
    """Every simulated subject's true and fitted values."""
    confusion: pd.DataFrame | None
    """With several models: the share of each one's experiments in which each had the best BIC."""


def recover(
    design: Source | None = None,
    *,
    models: Sequence[str | Model] = ("paper",),
    blocks: Sequence[int] = (),
    n_subjects: int = 28,
    experiments: int = 10,
    hierarchical: bool = False,
    record_confidence: bool = False,
    values: Mapping[str, float] | None = None,
    prior: tuple[float, float] | None = None,
    interval: float = 0.95,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int], None] | None = None,
    **reading: Any,
) -> Recovery:
    """Simulate `experiments` from each model at each number of `blocks`, and fit them.

    `hierarchical` adds hierarchical fits beside the separate ones. `progress` is called with the
    number of experiments done, which `checkpoint`, a folder, keeps.
    The other arguments are those of `simulate` and `fit`.
    """
    settings = dict(locals())
    candidates = comparable(models, prior)
    lengths: Any = [check_count("blocks", each) for each in np.ravel(blocks).tolist()] or [None]
    level, values = check_level(interval), dict(values or {})
    own_values = {
        each: {name: x for name, x in values.items() if name in ("accuracy", "k_ch", *each.free)}
        for each in candidates
    }
    if unknown := set(values).difference(*own_values.values()):
        raise ValueError(f"none of the models has a parameter {min(unknown)!r}")
    for model, own in own_values.items():
        check_values(model, own)
    own_length = int(lay_out(design, 1, None, **reading)["block"].max())
    cases = list(itertools.product(candidates, dict.fromkeys(lengths)))
    options = {"n_subjects": n_subjects, "record_confidence": record_confidence, **reading}

    def experiment(case: int, seed: int) -> recovery.Experiment:
        model, length = cases[case]
        _, trials, truth = simulate(
            design, model=model, blocks=length, values=own_values[model], seed=seed, **options
        )
        data, pairs = load(trials), list[Any]()
        free = data.free(model)
        if not free and len(candidates) == 1:
            raise ValueError("nothing in these experiments depends on a parameter of the model")
        if "k_conf" in free and "k_conf" in values:
            _check_within_reach(values["k_conf"], model, data.experiment.subjects["mean_level"])
        for method in ["separate", "hierarchical"][: 1 + hierarchical] if free else []:
            fitted = describe_subjects(model, data, estimate(model, data, method, level, seed=seed))
            pairs += [(method, name, truth, fitted) for name in free]
        bics = [fit_pooled(each, data).bic for each in candidates] if len(candidates) > 1 else [0]
        return recovery.Experiment(pairs, int(np.argmin(bics)))

    header = provenance("spe recover", settings)
    labels = [{"model": model.name, "blocks": length or own_length} for model, length in cases]
    scores, estimates, winners = recovery.run(
        experiment, labels, experiments, seed, checkpoint, header["settings"], progress
    )
    won = {each.name: winners["winner"] == index for index, each in enumerate(candidates)}
    confusion = winners.assign(**won).groupby(["model", "blocks"], sort=False)[list(won)].mean()
    return Recovery(header, scores, estimates, confusion.reset_index() if len(won) > 1 else None)


def _check_within_reach(k_conf: float, model: Model, mean_level: "pd.Series[float]") -> None:
    """A true value that no fit can reach would pass for a poor design."""
    parameter = model.parameter("k_conf")
    low, high = parameter.low / mean_level.min(), parameter.high / mean_level.max()
    if not low * (1 - 1e-6) <= k_conf <= high * (1 + 1e-6):
        raise ValueError(
            f"k_conf is {k_conf:g}, but with this design's dot differences a fit can only find "
            f"values from {low:g} to {high:g}"
        )
