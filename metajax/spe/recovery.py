"""`recover`: how well a design lets fits find the parameters, and the model, that made its data."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_count, check_seed
from metajax.io.reader import Source
from metajax.provenance import provenance
from metajax.spe.comparison import comparable, fit_pooled
from metajax.spe.dataset import load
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
    progress: Callable[[int], None] | None = None,
    **reading: Any,
) -> Recovery:
    """Simulate `experiments` from each model at each number of `blocks`, and fit them.

    `hierarchical` adds hierarchical fits beside the separate ones. `progress` is called with the
    number of experiments done. The other arguments are those of `simulate` and `fit`.
    """
    settings = dict(locals())
    candidates, experiments = (
        comparable(models, prior),
        check_count("experiments", experiments, most=10**5),
    )
    lengths: Any = [check_count("blocks", each) for each in np.ravel(blocks).tolist()] or [None]
    seeds = np.random.SeedSequence(check_seed(seed)).generate_state(experiments).tolist()
    if unknown := set(values or {}) - {
        "accuracy",
        "k_ch",
        *(x for each in candidates for x in each.free),
    }:
        raise ValueError(f"none of the models has a parameter {min(unknown)!r}")
    estimates, winners = [], []
    runs = itertools.product(candidates, dict.fromkeys(lengths), enumerate(seeds, start=1))
    for done, (model, length, (experiment, own_seed)) in enumerate(runs, start=1):
        own = {k: x for k, x in (values or {}).items() if k in ("accuracy", "k_ch", *model.free)}
        options: Any = {
            "n_subjects": n_subjects,
            "record_confidence": record_confidence,
            "values": own,
        }
        _, trials, truth = simulate(
            design, model=model, blocks=length, seed=own_seed, **options, **reading
        )
        case = {"model": model.name, "blocks": length or int(trials["block"].max())}
        data = load(trials)
        free = data.free(model)
        for method in ["separate", "hierarchical"][: 1 + hierarchical] if free else []:
            together = method == "hierarchical"
            found = fit(
                trials, model=model, hierarchical=together, interval=interval, seed=own_seed
            ).subjects
            for name in free:
                values_found = {"estimate": name, "low": f"{name}_low", "high": f"{name}_high"}
                row = {**case, "method": method, "parameter": name, "experiment": experiment}
                columns = {key: found[column] for key, column in values_found.items()}
                estimates.append(
                    pd.DataFrame(
                        {**row, "subject": truth["subject"], "true": truth[name], **columns}
                    )
                )
        if len(candidates) > 1:
            best = min(candidates, key=lambda each: fit_pooled(each, data).bic)
            winners.append({**case, **{each.name: float(each is best) for each in candidates}})
        if progress is not None:
            progress(done)
    if not (estimates or winners):
        raise ValueError("with confidence recorded the paper's model has no parameter to recover")

    keys = ["model", "blocks", "method", "parameter"]
    table = pd.concat(estimates, ignore_index=True)
    scores = [
        dict(zip(keys, key, strict=True)) | _score(each)
        for key, each in table.groupby(keys, sort=False)
    ]
    confusion = (
        pd.DataFrame(winners).groupby(keys[:2], sort=False).mean().reset_index()
        if winners
        else None
    )
    return Recovery(provenance("spe recover", settings), pd.DataFrame(scores), table, confusion)


def _score(estimates: pd.DataFrame) -> dict[str, float]:
    true, found = estimates["true"], estimates["estimate"]
    varied = min(true[found.notna()].nunique(), found.nunique()) > 1
    return {
        "correlation": true.corr(found) if varied else np.nan,
        "rmse": ((found - true) ** 2).mean() ** 0.5,
        "bias": (found - true).mean(),
        "coverage": true.between(estimates["low"], estimates["high"]).mean(),
    }
