"""Beta-SPE beside Numba and SciPy, on simulated subjects in the paper's design."""

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks import numba_spe, scipy_spe
from benchmarks.measure import fastest, timed
from metajax import batch, spe

DEVICE_PER_CORE = True
MODEL = spe.model()


def run(quick):
    sizes = (2, 100, 8, 10) if quick else (28, 5000, 200, 1000)
    subjects, values, simulations, iterations = sizes
    trials = spe.simulate(n_subjects=subjects, seed=1).trials
    data, counts = spe.load(trials), _sufficient_statistics(trials)
    candidates = np.random.default_rng(0).uniform(0.0001, 0.028, values)
    k_ch = data.experiment.subjects["k_ch"].to_numpy()

    def literal_numba():
        rng, results = np.random.Generator(np.random.SFC64(0)), []
        for own, (levels, level, feedback, lengths, correct, choice) in zip(
            k_ch, counts, strict=True
        ):
            k_conf = numba_spe.best_k_conf(
                candidates, own, levels, level, feedback, lengths, correct, choice
            )
            design = levels[level], feedback, lengths
            results.append(numba_spe.simulate(rng, own, k_conf, *design, simulations, iterations))
        return np.mean(results, axis=-1)

    def literal(subject):
        key, blocks = subject
        values = jnp.asarray(candidates)
        height = jax.lax.map(
            lambda x: spe.log_likelihood(MODEL, {"k_conf": x}, blocks), values, batch_size=40
        )
        best = {"k_conf": values[height.argmax()]}

        def eight_simulations(key):
            beliefs = spe.sample_beliefs(key, MODEL, best, blocks, runs=8 * iterations)
            return jax.tree.map(lambda x: x.reshape(2, -1, 8, iterations).mean(axis=-1), beliefs)

        alpha, beta = jax.lax.map(eight_simulations, jax.random.split(key, simulations // 8))
        first, second = (spe.Belief(alpha[:, task], beta[:, task]) for task in range(2))
        return spe.p_task1(first, second).mean(axis=(0, 2))[:30]

    def fit_scipy():
        return np.array(
            [scipy_spe.fit(own, *each)[2] for own, each in zip(k_ch, counts, strict=True)]
        )

    def fit_one(blocks):
        fit = spe.fit_k_conf(MODEL, blocks)
        return spe.predict_blocks(MODEL, {"k_conf": fit.k_conf}, blocks).p_task1[:30], fit

    fit_arrays = jax.jit(lambda blocks: jax.lax.map(fit_one, blocks))
    keys, blocks = jax.random.split(jax.random.PRNGKey(0), subjects), data.groups[0].blocks
    jobs = {
        "literal procedure, Numba": literal_numba,
        "literal procedure": lambda: batch.each(literal, (keys, blocks), chunk=1),
        "fit and predictions, SciPy": fit_scipy,
        "fit and predictions": lambda: fit_arrays(blocks)[0],
        "spe.fit, from a table to tables": lambda: spe.fit(trials).blocks["p_task1"].to_numpy(),
    }
    first = {name: timed(job)[0] for name, job in jobs.items()}
    long, short = ({k: x for k, x in jobs.items() if ("literal" in k) == y} for y in (True, False))
    results, rows = fastest(long, 1 if quick else 3) | fastest(short, 1 if quick else 20), []
    for name, (cost, p_task1) in results.items():
        peer = "literal procedure, Numba" if "literal" in name else "fit and predictions, SciPy"
        rows.append(
            {
                "name": name,
                "compile_s": max(first[name].wall - cost.wall, 0),
                "cpu_s": cost.cpu,
                "wall_s": cost.wall,
                "x_peer": results[peer][0].cpu / cost.cpu,
                "p_task1_differs_by": float(
                    abs(np.ravel(p_task1) - results[peer][1].ravel()).max()
                ),
            }
        )
    return rows


def _sufficient_statistics(trials):
    levels, counts = np.array([24.0, 60.0]), []
    for _, own in trials.groupby("subject", observed=True):
        each = own.groupby(["block", "task"])
        columns = (
            each["dot_difference"].first() == 60,
            each["feedback"].first(),
            each.size(),
            each["correct"].sum(),
        )
        choice = own.groupby("block")["chosen_task"].first().to_numpy(int)
        counts.append((levels, *(x.to_numpy(int).reshape(-1, 2) for x in columns), choice))
    return counts
