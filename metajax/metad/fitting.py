"""`fit`: from trials to a table of each subject's metacognitive measures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from metajax.bayes.design import Design, check_conditions, design_of, label, read_terms, with_traits
from metajax.bayes.posterior import Posterior, summarise
from metajax.checks import check_choice, check_level, check_number, check_seed
from metajax.io.reader import Source
from metajax.io.trials import Sources
from metajax.metad import hierarchy, reporting, status
from metajax.metad.counting import Counted, load
from metajax.metad.graded import Graded
from metajax.metad.model_free import model_free
from metajax.metad.priors import PRIORS, CriteriaPrior
from metajax.metad.roc import type_two_rocs
from metajax.metad.separate import fit_tables, sensitivities
from metajax.numerics import normal
from metajax.numerics.precision import best_float, default_float
from metajax.provenance import provenance

_OUTCOME_NAMES = ("M", "log M", "M-ratio", "log M-ratio")


class Fit(NamedTuple):
    """What `metajax metad fit` writes."""

    summary: dict[str, Any]
    subjects: pd.DataFrame
    roc: pd.DataFrame
    """Observed and fitted type-2 ROCs, for each condition and response."""
    bins: pd.DataFrame | None
    """Where confidence was cut into quantiles: the values in each subject's bins."""
    group: pd.DataFrame | None
    posterior: Posterior | None
    conditions: pd.DataFrame
    """The group's M-ratio in each condition, with its interval."""
    criteria: pd.DataFrame
    """Each subject's confidence criteria."""
    effects: pd.DataFrame | None = None
    """The terms of a hierarchical fit's regression, on the scale of log M-ratio."""
    check: pd.DataFrame | None = None
    """The posterior predictive check."""
    draws: pd.DataFrame | None = None
    reliability: pd.DataFrame | None = None


class _Found(NamedTuple):
    """What either method says of every table."""

    columns: dict[str, np.ndarray]
    probabilities: np.ndarray
    boundary: np.ndarray
    offsets: np.ndarray


def fit(
    trials: Sources,
    subjects: Source | None = None,
    *,
    method: str = "mle",
    formula: str | None = None,
    covariates: Sequence[str] = (),
    reliability: bool = False,
    response_specific: bool = False,
    sd_ratio: float = 1.0,
    padding: float | None = None,
    prior: str | CriteriaPrior = "default",
    interval: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Measure each subject's metacognitive ability.

    Args:
        trials: trials or counts: a file, a DataFrame, or a folder or list of subjects' files.
        subjects: a table of `subject` and covariates.
        method: "mle" or "hierarchical".
        formula: a hierarchical fit's model of log M-ratio, such as "group * load + anxiety", over
            columns of `trials` and `subjects`. By default it crosses `by` and `covariates`.
        covariates: columns of `subjects` that have a slope in each condition.
        reliability: also find each measure's split-half reliability.
        response_specific: also fit each response's ratings alone (MLE).
        sd_ratio: S1's standard deviation over S2's (MLE).
        padding: added to every cell for d', c and MLE; 1 / (2 * ratings) by default.
        prior: on a hierarchical fit's criteria: "default", "sampled", "2018" or a `CriteriaPrior`.
        interval: the probability that intervals hold.
        draws: of each of a hierarchical fit's four chains.
        seed: for a hierarchical fit, and for the splits of `reliability`.
        reading: `by` and the other arguments of `load`.
    """
    settings = dict(locals())
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))
    _check_options(method, response_specific, sd_ratio, padding, prior)
    _check_regression(method, formula, covariates, subjects)
    level, seed = check_level(interval), check_seed(seed)
    by = reading.get("by", ())
    by = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    renamed = reading.get("columns")
    model, by, traits = read_terms(formula, by, covariates, subjects, renamed, _OUTCOME_NAMES)
    data = load(trials, **{**reading, "by": by})
    counts, keys = data.counts, data.tables[data.keys]
    separate = fit_tables(data.by_level, padding, sd_ratio) if method == "mle" else None
    known = separate.estimate if separate else sensitivities(data.by_level, padding)
    d_prime, d_prime_se, criterion = map(
        np.asarray, (known.d_prime, known.d_prime_se, known.criterion)
    )
    flags = status.flags_of(counts, d_prime).assign(reversed=data.reversed)
    undefined = status.undefined(flags, counts, d_prime)
    type_one = _blank(
        undefined["type_one"], d_prime=d_prime, d_prime_se=d_prime_se, criterion=criterion
    )

    sampled = design = None
    conditions, used = data.keys[1:], np.ones(len(keys), bool)
    if separate:
        flags["no_maximum"] = ~np.asarray(separate.estimate.converged) & ~undefined["meta_d"]
        found = _by_likelihood(separate, undefined, level)
        for response in range(2 * response_specific):
            own = fit_tables(data.by_level, padding, sd_ratio, response)
            silent = _says_nothing(counts[:, :, response])
            alone = _by_likelihood(own, {k: x | silent for k, x in undefined.items()}, level)
            for name in ("meta_d", "meta_d_se", "m_ratio"):
                found.columns[f"{name}_s{response + 1}"] = alone.columns[name]
    else:
        check_conditions(keys)
        used, keys = ~undefined["m_ratio"] & ~data.reversed, with_traits(keys, traits)
        design = design_of(model, keys[used], or_cells=formula is None)
        conditions = [x for x in keys.columns[1:] if x in data.keys or x in design.factors]
        keys = keys[["subject", *conditions]]
        tables = hierarchy.Tables(
            data.by_level[used], d_prime[used], criterion[used], label(keys[used], data.keys)
        )
        criteria_prior = PRIORS[prior] if isinstance(prior, str) else prior
        sampled = hierarchy.sample(
            tables, design, criteria_prior, padding, formula is not None, seed, draws
        )
        found = _by_posterior(sampled, d_prime, used, level)
    flags["extreme_m_ratio"] = status.implausible(found.columns["m_ratio"])

    measures = model_free(counts)
    columns: dict[str, Any] = {
        **type_one,
        **found.columns,
        "meta_d_minus_d": found.columns["meta_d"] - type_one["d_prime"],
        **_blank(undefined["ratings"], **{x: measures[x] for x in ("auroc2", "gamma", "phi")}),
        **{name: data.tables[name] for name in ("delta_conf", "mean_confidence")},
        "accuracy": measures["accuracy"],
        "trials": counts.sum(axis=(1, 2, 3)).astype(int),
        "status": status.words(flags),
    }
    if clash := set(keys) & {*columns, *_reserved(data, method, reliability)}:
        raise ValueError(f"a condition cannot be named {clash.pop()!r}, which is a result's name")
    table, fitted = keys.assign(**columns), ~np.isnan(columns["meta_d"])
    conditions = [name for name in conditions if not design or name not in design.covariates]
    summary = {
        **provenance("metad fit", settings, estimates=precision_of(method)),
        **data.report,
        "conditions": conditions,
        "subjects": int(table["subject"][used].nunique()),
        "status": table["status"].value_counts().to_dict(),
    }
    result = Fit(
        summary,
        table,
        type_two_rocs(keys.loc[fitted, conditions], counts[fitted], found.probabilities[fitted]),
        data.bins,
        group=None,
        posterior=None,
        conditions=reporting.m_ratio_by_condition(table[used], conditions, level),
        criteria=reporting.criteria(keys, data, found.boundary, found.offsets, fitted),
    )
    if reliability:
        halves = reporting.split_half(
            keys[used][conditions], data.by_level[used], padding, sd_ratio, seed
        )
        result = result._replace(reliability=halves)
    if sampled is None or design is None:
        return result
    return _with_the_group(result, sampled, design, counts, used, level)


def _with_the_group(
    result: Fit,
    sampled: hierarchy.Sampled,
    design: Design,
    counts: np.ndarray,
    used: np.ndarray,
    level: float,
) -> Fit:
    posterior, table = sampled.posterior, result.subjects
    left_out = table[~used].groupby("status")
    keys = list(table.columns[: list(table).index("d_prime")])
    result.summary.update(
        subjects_read=int(table["subject"].nunique()),
        left_out={str(why): label(rows, keys) for why, rows in left_out},
        design=design.describe(),
        d_prime="fitted" if sampled.fitted_d_prime else "known",
        diagnostics=posterior.diagnostics,
    )
    group, cells = posterior.group_table(level), design.cells()
    ratios = group[group["parameter"].str.startswith("m_ratio")]
    members = design.rows["subject"].groupby(np.array(label(design.rows, design.factors)))
    by_condition = cells[list(design.factors)].assign(
        subjects=members.nunique(),
        m_ratio=ratios["mean"].to_numpy(),
        low=ratios["low"].to_numpy(),
        high=ratios["high"].to_numpy(),
    )
    conditions = table.loc[used, result.summary["conditions"]]
    return result._replace(
        group=group,
        posterior=posterior,
        conditions=by_condition.reset_index(drop=True),
        effects=posterior.effects_table(level),
        check=reporting.predictive_check(conditions, counts[used], sampled.probabilities, level),
        draws=posterior.draws_table(),
    )


def _reserved(data: Counted, method: str, reliability: bool) -> set[str]:
    """Columns of this fit's other tables, beside which a condition's own would be lost."""
    return {
        *("response", "rating", "low", "high", "subjects", "criterion_distance"),
        *(["difficulty_level"] if data.difficulties[1:] else []),
        *(["answer", "observed", "predicted"] if method == "hierarchical" else []),
        *(["measure", "correlation", "spearman_brown"] if reliability else []),
    }


def precision_of(method: str) -> str:
    return best_float() if method == "mle" else default_float()


def _check_regression(
    method: str, formula: str | None, covariates: Sequence[str], subjects: Source | None
) -> None:
    if formula is not None and method == "mle":
        raise ValueError("--formula needs --method hierarchical")
    if formula is None and (
        bool(covariates) != (subjects is not None) or (covariates and method == "mle")
    ):
        raise ValueError("--subjects goes with --formula or --covariate, and --method hierarchical")


def _check_options(
    method: str,
    response_specific: bool,
    sd_ratio: float,
    padding: float | None,
    prior: str | CriteriaPrior,
) -> None:
    check_choice("method", method, ("mle", "hierarchical"))
    if not isinstance(prior, CriteriaPrior):
        check_choice("prior", prior, PRIORS)
    if method != "mle" and (response_specific or sd_ratio != 1):
        raise ValueError("response-specific fits and unequal variances need --method mle")
    check_number("sd_ratio", sd_ratio, 0.1, 10)
    if padding is not None:
        check_number("padding", padding, 1e-3, 10)


def _blank(undefined: np.ndarray, **columns: np.ndarray) -> dict[str, np.ndarray]:
    return {name: np.where(undefined, np.nan, values) for name, values in columns.items()}


def _says_nothing(counts: np.ndarray) -> np.ndarray:
    """Of `[table, stimulus, rating]` for one response: it was never wrong, or had one rating."""
    return (counts.sum(axis=2) == 0).any(axis=1) | ((counts.sum(axis=1) > 0).sum(axis=1) < 2)


def _by_likelihood(separate: Graded, undefined: dict[str, np.ndarray], level: float) -> _Found:
    """Wald intervals; the M-ratio's takes in the error of d'."""
    (found, m_ratio_se, boundary), reach = jax.device_get(separate), normal.half_width(level)
    ratio = found.meta_d / np.where(undefined["m_ratio"], np.nan, found.d_prime)
    columns = {
        **_with_interval("meta_d", found.meta_d, found.meta_d_se, reach),
        **_with_interval("m_ratio", ratio, m_ratio_se + 0 * ratio, reach),
    }
    return _Found(
        _blank(undefined["meta_d"], **columns, log_likelihood=found.log_likelihood),
        found.probabilities,
        boundary,
        found.offsets,
    )


def _with_interval(
    name: str, value: np.ndarray, error: np.ndarray, reach: float
) -> dict[str, np.ndarray]:
    ends = {f"{name}_low": value - reach * error, f"{name}_high": value + reach * error}
    return {name: value, f"{name}_se": error, **ends}


def _by_posterior(
    sampled: hierarchy.Sampled, d_prime: np.ndarray, used: np.ndarray, level: float
) -> _Found:
    def for_every_table(values: np.ndarray) -> np.ndarray:
        every = np.full((len(used), *values.shape[1:]), np.nan)
        every[used] = values
        return every

    ratio = summarise(sampled.posterior.members["m_ratio"], level)
    ends = {"": "mean", "_sd": "sd", "_low": "low", "_high": "high"}
    columns = {
        name + end: unit * for_every_table(ratio[key])
        for name, unit in {"meta_d": d_prime, "m_ratio": 1}.items()
        for end, key in ends.items()
    }
    parts = sampled.probabilities.mean(axis=0), sampled.boundary, sampled.offsets
    return _Found(columns, *map(for_every_table, parts))
