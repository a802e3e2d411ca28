"""`recover`: how well a design lets fits find the parameters, and the model, that made its data."""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax import recovery
from metajax.checks import check_count
from metajax.io.reader import Source
from metajax.provenance import provenance
from metajax.spe.comparison import comparable, fit_pooled
from metajax.spe.dataset import load
from metajax.spe.designs import lay_out
from metajax.spe.fitting import fit
from metajax.spe.models import Model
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
    if unknown := set(values or {}) - {
        "accuracy",
        "k_ch",
        *(x for each in candidates for x in each.free),
    }:
        raise ValueError(f"none of the models has a parameter {min(unknown)!r}")
    own_length = int(lay_out(design, 1, None, **reading)["block"].max())
    cases = list(itertools.product(candidates, dict.fromkeys(lengths)))

    def experiment(case: int, seed: int) -> recovery.Experiment:
        model, length = cases[case]
        own = {k: x for k, x in (values or {}).items() if k in ("accuracy", "k_ch", *model.free)}
        options: Any = {
            "n_subjects": n_subjects,
            "record_confidence": record_confidence,
            "values": own,
        }
        _, trials, truth = simulate(
            design, model=model, blocks=length, seed=seed, **options, **reading
        )
        data, pairs = load(trials), list[Any]()
        if not data.free(model) and len(candidates) == 1:
            raise ValueError("nothing in these experiments depends on a parameter of the model")
        for method in ["separate", "hierarchical"][: 1 + hierarchical] if data.free(model) else []:
            together = method == "hierarchical"
            fitted = fit(trials, model=model, hierarchical=together, interval=interval, seed=seed)
            pairs += [(method, name, truth, fitted.subjects) for name in data.free(model)]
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
