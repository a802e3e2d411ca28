"""`power`: how often a hierarchical fit finds an effect, over a grid of subjects and trials."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import ndtr
from jaxtyping import Array

from metajax import batch
from metajax.bayes.design import Design, Regressors, design_of
from metajax.bayes.formula import Formula
from metajax.bayes.posterior import summarise
from metajax.bayes.sampler import sample_each
from metajax.checks import check_count, check_level, check_number, check_seed
from metajax.defaults import DESIGN, POWER, RatingDesign
from metajax.metad import curves, hierarchy, simulation, status
from metajax.metad.curves import Curves
from metajax.metad.separate import sensitivities
from metajax.numerics import normal
from metajax.provenance import provenance

_DRAWS = 600
_FEWEST_SUBJECTS, _MOST_SUBJECTS, _FEWEST_TRIALS = 10, 5000, 10
_FOUND = ("mean", "sd", "low", "high", "divergences")


class Power(NamedTuple):
    """What `metajax metad power` writes."""

    summary: dict[str, Any]
    power: pd.DataFrame
    """For each number of subjects and trials: the power, and the estimates' bias and coverage."""
    estimates: pd.DataFrame
    """Each experiment's estimate of the effect."""


class _Plan(NamedTuple):
    kind: str
    """"between", "within" or "slope"."""
    effect: float
    correlation: float
    subjects: int
    """The most of any experiment. All are padded to it, so that the sampler compiles once."""


def power(
    *,
    difference: float | None = None,
    slope: float | None = None,
    within: bool = False,
    correlation: float = POWER.correlation,
    n_subjects: Sequence[int] = POWER.n_subjects,
    trials: Sequence[int] = POWER.trials,
    experiments: int = POWER.experiments,
    d_prime: float = DESIGN.d_prime,
    d_prime_sd: float = DESIGN.d_prime_sd,
    m_ratio: float = DESIGN.m_ratio,
    log_m_ratio_sd: float = POWER.log_m_ratio_sd,
    criterion: float = DESIGN.criterion,
    criteria: Sequence[float] = DESIGN.criteria,
    rating_noise: float = DESIGN.rating_noise,
    interval: float = 0.95,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int], None] | None = None,
) -> Power:
    """Simulate `experiments` of each size, and fit each as `fit` does with a formula.

    An effect is found if its interval lies on its side of zero; for an effect of 0, on either side.

    Args:
        difference: in log M-ratio, between two groups of equal size.
        slope: of log M-ratio, for each standard deviation of a trait. Give it or `difference`.
        within: the difference is between two conditions that every subject has.
        correlation: of subjects' log M-ratios in those two conditions.
        n_subjects: the numbers of subjects in an experiment, over both groups.
        trials: the numbers of trials of a subject in a condition.
        experiments: for each of those sizes.
        checkpoint: a folder that keeps finished experiments.
        progress: called with the number of experiments done.

    The other arguments are those of `simulate` and `fit`.
    """
    settings = dict(locals())
    if (difference is None) == (slope is None) or (within and difference is None):
        raise ValueError(
            "give either --difference, perhaps with --within, or --slope: the effect to find, on "
            "the scale of log M-ratio"
        )
    effect = slope if difference is None else difference
    check_number("the effect", effect, -3, 3)
    check_number("correlation", correlation, -1, 1)
    level, seed = check_level(interval), check_seed(seed)
    repeats = check_count("experiments", experiments, most=10**5)
    sizes = (dict.fromkeys(np.ravel(x).tolist()) for x in (n_subjects, trials))
    group = d_prime, d_prime_sd, m_ratio, log_m_ratio_sd, criterion, criteria, rating_noise
    cases = [
        simulation.checked(
            RatingDesign(
                check_count("n_subjects", count, least=_FEWEST_SUBJECTS, most=_MOST_SUBJECTS),
                check_count("trials", length, least=_FEWEST_TRIALS),
                *group,
            )
        )
        for count, length in itertools.product(*sizes)
    ]
    if not cases:
        raise ValueError("give at least one number of subjects and one of trials")
    kind = "slope" if difference is None else "within" if within else "between"
    plan = _Plan(kind, float(effect or 0), correlation, max(x.n_subjects for x in cases))
    count, stride = len(cases) * repeats, 2 * jax.local_device_count()

    def work(starts: range) -> Iterator[batch.Rows]:
        for start in starts:
            ids = np.arange(start, min(start + stride, count))
            streams = [np.random.default_rng([seed, int(index)]) for index in ids]
            each = zip(ids // repeats, streams, strict=True)
            data = [_experiment(plan, cases[case], rng) for case, rng in each]
            seeds = np.array([rng.integers(2**32) for rng in streams])
            yield batch.Rows(_estimate(data, seeds, level))

    header = provenance("metad power", settings)
    saved = None if checkpoint is None else batch.Checkpoint(checkpoint, header["settings"])
    like = batch.Rows(dict.fromkeys(_FOUND, 0.0))
    (found,) = batch.drive(work, like, count, stride, checkpoint=saved, progress=progress)
    labels = [(x.n_subjects, x.trials, index + 1) for x in cases for index in range(repeats)]
    estimates = pd.DataFrame(labels, columns=["subjects", "trials", "experiment"]).assign(
        **{name: found[name] for name in _FOUND}
    )
    above, below = estimates["low"] > 0, estimates["high"] < 0
    estimates["found"] = ((above & (plan.effect >= 0)) | (below & (plan.effect <= 0))).astype(int)
    summary = header | {"design": kind, "effect": plan.effect}
    return Power(summary, _by_size(estimates, plan.effect), estimates.astype({"divergences": int}))


def _design(plan: _Plan, count: int, rng: np.random.Generator) -> Design:
    rows = np.arange(count * (2 if plan.kind == "within" else 1))
    x = rng.standard_normal(count) if plan.kind == "slope" else rows % 2
    subject = rows // 2 if plan.kind == "within" else rows
    return design_of(Formula((("x",),)), pd.DataFrame({"subject": subject, "x": x}))


def _experiment(
    plan: _Plan, case: RatingDesign, rng: np.random.Generator
) -> tuple[Regressors, Curves]:
    """A simulated experiment, as the sampler takes it."""
    design, each = _design(plan, case.n_subjects, rng), 2 if plan.kind == "within" else 1
    own, other, sensitivity = rng.standard_normal((3, case.n_subjects))
    second = plan.correlation * own + np.sqrt(1 - plan.correlation**2) * other
    deviation = case.log_m_ratio_sd * np.column_stack([own, second])[:, :each].ravel()
    shift = plan.effect * design.matrix(design.rows)["x"].to_numpy()
    d_prime = (case.d_prime + case.d_prime_sd * sensitivity).repeat(each)
    shared = float(case.criterion), np.array(case.criteria), float(case.rating_noise)
    truth = d_prime, case.m_ratio * np.exp(shift + deviation)
    shares = batch.each(_cell_probabilities, truth, *shared, chunk=64).astype(float)
    shares /= shares.sum(axis=2, keepdims=True)
    shown = [(case.trials + 1) // 2, case.trials // 2]
    by_level = rng.multinomial(shown, shares).reshape(len(shares), 1, 2, 2, -1).astype(float)

    counts, found = by_level[:, 0], np.asarray(sensitivities(by_level, None).d_prime)
    left_out = status.undefined(status.flags_of(counts, found), counts, found)["m_ratio"]
    likelihood = curves.with_fitted_d_prime(by_level, found, None).curves()
    likelihood.series[:, left_out] = 0
    regressors = design.regressors(rows=each * plan.subjects, subjects=plan.subjects)
    return regressors, likelihood.padded(len(regressors.subject))


def _cell_probabilities(
    criterion: Array, offsets: Array, rating_noise: Array, subject: tuple[Array, Array]
) -> Array:
    """`[stimulus, response and rating]`."""
    lead = jnp.array([-0.5, 0.5]) * subject[0] - criterion
    responses = ndtr(jnp.stack([-lead, lead], axis=1))
    shares = simulation.rating_shares(criterion, offsets, rating_noise, *subject)
    return (responses[..., None] * shares).reshape(2, -1)


def _estimate(
    data: Sequence[tuple[Regressors, Curves]], seeds: np.ndarray, level: float
) -> dict[str, np.ndarray]:
    stacked = jax.tree.map(lambda *parts: np.stack(parts), *data)
    sites, statistics = sample_each(hierarchy.over_curves, stacked, seeds, _DRAWS)
    found = summarise(sites["effects"][:, :, 0, 1].T[None].astype(float), level)
    return found | {"divergences": statistics["diverging"].sum(axis=1, dtype=float)}


def _by_size(estimates: pd.DataFrame, effect: float) -> pd.DataFrame:
    """Wilson's 95% interval says how well this many experiments fix the power."""
    covered = (estimates["low"] <= effect) & (effect <= estimates["high"])
    each = estimates.assign(covered=covered).groupby(["subjects", "trials"], sort=False)
    share, weight = each["found"].mean(), normal.half_width(0.95) ** 2 / each.size()
    reach = np.sqrt(weight * share * (1 - share) + weight**2 / 4)
    columns = {
        "power": share,
        "power_low": ((share + weight / 2 - reach) / (1 + weight)).clip(0, 1),
        "power_high": ((share + weight / 2 + reach) / (1 + weight)).clip(0, 1),
        "bias": each["mean"].mean() - effect,
        "sd": each["sd"].mean(),
        "coverage": each["covered"].mean(),
    }
    return pd.DataFrame(columns).reset_index()
