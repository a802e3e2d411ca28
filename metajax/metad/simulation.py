"""`simulate` and `recover`: rating data from known M-ratios, and how well fits find those."""

import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from metajax import batch, recovery
from metajax.checks import check_count, check_level, check_number, check_seed
from metajax.defaults import DESIGN, RatingDesign
from metajax.metad.fitting import fit
from metajax.metad.likelihood import rating_probabilities
from metajax.metad.ratings import MOST_LEVELS_AS_THEY_ARE
from metajax.numerics.precision import best_float, default_float
from metajax.provenance import provenance

MOST_TRIALS = 50_000_000
_RANGES = {
    "d_prime": (0, 6),
    "d_prime_sd": (0, 3),
    "m_ratio": (0, 5),
    "log_m_ratio_sd": (0, 2),
    "criterion": (-3, 3),
    "rating_noise": (0, 1),
}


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
    n_subjects: int = DESIGN.n_subjects,
    trials: int = DESIGN.trials,
    d_prime: float = DESIGN.d_prime,
    d_prime_sd: float = DESIGN.d_prime_sd,
    m_ratio: float = DESIGN.m_ratio,
    log_m_ratio_sd: float = DESIGN.log_m_ratio_sd,
    criterion: float = DESIGN.criterion,
    criteria: Sequence[float] = DESIGN.criteria,
    rating_noise: float = DESIGN.rating_noise,
    seed: int = 0,
) -> Simulation:
    """Sample trials. The defaults are those of Rouault et al. (2019), Supplementary Fig. 5d.

    d' is normal, and log M-ratio normal around log(`m_ratio`). `criteria` are the confidence
    criteria's distances from the response's. `rating_noise` is the share of random ratings.
    """
    settings = dict(locals())
    design = checked(RatingDesign(**{name: settings[name] for name in RatingDesign._fields}))
    table, truth = _sample(design, check_seed(seed))
    counts = {"subjects": len(truth), "trials": len(table)}
    return Simulation(provenance("metad simulate", settings) | counts, table, truth)


def recover(
    *,
    trials: Sequence[int] = (DESIGN.trials,),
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
    hierarchy = {"hierarchical_estimates": default_float()} if hierarchical else {}
    header = provenance("metad recover", settings, estimates=best_float(), **hierarchy)
    lengths = dict.fromkeys(np.ravel(trials).tolist())
    designs = [checked(RatingDesign(trials=length, **design)) for length in lengths]
    check_level(interval)

    def experiment(case: int, seed: int) -> recovery.Experiment:
        table, truth = _sample(designs[case], seed)
        methods = ["mle", "hierarchical"][: 1 + hierarchical]
        fits = {
            x: fit(table, method=x, interval=interval, seed=seed, reverse_scale=False).subjects
            for x in methods
        }
        return recovery.Experiment(
            [(x, name, truth, fits[x]) for x in methods for name in ("meta_d", "m_ratio")]
        )

    cases = [{"trials": length} for length in lengths]
    scores, estimates, _ = recovery.run(
        experiment, cases, experiments, seed, checkpoint, header["settings"], progress
    )
    return Recovery(header, scores, estimates)


def checked(design: RatingDesign) -> RatingDesign:
    for name, (low, high) in _RANGES.items():
        check_number(name, getattr(design, name), low, high)
    offsets = np.ravel(np.asarray(design.criteria, float))
    if not (0 < len(offsets) < MOST_LEVELS_AS_THEY_ARE and (np.diff(offsets, prepend=0) > 0).all()):
        raise ValueError(
            f"criteria must be 1 to 11 rising positive numbers, not {design.criteria!r}"
        )
    count = check_count("n_subjects", design.n_subjects, most=MOST_TRIALS // 2)
    trials = check_count("trials", design.trials, least=2, most=MOST_TRIALS // count)
    return design._replace(n_subjects=count, trials=trials, criteria=offsets.tolist())


def _sample(design: RatingDesign, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials, and the subjects' true values."""
    group = {name: float(getattr(design, name)) for name in _RANGES}
    shared = jax.random.key(seed), group, np.array(design.criteria), np.arange(design.trials) % 2
    chunk = batch.chunk_size(design.trials, design.trials * len(design.criteria))
    ids = np.arange(design.n_subjects, dtype=np.uint32)
    truth, response, rating = batch.each(_subject, ids, *shared, chunk=chunk)
    subject, trial = np.indices(response.shape).reshape(2, -1)
    trials = {
        "subject": subject + 1,
        "stimulus": trial % 2,
        "response": response.ravel(),
        "confidence": rating.ravel() + 1,
    }
    return pd.DataFrame(trials), pd.DataFrame({"subject": ids + 1, **truth})


def rating_shares(
    criterion: Array, offsets: Array, rating_noise: Array, d_prime: Array, m_ratio: Array
) -> Array:
    """A simulated subject's P(rating | stimulus, response)."""
    shares = rating_probabilities(m_ratio * d_prime, m_ratio * criterion, jnp.stack([offsets] * 2))
    return shares + rating_noise * (1 / shares.shape[-1] - shares)


def _subject(key: Array, group: Any, offsets: Array, stimulus: Array, index: Array) -> Any:
    traits, noise, ratings = jax.random.split(jax.random.fold_in(key, index), 3)
    spread = jax.random.normal(traits, (2,))
    d_prime = group["d_prime"] + group["d_prime_sd"] * spread[0]
    m_ratio = group["m_ratio"] * jnp.exp(group["log_m_ratio_sd"] * spread[1])
    evidence = (stimulus - 0.5) * d_prime + jax.random.normal(noise, stimulus.shape)
    response = (evidence > group["criterion"]).astype(jnp.int8)
    shares = rating_shares(group["criterion"], offsets, group["rating_noise"], d_prime, m_ratio)
    below = shares.cumsum(axis=-1)[stimulus, response, :-1]
    rating = (jax.random.uniform(ratings, (len(stimulus), 1)) > below).sum(axis=1, dtype=jnp.int8)
    return {"d_prime": d_prime, "meta_d": m_ratio * d_prime, "m_ratio": m_ratio}, response, rating
