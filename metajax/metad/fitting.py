"""`fit`: from trials to a table of each subject's metacognitive measures."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from metajax import batch
from metajax.bayes.covariates import read_traits
from metajax.bayes.posterior import Posterior, summarise
from metajax.checks import check_choice, check_level, check_number, check_seed
from metajax.io.reader import Source
from metajax.io.trials import Sources
from metajax.metad import hierarchy, status
from metajax.metad.counting import load
from metajax.metad.likelihood import rating_probabilities
from metajax.metad.measures import model_free
from metajax.metad.mle import fit_counts
from metajax.metad.priors import PRIORS, CriteriaPrior
from metajax.metad.roc import type_two_rocs
from metajax.numerics import normal
from metajax.numerics.precision import best_float, best_precision, default_float
from metajax.provenance import provenance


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


def fit(
    trials: Sources,
    subjects: Source | None = None,
    *,
    method: str = "mle",
    covariates: Sequence[str] = (),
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
        covariates: columns of `subjects` on which a hierarchical fit regresses log M-ratio.
        response_specific: also fit each response's ratings alone (MLE).
        sd_ratio: S1's standard deviation over S2's (MLE).
        padding: added to every cell for d', c and MLE; 1 / (2 * ratings) by default.
        prior: on a hierarchical fit's criteria: "default", "2018" or a `CriteriaPrior`.
        interval: the probability that intervals hold.
        draws: of each of a hierarchical fit's four chains.
        seed: for a hierarchical fit.
        reading: `by` and the other arguments of `load`.
    """
    settings = dict(locals())
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates))
    _check_options(method, covariates, subjects, response_specific, sd_ratio, padding, prior)
    level, data = check_level(interval), load(trials, **reading)
    counts, totals = data.counts, data.counts.sum(axis=(1, 2, 3))
    estimate = _fit_all(counts, padding, sd_ratio, None)
    flags = status.flags_of(counts, estimate.d_prime)
    undefined = status.undefined(flags, counts, estimate.d_prime)
    measures = model_free(counts)
    type_one = _blank(
        undefined["type_one"],
        d_prime=estimate.d_prime,
        d_prime_se=estimate.d_prime_se,
        criterion=estimate.criterion,
    )
    table = data.tables[data.keys].assign(**type_one)

    posterior = group = None
    if method == "mle":
        flags["no_maximum"] = ~estimate.converged & ~undefined["meta_d"]
        found = _likelihood_columns(estimate, undefined, level)
        probabilities = estimate.probabilities
        for response in range(2 * response_specific):
            own = _fit_all(counts, padding, sd_ratio, response)
            blank = {
                name: x | _says_nothing(counts[:, :, response]) for name, x in undefined.items()
            }
            alone = _likelihood_columns(own, blank, level)
            found |= {f"{x}_s{response + 1}": alone[x] for x in ("meta_d", "meta_d_se", "m_ratio")}
    else:
        used = ~undefined["m_ratio"]
        traits = read_traits(subjects, covariates, reading.get("columns"))
        criteria = PRIORS[prior] if isinstance(prior, str) else prior
        posterior, offsets = hierarchy.sample(
            counts[used], table[used], data.keys, traits, criteria, check_seed(seed), draws
        )
        found, probabilities = _posterior_columns(posterior, offsets, table, used, level)
        group = posterior.group_table(level)

    columns: dict[str, Any] = {
        **found,
        "meta_d_minus_d": found["meta_d"] - table["d_prime"],
        **_blank(undefined["ratings"], **{x: measures[x] for x in ("auroc2", "gamma", "phi")}),
        **{name: data.tables[name] for name in ("delta_conf", "mean_confidence")},
        "accuracy": measures["accuracy"],
        "trials": totals.astype(int),
        "status": status.words(flags),
    }
    if clash := set(data.keys) & {*columns, *type_one, "response", "rating"}:
        raise ValueError(f"a condition cannot be named {clash.pop()!r}, which is a result's name")
    table = table.assign(**columns)
    summary = {
        **provenance("metad fit", settings, estimates=precision_of(method)),
        **data.report,
        "subjects": int(table["subject"].nunique()),
        "status": table["status"].value_counts().to_dict(),
        **({} if posterior is None else {"diagnostics": posterior.diagnostics}),
    }
    fitted = table["meta_d"].notna().to_numpy()
    roc = type_two_rocs(table.loc[fitted, data.keys[1:]], counts[fitted], probabilities[fitted])
    return Fit(summary, table, roc, data.bins, group, posterior)


def precision_of(method: str) -> str:
    return best_float() if method == "mle" else default_float()


def _check_options(
    method: str,
    covariates: Any,
    subjects: Any,
    response_specific: bool,
    sd_ratio: Any,
    padding: Any,
    prior: Any,
) -> None:
    check_choice("method", method, ("mle", "hierarchical"))
    if not isinstance(prior, CriteriaPrior):
        check_choice("prior", prior, PRIORS)
    if bool(covariates) != (subjects is not None) or (covariates and method == "mle"):
        raise ValueError("--covariate and --subjects go together, with --method hierarchical")
    if method != "mle" and (response_specific or sd_ratio != 1):
        raise ValueError("response-specific fits and unequal variances need --method mle")
    check_number("sd_ratio", sd_ratio, 0.1, 10)
    if padding is not None:
        check_number("padding", padding, 1e-3, 10)


@best_precision()
def _fit_all(
    counts: np.ndarray, padding: float | None, sd_ratio: float, response: int | None
) -> Any:
    chunk = batch.chunk_size(4 * counts[0].size, 100 * counts[0].size)
    options = 1 / (2 * counts.shape[-1]) if padding is None else float(padding), float(sd_ratio)
    return batch.each(_for_response(response), counts, *options, chunk=chunk)


@functools.cache
def _for_response(response: int | None) -> Any:
    return lambda padding, sd_ratio, counts: fit_counts(
        counts, padding=padding, sd_ratio=sd_ratio, response=response
    )


def _blank(undefined: np.ndarray, **columns: np.ndarray) -> dict[str, np.ndarray]:
    return {name: np.where(undefined, np.nan, values) for name, values in columns.items()}


def _says_nothing(counts: np.ndarray) -> np.ndarray:
    """Of `[table, stimulus, rating]` for one response: it was never wrong, or had one rating."""
    return (counts.sum(axis=2) == 0).any(axis=1) | ((counts.sum(axis=1) > 0).sum(axis=1) < 2)


def _likelihood_columns(estimate: Any, undefined: Any, level: float) -> dict[str, np.ndarray]:
    """Wald intervals; the M-ratio's takes in the error of d'."""
    reach, meta_d, error = normal.half_width(level), estimate.meta_d, estimate.meta_d_se
    d_prime = np.where(undefined["m_ratio"], np.nan, estimate.d_prime)
    ratio = meta_d / d_prime
    ratio_error = np.hypot(error, ratio * estimate.d_prime_se) / d_prime
    columns = {
        **_with_interval("meta_d", meta_d, error, reach),
        **_with_interval("m_ratio", ratio, ratio_error, reach),
    }
    return _blank(undefined["meta_d"], **columns, log_likelihood=estimate.log_likelihood)


def _with_interval(name: str, value: Any, error: Any, reach: float) -> dict[str, np.ndarray]:
    ends = {f"{name}_low": value - reach * error, f"{name}_high": value + reach * error}
    return {name: value, f"{name}_se": error, **ends}


def _posterior_columns(
    posterior: Posterior, offsets: np.ndarray, table: pd.DataFrame, used: np.ndarray, level: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    d_prime, criterion = table["d_prime"].to_numpy(), table["criterion"].to_numpy()
    ratio = pd.DataFrame(
        summarise(posterior.members["m_ratio"], level), np.flatnonzero(used)
    ).reindex(table.index)
    ends = {"": "mean", "_sd": "sd", "_low": "low", "_high": "high"}
    columns = {
        name + end: unit * ratio[key].to_numpy()
        for name, unit in {"meta_d": d_prime, "m_ratio": 1}.items()
        for end, key in ends.items()
    }
    fitted = jax.jit(rating_probabilities)(columns["meta_d"][used], criterion[used], offsets)
    probabilities = np.full((len(table), *fitted.shape[:-1]), np.nan)
    probabilities[used] = np.moveaxis(np.asarray(fitted), -1, 0)
    return columns, probabilities
