"""Whether the confidence models' fits find their maxima, and bootstrap intervals their truths."""

import functools

import jax
import numpy as np

from metajax import metad
from metajax.metad.confidence import MODELS, battery, bootstrap, coordinates, observers, scoring
from metajax.numerics import fisher

_COVERED = ("meta_d", "m_ratio", "auc2", "gamma", "phi_ratio", "meta_i", "meta_i_r2", "rmi")


def _observers(models, **design):
    unset = dict.fromkeys(("d_prime", "criterion", "n_ratings", "values"))
    return observers.observers(None, models, **unset | design, padding=0.0, reading={})


@jax.jit
def _climb(model, counts, start):
    levels = len(counts)
    lower, upper = coordinates.box(np.ones(levels, bool), counts.shape[-1], counts.dtype)
    cells = functools.partial(coordinates.log_probabilities, model, levels=levels)
    rows = counts.reshape(2 * levels, -1)
    return fisher.maximise(cells, rows, start, lower[model], upper[model]).log_likelihood


@jax.enable_x64()
def maxima(trials, subjects, starts):
    """Tables from every model, each fitted by every model, against the best of random starts."""
    source, random = _observers(MODELS), np.random.default_rng(trials)
    counts = np.concatenate([source.draw(i, subjects, trials, random)[1] for i in range(9)])
    scored = scoring.score(counts.astype(float), MODELS, 0.0)
    fitted, ours = counts[scored.fitted].astype(float), scored.scores["log_likelihood"]
    guess, best = coordinates.first_guess(3, 4), np.full(ours.shape, -np.inf)
    for table, model, _ in np.ndindex(*ours.shape, starts):
        start = guess * random.uniform(0.3, 1.7, len(guess))
        start[-2:] = random.uniform(0, 1, 2) * (1 if MODELS[model] in ("GN", "PDA", "WEV") else 3)
        best[table, model] = np.fmax(best[table, model], _climb(model, fitted[table], start))
    return {
        "what": f"fits within 0.01 of the best of {starts} random starts",
        "trials": trials,
        "of": ours.size,
        "share": (ours > best - 0.01).mean(),
        "worst": (best - ours).max(),
    }


def coverage(trials, subjects, resamples, names):
    """The truth is each measure of the observer's expected table."""
    source = _observers(["logN"], d_prime=[1.5])
    counts = source.draw(0, subjects, trials, np.random.default_rng(0))[1].astype(float)
    truth = battery.score(1e9 * source.probabilities[0], names).values
    ends = bootstrap.intervals(
        counts, battery.score(counts, names).values, resamples, 0.95, 0, None
    )
    return [
        {
            "what": f"95% intervals that hold {name}",
            "trials": trials,
            "of": subjects,
            "share": np.mean((ends[f"{name}_low"] <= true) & (true <= ends[f"{name}_high"])),
        }
        for name, true in truth.items()
    ]


def m_ratio(trials, subjects):
    """Over three difficulties, for a true M-ratio of 0.7."""
    table = metad.simulate_model(model="ITGcm", trials=trials, n_subjects=subjects).trials
    return [
        {
            "what": f"mean M-ratio, true 0.7, {name}",
            "trials": trials,
            "of": subjects,
            "share": metad.measures(table, only="m_ratio", **how).measures["m_ratio"].mean(),
        }
        for name, how in {"by level": {}, "pooled": {"difficulty": "none"}}.items()
    ]


def run(quick):
    if quick:
        return [maxima(600, 1, 1), *coverage(400, 2, 20, _COVERED), *m_ratio(600, 4)]
    rows = [maxima(trials, 5, 8) for trials in (60, 600, 6000)]
    for trials in (100, 400):
        rows += coverage(trials, 400, 500, _COVERED)
    rows += coverage(400, 100, 200, ("meta_noise", "meta_uncertainty"))
    return rows + [row for trials in (180, 600) for row in m_ratio(trials, 1000)]
