"""NUTS, compiled once for a model and the shapes of its data."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from metajax import batch
from metajax.bayes.posterior import Posterior
from metajax.checks import check_count

CHAINS = 4
# The target acceptance and the thinning of each attempt.
_ATTEMPTS = ((0.9, 1), (0.97, 1), (0.995, 3))


def sample(
    model: Callable[[Any], None],
    data: Any,
    seed: int,
    draws: int,
    describe: Callable[[dict[str, np.ndarray], dict[str, np.ndarray]], Posterior],
) -> Posterior:
    """Sample `model(data)` until it converges, with shorter steps and longer chains each time.

    `describe(sites, statistics)` names the results, from arrays of `[chain, draw, ...]`. A model
    that never converges raises `ValueError`: its draws are no result.
    """
    draws = check_count("draws", draws, least=100, most=1_000_000)
    for attempt, (acceptance, thinning) in enumerate(_ATTEMPTS):
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), attempt), CHAINS)
        chain = _chain(model, draws, thinning)
        posterior = describe(
            *batch.each(chain, jax.random.key_data(keys), data, acceptance, chunk=1)
        )
        if posterior.converged:
            return posterior
    found = posterior.diagnostics
    raise ValueError(
        f"the sampler did not converge: R-hat up to {found['r_hat']:.3f} and "
        f"{found['divergences']} divergences. Raise --draws, or fit a simpler model"
    )


def sample_each(
    model: Callable[[Any], None], data: Any, seeds: np.ndarray, draws: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """One unchecked chain for each of many data sets, which are stacked on a first axis."""
    keys = np.stack([np.zeros_like(seeds), seeds], axis=1).astype(np.uint32)
    return batch.each(_own_chain(model, draws), (data, keys), _ATTEMPTS[0][0], chunk=1)


@functools.lru_cache(maxsize=16)
def _own_chain(model: Callable[[Any], None], draws: int) -> Callable[..., Any]:
    return lambda acceptance, item: _chain(model, draws, 1)(item[0], acceptance, item[1])


@functools.lru_cache(maxsize=16)
def _chain(model: Callable[[Any], None], draws: int, thinning: int) -> Callable[..., Any]:
    from numpyro.infer import MCMC, NUTS, init_to_uniform

    def run(data: Any, acceptance: Array, key: Array) -> Any:
        kernel = NUTS(model, target_accept_prob=acceptance, init_strategy=init_to_uniform(radius=1))
        lengths = {"num_warmup": max(draws // 2, 300) * thinning, "num_samples": draws * thinning}
        mcmc = MCMC(kernel, **lengths, thinning=thinning, progress_bar=False)
        with jax.numpy_rank_promotion("allow"):  # NumPyro's LKJ density relies on it
            mcmc.run(jax.random.wrap_key_data(key), data, extra_fields=("energy",))
        return mcmc.get_samples(), mcmc.get_extra_fields()

    return run
