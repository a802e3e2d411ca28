"""meta-d' beside metadpy and beside HMeta-d in JAGS, on simulated subjects."""

import contextlib
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpyro.diagnostics import effective_sample_size

from benchmarks import jags_hmeta_d
from benchmarks.measure import command, fastest, python, timed
from metajax import metad

DEVICE_PER_CORE = True


def run(quick):
    if quick:
        return _maximum_likelihood(4, 1)
    return [*_maximum_likelihood(10_000, 50), *_sampling(), *_four_tasks()]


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


def _sampling():
    """Like the paper's easy and difficult tables. Each side's time includes its warm-up."""
    rows = []
    for name, d_prime in {"easy": 2.2, "difficult": 1.0}.items():
        design = {"d_prime_sd": d_prime / 4, "log_m_ratio_sd": 0.3, "criteria": (0.6, 1.5)}
        trials = metad.simulate(d_prime=d_prime, **design).trials
        first, fit = timed(lambda trials=trials: metad.fit(trials, method="hierarchical"))
        cost, fit = timed(lambda trials=trials: metad.fit(trials, method="hierarchical"))
        used, group = fit.subjects["m_ratio"].notna(), fit.posterior.group
        known = (fit.subjects[x][used].to_numpy() for x in ("d_prime", "criterion"))
        data = metad.load(trials).counts[used], *known
        runs = {f"JAGS, {x}": jags_hmeta_d.sample(*data, x, 2500) for x in jags_hmeta_d.FORMS}
        draws = group["mu_log_m_ratio"], group["sigma_log_m_ratio"]
        runs["metad.fit"] = *draws, cost.cpu
        if not rows:
            runs["metad.fit, compiling"] = *draws, first.cpu
        speed = {key: _ess(mu) / cpu for key, (mu, _, cpu) in runs.items()}
        best = max(speed[key] for key in speed if key.startswith("JAGS"))
        rows += [
            {
                "name": f"{key}, {name}",
                "ess_a_cpu_s": speed[key],
                "x_peer": speed[key] / best,
                "sigma_ess_a_cpu_s": _ess(sigma) / cpu,
                "mu": mu.mean(),
                "mu_sd": mu.std(),
                "sigma": sigma.mean(),
            }
            for key, (mu, sigma, cpu) in runs.items()
        ]
    return rows


def _ess(draws):
    return float(effective_sample_size(draws.astype(float)))


def _four_tasks():
    """181 subjects, 40 trials a task and 11 ratings, with a third of the answers at the top one."""
    rng, (subject, task, _) = np.random.default_rng(0), np.indices((181, 4, 40)).reshape(3, -1)
    stimulus = rng.integers(2, size=len(subject))
    evidence = rng.normal((stimulus - 0.5) * rng.normal(1.3, 0.4, (181, 4))[subject, task])
    bias, noise = rng.normal(0, 0.5, 181)[subject], rng.lognormal(-0.7, 0.4, 181)[subject]
    feeling = rng.normal(abs(evidence) + bias, noise)
    columns = {
        "subject": subject,
        "task": np.array(list("abcd"))[task],
        "stimulus": stimulus,
        "response": (evidence > 0).astype(int),
        "confidence": np.searchsorted(np.quantile(feeling, np.arange(1, 11) / 15), feeling),
    }
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(columns).to_csv(folder / "trials.csv", index=False)
        imports = min(python("-c", "import jax, pandas", cache=folder)[0].cpu for _ in range(3))
        for option in ("by", "formula"):
            line = folder / "trials.csv", "--method=hierarchical", f"--{option}=task"
            out = folder / option
            cost, _ = command("metad", "fit", *line, "--out", out, cache=folder / f"{option} cache")
            name = f"metad fit --{option} task, 181 subjects, cold"
            rows.append({"name": name, "cpu_s": cost.cpu, "x_import": cost.cpu / imports})
    return rows
