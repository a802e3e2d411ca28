"""`compare`: fit process models of confidence to each subject, and rank them over the group."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_choice, check_seed
from metajax.io.trials import Sources
from metajax.metad import status
from metajax.metad.confidence import flags, ranking, scoring
from metajax.metad.confidence.association import right_and_wrong
from metajax.metad.confidence.models import MODELS, OWN_PARAMETERS, check_models
from metajax.metad.confidence.ordering import hardest_first
from metajax.metad.counting import Counted, load
from metajax.numerics.precision import best_float
from metajax.provenance import provenance


class Comparison(NamedTuple):
    """What `metajax metad compare` writes."""

    summary: dict[str, Any]
    fits: pd.DataFrame
    """A row for each subject, condition and model."""
    models: pd.DataFrame
    """The ranking over the group, best first."""
    predictions: pd.DataFrame
    """Observed and predicted mean ratings, for right and wrong answers at each difficulty."""
    bins: pd.DataFrame | None
    """Where confidence was cut into quantiles: the values in each subject's bins."""


def compare(
    trials: Sources,
    *,
    models: Sequence[str] = MODELS,
    padding: float = 0.0,
    rank_by: str = "bic",
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Fit each model to each subject by maximum likelihood, over all difficulties at once.

    Args:
        trials: trials or counts: a file, a DataFrame, or a folder or list of subjects' files.
        models: any of `confidence.MODELS`.
        padding: added to every cell, and so in the likelihoods. statConfR's is 1 / (2 * ratings).
        rank_by: "bic" or "aic", which times -1/2 stands for a subject's log evidence.
        seed: only recorded, since nothing is random.
        reading: `by`, `difficulty` and the other arguments of `load`.
    """
    settings: dict[str, object] = {
        "trials": trials,
        "models": models,
        "padding": padding,
        "rank_by": rank_by,
    }
    settings |= {"seed": check_seed(seed), "reading": reading}
    names, padding = check_models(models), scoring.check_padding(padding)
    check_choice("rank_by", rank_by, scoring.RANK_BY)
    data = load(trials, **reading)
    order, reordered = hardest_first(data.by_level, data.difficulties)
    counts, levels = data.by_level[:, order], [data.difficulties[i] for i in order]
    scored = scoring.score(counts, names, padding)

    fits = _fits_table(data, names, scored, order)
    used = scoring.representative(scored.flags, data.reversed)
    ranked = scoring.distinct(names, counts[used])
    table, risk = _ranking(fits[np.repeat(used, len(names))], names, ranked, rank_by)
    notes = list(data.report["warnings"])
    if reordered:
        notes.append(f"Accuracy puts the difficulties in the order {', '.join(levels)}")
    if ranked != names and used.any():
        notes.append("With one difficulty WEV is GN, so it is left out of the ranking")
    summary = {
        **provenance("metad compare", settings, estimates=best_float()),
        **data.report,
        "warnings": notes,
        "hardest_first": levels,
        "subjects": int(fits["subject"].nunique()),
        "subjects_ranked": int(table["wins"].sum()),
        "best": None if risk is None else table["model"].iloc[0],
        "omnibus_risk": risk,
        "status": fits["status"].value_counts().to_dict(),
    }
    predicted = np.asarray(scored.fits.probabilities)[used[scored.fitted]]
    predictions = _predictions(counts[used], predicted, names, levels)
    return Comparison(summary, fits, table, predictions, data.bins)


def _fits_table(
    data: Counted, names: list[str], scored: scoring.Scored, order: np.ndarray
) -> pd.DataFrame:
    table, model = np.indices((len(data.tables), len(names))).reshape(2, -1)
    rows, found = np.flatnonzero(scored.fitted[table]), scored.fits

    def spread(values: np.ndarray, blank: float | bool = np.nan) -> np.ndarray:
        every = np.full(len(table), blank)
        every[rows] = np.ravel(values)
        return every

    marks = scored.flags.assign(reversed=data.reversed).iloc[table]
    on_bound = {name: spread(x, False) for name, x in found.on_bound._asdict().items()}
    own = np.array(["_or_".join(OWN_PARAMETERS[name]) for name in names])[model]
    marks = marks.assign(
        d_on_bound=on_bound["d"],
        criteria_on_bound=on_bound["criteria"],
        **{f"{name}_on_bound": on_bound["own"] & (own == name) for name in np.unique(own) if name},
        w_not_identified=spread(np.isnan(np.asarray(found.parameters.w)), False)
        & (np.array(names)[model] == "WEV"),
        not_converged=spread(~np.asarray(found.converged), False),
    )
    estimates = scoring.parameter_columns(found.parameters, order)
    columns = {
        "model": np.array(names)[model],
        **{name: spread(values) for name, values in scored.scores.items()},
        "trials": data.counts.sum(axis=(1, 2, 3)).astype(int)[table],
        "status": status.words(marks),
        **{name: spread(values) for name, values in estimates.items()},
    }
    flags.refuse_taken_names(data.keys, columns)
    keys = data.tables[data.keys].iloc[table].reset_index(drop=True)
    return pd.concat([keys, pd.DataFrame(columns).astype({"parameters": "Int64"})], axis=1)


def _ranking(
    scores: pd.DataFrame, names: list[str], ranked: list[str], rank_by: str
) -> tuple[pd.DataFrame, float | None]:
    """A subject follows one model in all conditions, so their scores add up."""
    sums = scores.groupby("model")[["log_likelihood", "parameters", "aic", "bic"]].sum()
    table = sums.reindex(names).rename_axis("model")
    table = table.assign(**{f"delta_{x}": table[x] - table[x].min() for x in ("aic", "bic")})
    found: dict[str, np.ndarray | float] = dict.fromkeys(
        ("wins", "frequency", "exceedance", "protected_exceedance"), np.nan
    )
    risk = None
    if len(scores):
        evidence = -scores.pivot_table(rank_by, "subject", "model", "sum")[ranked].to_numpy() / 2
        *shares, risk = ranking.select(evidence)
        wins = np.bincount(evidence.argmax(axis=1), minlength=len(ranked))
        found = dict(zip(found, (wins, *shares), strict=True))
    table = table.join(pd.DataFrame(found, pd.Index(ranked))).astype({"wins": "Int64"})
    # Models that explain nobody all keep the prior's frequency, and their sums break the tie.
    keys = table.assign(rarity=-table["frequency"].round(6)).sort_values(["rarity", rank_by])
    return table.loc[keys.index].reset_index(), risk


@np.errstate(invalid="ignore")
def _predictions(
    counts: np.ndarray, probabilities: np.ndarray, names: list[str], levels: list[str]
) -> pd.DataFrame:
    """Means over tables. One without such an answer counts in neither mean."""

    def mean_ratings(tables: np.ndarray) -> np.ndarray:
        answers = np.stack(right_and_wrong(tables), axis=-2)
        return answers @ np.arange(1, tables.shape[-1] + 1) / answers.sum(axis=-1)

    observed = mean_ratings(counts)[:, None]
    expected = probabilities * counts.sum(axis=(3, 4), keepdims=True)[:, None]
    index = pd.MultiIndex.from_product(
        [names, levels, ["right", "wrong"]], names=["model", "difficulty", "answer"]
    )
    seen, predicted = (
        pd.DataFrame(x.reshape(len(counts), len(index)), columns=index)
        for x in np.broadcast_arrays(observed, mean_ratings(expected) + 0 * observed)
    )
    columns = {"observed": seen.mean(), "observed_se": seen.sem(), "predicted": predicted.mean()}
    return pd.DataFrame({**columns, "tables": seen.count()}).reset_index()
