"""`simulate` and `recover`: rating data from known M-ratios, and how well fits find those."""

import numbers
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from metajax import batch, recovery
from metajax.checks import check_count, check_seed
from metajax.metad.fitting import fit
from metajax.metad.likelihood import rating_probabilities
from metajax.metad.ratings import MOST_LEVELS_AS_THEY_ARE
from metajax.provenance import provenance

MOST_TRIALS = 50_000_000


class Simulation(NamedTuple):
    """What `metajax metad simulate` writes."""

    summary: dict[str, Any]
    trials: pd.DataFrame
    subjects: pd.DataFrame
    """The true values."""


class Recovery(NamedTuple):
    """What `metajax metad recover` writes."""

    summary: dict[str, Any]
    recovery: pd.DataFrame
    """Correlation, error, bias and coverage, by number of trials, method and parameter."""
    estimates: pd.DataFrame


def simulate(
    *,
    n_subjects: int = 46,
    trials: int = 90,
    d_prime: float = 1.55,
    d_prime_sd: float = 0.5,
    m_ratio: float = 0.8,
    log_m_ratio_sd: float = 0.0,
    criterion: float = 0.0,
    criteria: Sequence[float] = (0.5, 1.0, 1.5),
    rating_noise: float = 0.0,
    seed: int = 0,
) -> Simulation:
    """Sample trials. The defaults are those of Rouault et al. (2019), Supplementary Fig. 5d.

    d' is normal, and log M-ratio normal around log(`m_ratio`). `criteria` are the confidence
    criteria's distances from the response's. `rating_noise` is the share of random ratings.
    """
    settings = dict(locals())
    ranges = {
        "d_prime": (0, 6),
        "d_prime_sd": (0, 3),
        "m_ratio": (0, 5),
        "log_m_ratio_sd": (0, 2),
        "criterion": (-3, 3),
        "rating_noise": (0, 1),
    }
    for name, (low, high) in ranges.items():
        if not (isinstance(settings[name], numbers.Real) and low <= settings[name] <= high):
            raise ValueError(
                f"{name} must be a number from {low} to {high}, not {settings[name]!r}"
            )
    offsets = np.ravel(np.asarray(criteria, float))
    if not (0 < len(offsets) < MOST_LEVELS_AS_THEY_ARE and (np.diff(offsets, prepend=0) > 0).all()):
        raise ValueError(f"criteria must be 1 to 11 rising positive numbers, not {criteria!r}")
    count = check_count("n_subjects", n_subjects, most=MOST_TRIALS // 2)
    trials = check_count("trials", trials, least=2, most=MOST_TRIALS // count)

    group = {name: float(settings[name]) for name in ranges}
    shared, chunk = (
        (group, offsets, np.arange(trials) % 2),
        batch.chunk_size(trials, trials * len(offsets)),
    )
    keys = np.arange(count, dtype=np.uint32)
    truth, response, rating = batch.each(
        _subject, keys, jax.random.key(check_seed(seed)), *shared, chunk=chunk
    )
    subject, trial = np.indices(response.shape).reshape(2, -1)
    table = {
        "subject": subject + 1,
        "stimulus": trial % 2,
        "response": response.ravel(),
        "confidence": rating.ravel() + 1,
    }
    summary = {
        **provenance("metad simulate", settings),
        "subjects": count,
        "trials": count * trials,
    }
    return Simulation(summary, pd.DataFrame(table), pd.DataFrame({"subject": keys + 1, **truth}))


def recover(
    *,
    trials: Sequence[int] = (90,),
    experiments: int = 10,
    hierarchical: bool = False,
    interval: float = 0.95,
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[int], None] | None = None,
    **design: Any,
) -> Recovery:
    """Simulate `experiments` at each number of `trials`, and fit them by maximum likelihood.

    `hierarchical` adds hierarchical fits. `design` is as for `simulate`. `progress` is called with
    the number of experiments done, which `checkpoint`, a folder, keeps.
    """
    settings = {name: x for name, x in locals().items() if name != "design"} | design
    header, lengths = (
        provenance("metad recover", settings),
        list(dict.fromkeys(np.ravel(trials).tolist())),
    )
    for length in lengths:  # a bad design must leave no checkpoint
        simulate(trials=length, **design)

    def experiment(case: int, seed: int) -> recovery.Experiment:
        _, table, truth = simulate(trials=lengths[case], seed=seed, **design)
        methods = ["mle", "hierarchical"][: 1 + hierarchical]
        fits = {x: fit(table, method=x, interval=interval, seed=seed).subjects for x in methods}
        return recovery.Experiment(
            [(x, name, truth, fits[x]) for x in methods for name in ("meta_d", "m_ratio")]
        )

    cases = [{"trials": length} for length in lengths]
    scores, estimates, _ = recovery.run(
        experiment, cases, experiments, seed, checkpoint, header["settings"], progress
    )
    return Recovery(header, scores, estimates)


def _subject(key: Array, group: Any, offsets: Array, stimulus: Array, index: Array) -> Any:
    traits, noise, ratings = jax.random.split(jax.random.fold_in(key, index), 3)
    spread = jax.random.normal(traits, (2,))
    d_prime = group["d_prime"] + group["d_prime_sd"] * spread[0]
    m_ratio = group["m_ratio"] * jnp.exp(group["log_m_ratio_sd"] * spread[1])
    evidence = (stimulus - 0.5) * d_prime + jax.random.normal(noise, stimulus.shape)
    response = (evidence > group["criterion"]).astype(jnp.int8)
    shares = rating_probabilities(
        m_ratio * d_prime, m_ratio * group["criterion"], jnp.stack([offsets] * 2)
    )
    shares += group["rating_noise"] * (1 / shares.shape[-1] - shares)
    below = shares.cumsum(axis=-1)[stimulus, response, :-1]
    rating = (jax.random.uniform(ratings, (len(stimulus), 1)) > below).sum(axis=1, dtype=jnp.int8)
    return {"d_prime": d_prime, "meta_d": m_ratio * d_prime, "m_ratio": m_ratio}, response, rating
