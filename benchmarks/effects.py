"""Whether the intervals of `--formula` cover the true effects, and null effects stay null.

The mixed designs come from this file's own NumPy observers, not from the package's simulators.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from metajax import metad, spe

DEVICE_PER_CORE = True


def run(quick):
    if quick:
        return _score("metad", _mixed_design, 1)
    return [
        *_score("metad", _mixed_design, 40),
        *_score("spe", _one_task_a_block, 10),
        *_short_sessions(),
        *_false_positives(),
    ]


def _short_sessions():
    """What taking d' as known does to a true M-ratio of 0.8."""
    trials = metad.simulate(n_subjects=750, trials=40, d_prime=1.2, d_prime_sd=0.2).trials
    fits = (metad.fit(trials, method="hierarchical", formula=x) for x in (None, "1"))
    return [{"name": f"d' {x.summary['d_prime']}", **x.conditions.iloc[0]} for x in fits]


def _false_positives():
    size = {"n_subjects": [40], "trials": [100], "experiments": 200}
    nulls = {"difference": 0}, {"difference": 0, "within": True}, {"slope": 0}
    results = (metad.power(**null, **size) for null in nulls)
    return [
        {"name": f"power, {x.summary['design']}", "excludes_0": x.power["power"][0]}
        for x in results
    ]


def _score(name, experiment, count):
    found = pd.concat(experiment(np.random.default_rng(seed), seed) for seed in range(count))
    found["bias"] = found["mean"] - found["true"]
    found["coverage"] = found["true"].between(found["low"], found["high"])
    found["excludes_0"] = (found["low"] > 0) | (found["high"] < 0)
    means = found.groupby("term", sort=False)[["true", "bias", "sd", "coverage", "excludes_0"]]
    return means.mean().reset_index().assign(name=name, experiments=count).to_dict("records")


def _mixed_design(rng, seed, subjects=40, trials=100):
    """Load lowers d' from 1.8 to 1.1 and leaves the M-ratio alone, which is the hard null."""
    subject, load, stim, _ = np.indices((subjects, 2, 2, trials)).reshape(4, -1)
    group, anxiety = np.arange(subjects) % 2, rng.normal(size=subjects)
    anxiety = (anxiety - anxiety.mean()) / anxiety.std(ddof=1)
    truth = {"intercept": -0.25, "group": -0.2, "load": 0, "stim": -0.15, "anxiety": -0.1}
    truth |= {"group:load": 0, "group:stim": 0, "load:stim": 0}
    own = rng.normal(0, [0.25, 0.15, 0.15], (subjects, 3))
    own[:, 0] += truth["intercept"] + truth["group"] * (group - 0.5) + truth["anxiety"] * anxiety
    own[:, 2] += truth["stim"]
    m_ratio = np.exp((own[subject] * np.c_[0 * load + 1, load - 0.5, stim - 0.5]).sum(axis=1))
    d_prime = (1.8 - 0.7 * load) * rng.lognormal(0, 0.2, subjects)[subject]
    stimulus = rng.integers(2, size=len(subject))
    response = rng.normal((stimulus - 0.5) * d_prime) > 0
    mean = np.where(response == stimulus, 0.5, -0.5) * m_ratio * d_prime
    outward = mean - ndtri(ndtr(mean) * rng.random(len(subject)))  # truncated at the criterion
    steps = outward / (0.5 * rng.lognormal(0, 0.25, subjects)[subject])
    table = {"subject": subject, "load": load, "stim": stim, "stimulus": stimulus}
    table |= {"response": response.astype(int), "confidence": steps.astype(int).clip(0, 3)}
    people = pd.DataFrame({"subject": range(subjects), "group": group, "anxiety": anxiety})
    formula = "(group + load + stim) ** 2 + anxiety"
    fit = metad.fit(pd.DataFrame(table), people, method="hierarchical", formula=formula, seed=seed)
    return fit.effects.assign(true=fit.effects["term"].map(truth))


def _one_task_a_block(rng, seed, subjects=32, blocks=8, trials=24):
    """Anxiety lowers the confidence asymmetry, and nothing else depends on it or on the group."""
    anxiety = rng.normal(size=subjects)
    anxiety = (anxiety - anxiety.mean()) / anxiety.std(ddof=1)
    asymmetry = -0.3 - 0.25 * anxiety + rng.normal(0, 0.15, subjects)
    ease = rng.uniform(0.6, 0.9, (subjects, blocks, 1))  # blocks must differ for carry to show
    confidence = ease + rng.uniform(-0.1, 0.1, (subjects, blocks, trials))
    means, ratings = np.full((2, subjects), 2 / 3), []
    for block, total in enumerate(confidence.sum(axis=2).T):
        last = means[block % 2]
        strength = last * (1 - last) / 0.006 - 1
        alpha = last * strength + (1 + asymmetry / 2) * total
        beta = (1 - last) * strength + (1 - asymmetry / 2) * (trials - total)
        means[block % 2] = mean = alpha / (alpha + beta)
        ratings.append(rng.beta(60 * mean, 60 * (1 - mean)))
    subject, block, _ = np.indices(confidence.shape).reshape(3, -1)
    table = {"subject": subject, "block": block, "task": block % 2 + 1}
    table |= {"confidence": confidence.ravel(), "rating": np.array(ratings)[block, subject]}
    people = {"subject": range(subjects), "group": np.arange(subjects) % 2, "anxiety": anxiety}
    options = {"model": "ratings+asymmetric+carry", "formula": "group + anxiety", "seed": seed}
    frames = pd.DataFrame(table), pd.DataFrame(people)
    found = spe.fit(*frames, hierarchical=True, no_feedback=True, **options).effects
    found["term"] = found["parameter"] + ": " + found["term"]
    truth = {"confidence_asymmetry: intercept": -0.3, "confidence_asymmetry: anxiety": -0.25}
    truth |= {"carry_variance: intercept": 0.006, "rating_precision: intercept": 60}
    return found.assign(true=found["term"].map(truth).fillna(0))
