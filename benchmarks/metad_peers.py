"""meta-d' beside metadpy and a plain NumPyro port of HMeta-d, on simulated subjects."""

import contextlib
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import ndtr
from numpyro import distributions as dist
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

from benchmarks.measure import fastest, timed
from metajax import metad

DEVICE_PER_CORE = True


def run(quick):
    return _maximum_likelihood(*((4, 1) if quick else (10_000, 50))) + (
        [] if quick else _sampling()
    )


def _maximum_likelihood(tables, for_the_peer):
    from metadpy.mle import fit_metad

    counts = metad.load(metad.simulate(n_subjects=tables, criteria=(0.6, 1.3)).trials).counts
    vectors = np.concatenate([counts[:, :, 0, ::-1], counts[:, :, 1]], axis=-1)
    table = metad.from_vectors(vectors[:, 0], vectors[:, 1])

    def peer():
        found = np.full(for_the_peer, np.nan)
        for index, (first, second) in enumerate(vectors[:for_the_peer] + 1 / 6):
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(ZeroDivisionError):
                found[index] = fit_metad(first, second, nRatings=3, nCriteria=5)["meta_d"]
        return found

    jobs = {
        "metadpy": peer,
        "metad.fit, table to table": lambda: metad.fit(table).subjects["meta_d"].to_numpy(),
    }
    results = fastest(jobs, 3)
    each = {name: cost.cpu / len(found) for name, (cost, found) in results.items()}
    return [
        {
            "name": name,
            "cpu_ms_a_table": 1000 * each[name],
            "x_peer": each["metadpy"] / each[name],
            "median_gap": float(np.nanmedian(abs(found[:for_the_peer] - results["metadpy"][1]))),
        }
        for name, (_, found) in results.items()
    ]


def _plain_port(counts, d_prime, criterion):
    """HMeta-d's current model as it is written, with the subjects' effects non-centred."""
    mu = numpyro.sample("mu", dist.Normal())
    sigma = numpyro.sample("epsilon", dist.Uniform()) * numpyro.sample("tau", dist.HalfNormal())
    mean, sd = (
        numpyro.sample("mu_c2", dist.Normal(0, 10)),
        numpyro.sample("sd_c2", dist.HalfNormal(10)),
    )
    z = numpyro.sample("z", dist.Normal().expand(d_prime.shape))
    edge = jnp.stack([-criterion, criterion], axis=1)[..., None]
    outward = numpyro.sample(
        "c2",
        dist.TruncatedNormal(mean, sd, low=edge).expand((*edge.shape[:2], counts.shape[-1] - 1)),
    )
    starts = jnp.concatenate([edge, outward.sort(axis=-1)], axis=-1)
    means = (jnp.exp(mu + sigma * z) * d_prime / 2)[:, None, None, None] * jnp.array(
        [[1, -1], [-1, 1]]
    )[..., None]
    tails = ndtr(means - starts[:, None])
    shares = jnp.maximum(-jnp.diff(tails, append=0) / tails[..., :1], 1e-5)
    numpyro.factor("ratings", (counts * jnp.log(shares / shares.sum(axis=-1, keepdims=True))).sum())


@jax.jit
def _sample_port(key, *data):
    mcmc = MCMC(NUTS(_plain_port), num_warmup=500, num_samples=1000, progress_bar=False)
    mcmc.run(key, *data)
    return mcmc.get_samples()["mu"], mcmc.get_extra_fields()["diverging"].sum()


def _sampling():
    """Like the paper's easy and difficult tables."""
    rows = []
    for name, d_prime in {"easy": 2.2, "difficult": 1.0}.items():
        design = {
            "d_prime": d_prime,
            "d_prime_sd": d_prime / 4,
            "log_m_ratio_sd": 0.3,
            "criteria": (0.6, 1.5),
        }
        trials = metad.simulate(**design).trials
        fitted = metad.fit(trials).subjects
        data = (
            metad.load(trials).counts,
            fitted["d_prime"].to_numpy(),
            fitted["criterion"].to_numpy(),
        )

        def port(data=data):
            mu, divergences = zip(
                *(_sample_port(jax.random.key(i), *data) for i in range(4)), strict=True
            )
            return float(effective_sample_size(np.array(mu))), int(sum(divergences))

        _sample_port(jax.random.key(0), *data)[0].block_until_ready()
        _ours(trials)
        results = {
            "plain NumPyro": timed(port),
            "metad.fit": timed(lambda trials=trials: _ours(trials)),
        }
        speed = {key: ess / cost.cpu for key, (cost, (ess, _)) in results.items()}
        rows += [
            {
                "name": f"{key}, {name}",
                "ess_a_cpu_s": speed[key],
                "x_peer": speed[key] / speed["plain NumPyro"],
                "divergences": found[1],
            }
            for key, (_, found) in results.items()
        ]
    large = metad.simulate(n_subjects=500, log_m_ratio_sd=0.3).trials
    cost, (_, divergences) = timed(lambda: _ours(large))
    return [
        *rows,
        {"name": "metad.fit, 500 subjects, cold", "wall_s": cost.wall, "divergences": divergences},
    ]


def _ours(trials):
    fit = metad.fit(trials, method="hierarchical")
    ess = fit.group.set_index("parameter")["ess"]["mu_log_m_ratio"]
    return float(ess), fit.summary["diagnostics"]["divergences"]
