"""The paper's model in NumPyro with its worlds summed out, sampled by NUTS.

Tuning: the whole run is one compiled function; scenes are counts, not frames; the log likelihood of
all worlds is one matrix product; chains start at the prior mean and are short.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, init_to_mean

WARM_UP, DRAWS = 150, 100


def _log_joint(false_alarm, miss, detected, frames):
    """Of each scene's detections and each non-empty world; and those worlds."""
    categories = detected.shape[1]
    worlds = (np.arange(1, 2**categories)[:, None] >> np.arange(categories)) & 1
    log_prior = np.array([-math.log(math.perm(categories, size)) for size in worlds.sum(1)])
    undetected = frames[:, None] - detected
    absent = detected * jnp.log(false_alarm) + undetected * jnp.log1p(-false_alarm)
    present = undetected * jnp.log(miss) + detected * jnp.log1p(-miss)
    ratios = jnp.matmul(worlds.astype(np.float32), (present - absent).T, precision="highest")
    return log_prior[:, None] + ratios + absent.sum(1), jnp.asarray(worlds, bool)


def _model(detected, frames):
    rates = numpyro.sample("rates", dist.Beta(2.0, 10.0).expand([2, detected.shape[1]]).to_event())
    log_joint, _ = _log_joint(*rates, detected, frames)
    numpyro.factor("scenes", jax.nn.logsumexp(log_joint, axis=0).sum())


def infer(key, detected, frames):
    """One system's posterior mean rates, and its most probable worlds at those rates."""
    detected, frames = detected.astype(float), frames.astype(float)
    kernel = NUTS(_model, init_strategy=init_to_mean)
    chain = MCMC(kernel, num_warmup=WARM_UP, num_samples=DRAWS, progress_bar=False)
    chain.run(key, detected, frames)
    false_alarm, miss = chain.get_samples()["rates"].mean(axis=0)
    log_joint, worlds = _log_joint(false_alarm, miss, detected, frames)
    return false_alarm, miss, worlds[log_joint.argmax(axis=0)]
