"""The models' fits to many tables, with what it takes to compare them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from metajax.checks import check_number
from metajax.metad.confidence import estimation, flags
from metajax.metad.confidence.mapping import each_table
from metajax.metad.confidence.models import EXTRAS, MODELS, OWN_PARAMETERS, Parameters

RANK_BY = ("bic", "aic")
_TRIALS_FOR_A_PARAMETER = 10
_NO_FIT = ["no_trials", "too_few_trials", "one_stimulus", "one_response", "one_rating"]


class Scored(NamedTuple):
    """Arrays begin `[table, model]`, and have a row for each table that was fitted."""

    flags: pd.DataFrame
    """Of every table."""
    fitted: np.ndarray
    """Which of them were."""
    fits: estimation.ModelFit
    scores: dict[str, np.ndarray]


def check_padding(padding: float) -> float:
    return check_number("padding", padding, 0, 10)


def score(counts: np.ndarray, models: Sequence[str], padding: float) -> Scored:
    """Fit unpadded `[table, level, stimulus, response, rating]`, with the hardest level first.

    A level that a table lacks gets no padding and no parameter.
    """
    ratings, trials = counts.shape[-1], counts.sum(axis=(1, 2, 3, 4))[:, None]
    seen = counts.sum(axis=(2, 3, 4)) > 0
    levels = seen.sum(axis=1, keepdims=True)
    extras = np.array([len(OWN_PARAMETERS[name]) for name in models])
    size = levels + 2 * ratings - 1 + extras - (np.equal(models, "WEV") & (levels < 2))

    marks = flags.flags_of(counts)
    some = ~marks["no_trials"]
    marks["few_trials"] |= some & (trials[:, 0] < _TRIALS_FOR_A_PARAMETER * size.max(axis=1))
    marks["too_few_trials"] |= some & (trials[:, 0] <= size.max(axis=1) + 1)
    fitted = ~marks[_NO_FIT].any(axis=1).to_numpy()

    padded = counts + padding * seen[..., None, None, None]
    # With nothing to fit, one table still gives the results their shapes.
    tables = padded[fitted] if fitted.any() else np.ones_like(padded[:1])
    every = each_table(estimation.fit_wanted, tables, estimation.wanted(models))
    chosen = list(map(MODELS.index, models))
    fits = jax.tree.map(lambda x: x[: fitted.sum(), chosen], every)
    unseen, alone = ~seen[fitted, None], levels[fitted] < 2
    found = fits.parameters
    found = found._replace(d=np.where(unseen, np.nan, found.d), w=np.where(alone, np.nan, found.w))

    height, size, trials = np.asarray(fits.log_likelihood, float), size[fitted], trials[fitted]
    scores = {
        "log_likelihood": height,
        "parameters": size,
        "aic": 2 * size - 2 * height,
        "aicc": 2 * size * trials / (trials - size - 1) - 2 * height,
        "bic": size * np.log(trials) - 2 * height,
    }
    return Scored(marks, fitted, fits._replace(parameters=found), scores)


def representative(marks: pd.DataFrame, backwards: np.ndarray) -> np.ndarray:
    """The fitted tables that a group's result uses. No model describes swapped keys or scales."""
    return ~marks[[*_NO_FIT, "below_chance"]].any(axis=1).to_numpy() & ~backwards


def distinct(models: Sequence[str], counts: np.ndarray) -> list[str]:
    """With one difficulty WEV is GN, and a model that is counted twice would split its support."""
    graded = ((counts.sum(axis=(2, 3, 4)) > 0).sum(axis=1) > 1).any()
    return [name for name in models if name != "WEV" or graded or "GN" not in models]


def parameter_columns(parameters: Parameters, level_order: np.ndarray) -> dict[str, np.ndarray]:
    """From arrays that begin `[table, model]`. `d_1` is of the first level in sorted order."""

    def numbered(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        return {f"{name}_{i + 1}": values[..., i].ravel() for i in range(values.shape[-1])}

    return {
        **numbered("d", np.asarray(parameters.d)[..., np.argsort(level_order)]),
        "c": np.ravel(parameters.c),
        **numbered("theta_minus", np.asarray(parameters.theta_minus)),
        **numbered("theta_plus", np.asarray(parameters.theta_plus)),
        **{name: np.ravel(getattr(parameters, name)) for name in EXTRAS},
    }
