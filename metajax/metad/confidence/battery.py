"""Every measure of tables `[table, level, stimulus, response, rating]`, and why any is undefined.

Each level of difficulty is scored alone. A table's measure is the mean over its levels, weighted by
their trials, and a ratio is that of two such means, so that a level near chance cannot inflate it.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from metajax import batch
from metajax.metad.confidence import association, flags, noise
from metajax.metad.confidence.information import information
from metajax.metad.confidence.mapping import each_table
from metajax.metad.mle import fit_counts
from metajax.numerics.precision import best_precision

_SENSITIVITIES = ("meta_d", "auc2", "gamma", "phi", "delta_conf")
_RATIOS, _DIFFERENCES = (
    tuple(f"{name}_{kind}" for name in ("m", *_SENSITIVITIES[1:])) for kind in ("ratio", "diff")
)
_NOISES = {"meta_noise": noise.meta_noise, "meta_uncertainty": noise.meta_uncertainty}
RAHNEV = (*_SENSITIVITIES, *_RATIOS, *_DIFFERENCES, *_NOISES)
INFORMATION = (
    *("meta_i", "meta_i_r1", "meta_i_r2", "decoder_meta_i", "decoder_meta_i_r1"),
    *("decoder_meta_i_r1_acc", "decoder_meta_i_r2", "rmi"),
)
MEASURES = (*RAHNEV, *INFORMATION)
_OF_META_D = ("meta_d", "m_ratio", "m_diff")
LEAST_D_PRIME, _ROUNDING = 0.2, 1e-9

type Reasons = dict[str, np.ndarray]


class Scores(NamedTuple):
    values: dict[str, np.ndarray]
    """Of each table, and NaN where undefined."""
    reasons: dict[str, Reasons]
    """For each measure, the tables in which each reason took it from at least one level."""
    on_bound: dict[str, np.ndarray]


@np.errstate(invalid="ignore", divide="ignore")
def score(by_level: np.ndarray, names: Collection[str]) -> Scores:
    """The named measures. A fit runs only if one of them needs it."""
    counts, trials = by_level.reshape(-1, *by_level.shape[2:]), by_level.sum(axis=(2, 3, 4))
    d_prime = flags.type_one(counts)[0]
    why = _reasons(counts, d_prime, np.repeat((trials > 0).sum(axis=1) > 1, trials.shape[1]))

    def kept(name: str) -> np.ndarray:
        return ~np.any(list(why[name].values()), axis=0) & (trials.ravel() > 0)

    def in_any_level(mask: np.ndarray) -> np.ndarray:
        return (mask.reshape(trials.shape) & (trials > 0)).any(axis=1)

    parts, on_bound = information(counts), {}
    padded = association.padded_if_sparse(counts)
    ideal_d_prime, ideal_table = association.ideal_observer(padded)
    observed, ideal = association.associations(counts), association.associations(ideal_table)
    fitted = kept("meta_d") & any(name in names for name in _OF_META_D)
    observed["meta_d"], ideal["meta_d"] = _meta_d(padded, fitted), ideal_d_prime
    for name, ratio, difference in zip(_SENSITIVITIES, _RATIOS, _DIFFERENCES, strict=True):
        parts[name], parts[ratio] = (observed[name], 1.0), (observed[name], ideal[name])
        parts[difference] = observed[name] - ideal[name], 1.0
    for name in (x for x in _NOISES if x in names):
        sigma, bounded = _noise(_NOISES[name], counts, kept(name))
        parts[name], on_bound[name] = (sigma, 1.0), in_any_level(bounded)

    values, reasons = {}, {}
    for name in names:
        finite = np.isfinite(parts[name][0] + parts[name][1])
        failure = "no_maximum" if name in (*_OF_META_D, *_NOISES) else "zero_denominator"
        own = {**why[name], failure: kept(name) & ~finite}
        reasons[name] = {reason: in_any_level(mask) for reason, mask in own.items()}
        top, bottom = (
            flags.mean_over_levels(
                np.where(kept(name) & finite, x, np.nan).reshape(trials.shape), trials
            )
            for x in parts[name]
        )
        late = {
            "no_trials": trials.sum(axis=1) == 0,
            "zero_denominator": np.abs(bottom) < _ROUNDING,
        }
        if name == "m_ratio":
            used = np.where(kept(name) & finite, d_prime, np.nan).reshape(trials.shape)
            late["low_d_prime"] = flags.mean_over_levels(used, trials) < LEAST_D_PRIME
        values[name] = np.where(np.any(list(late.values()), axis=0), np.nan, top / bottom)
        reasons[name] |= {x: mask | reasons[name].get(x, False) for x, mask in late.items()}
    return Scores(values, reasons, on_bound)


def _reasons(
    counts: np.ndarray, d_prime: np.ndarray, one_of_several: np.ndarray
) -> dict[str, Reasons]:
    """What leaves each measure undefined at one level, before any is computed."""
    choices = counts.sum(axis=3)
    right, wrong = (x.sum(axis=1) for x in association.right_and_wrong(counts))
    always = {
        "too_few_trials": right + wrong < flags.FEWEST_TRIALS,
        "one_stimulus": (choices.sum(axis=2) == 0).any(axis=1),
    }
    rahnevs = {
        **always,
        "one_response": (choices.sum(axis=1) == 0).any(axis=1),
        "one_rating": (counts.sum(axis=(1, 2)) > 0).sum(axis=1) < 2,
        "no_errors": wrong == 0,
        "no_right_answers": right == 0,
        "d_prime_of_zero": np.abs(d_prime) < _ROUNDING,
    }
    # Near chance, noise hardly shows. Such a level must not outweigh those in which it does.
    noises = {**rahnevs, "low_d_prime": d_prime < LEAST_D_PRIME * one_of_several}
    return {
        **dict.fromkeys(INFORMATION, always),
        **dict.fromkeys(RAHNEV, rahnevs),
        "meta_noise": {**noises, "rate_of_0_or_1": (choices == 0).any(axis=(1, 2))},
        "meta_uncertainty": noises,
    }


@best_precision()
def _meta_d(padded: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    found = np.full(len(padded), np.nan)
    if wanted.any():
        chunk = batch.chunk_size(4 * padded[0].size, 100 * padded[0].size)
        found[wanted] = batch.each(_meta_d_of_padded, padded[wanted], chunk=chunk)
    return found


def _meta_d_of_padded(padded: Array) -> Array:
    return fit_counts(padded, padding=0.0).meta_d


def _noise(
    fit: Callable[[Array], noise.Noise], counts: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sigma, on_bound = np.full(len(counts), np.nan), np.zeros(len(counts), bool)
    if wanted.any():
        found = each_table(fit, counts[wanted])
        sigma[wanted] = np.where(found.converged, found.sigma, np.nan)
        on_bound[wanted] = found.on_bound
    return sigma, on_bound
