"""HMeta-d's group model in JAGS, with the priors of `metad.fit`. Needs the `jags` program."""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CHAINS = 4
# Sorted exponential draws have independent gaps, which spares JAGS a sort in every update.
_MODEL = """
model {{
  mu ~ dnorm(0, 1)
  sigma ~ dexp(2.5)
  criteria_mean ~ dlnorm(0, 1)
  for (s in 1:subjects) {{
    {log_m_ratio}
    half[s] <- exp(log_m[s]) * d_prime[s] / 2
    for (r in 1:2) {{
      start[s, r, 1] <- (2 * r - 3) * criterion[s]
      for (k in 2:ratings) {{
        gap[s, r, k - 1] ~ dexp((ratings + 1 - k) / criteria_mean)
        start[s, r, k] <- start[s, r, k - 1] + gap[s, r, k - 1]
      }}
      for (x in 1:2) {{
        for (k in 1:ratings) {{
          beyond[s, x, r, k] <- phi((2 * r - 3) * (2 * x - 3) * half[s] - start[s, r, k])
        }}
        for (k in 2:ratings) {{
          share[s, x, r, k - 1] <- beyond[s, x, r, k - 1] - beyond[s, x, r, k] + 1e-12
        }}
        share[s, x, r, ratings] <- beyond[s, x, r, ratings] + 1e-12
        counts[s, x, r, 1:ratings] ~ dmulti(share[s, x, r, 1:ratings], answers[s, x, r])
      }}
    }}
  }}
}}
"""
FORMS = {
    "centred": "log_m[s] ~ dnorm(mu, 1 / sigma^2)",
    "non-centred": "z[s] ~ dnorm(0, 1)\n    log_m[s] <- mu + sigma * z[s]",
}


def sample(counts, d_prime, criterion, form, draws, warm_up=500):
    """Draws `[chain, draw]` of mu and of sigma, and the CPU seconds that JAGS took."""
    data = {
        "subjects": len(counts),
        "ratings": counts.shape[-1],
        "counts": counts,
        "answers": counts.sum(axis=-1),
        "d_prime": d_prime,
        "criterion": criterion,
    }
    script = [
        'model in "model.bug"',
        'data in "data.R"',
        f"compile, nchains({CHAINS})",
        *(f'parameters in "start{chain}.R", chain({chain})' for chain in range(1, CHAINS + 1)),
        "initialize",
        f"adapt {warm_up}",
        "monitor mu",
        "monitor sigma",
        f"update {draws}",
        "coda *",
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.bug").write_text(_MODEL.format(log_m_ratio=FORMS[form]))
        (folder / "data.R").write_text("".join(_in_r(*each) for each in data.items()))
        (folder / "script").write_text("\n".join(script) + "\n")
        for chain in range(1, CHAINS + 1):
            start = f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {chain}\n'
            (folder / f"start{chain}.R").write_text(start)
        before = _children_cpu()
        subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
        cpu = _children_cpu() - before
        files = sorted(folder.glob("CODAchain*.txt"))
        mu, sigma = np.stack([np.loadtxt(x)[:, 1].reshape(2, draws) for x in files], axis=1)
    return mu, sigma, cpu


def _in_r(name, value):
    values, shape = (", ".join(map(str, x)) for x in (np.ravel(value, "F"), np.shape(value)))
    if np.ndim(value) < 2:
        return f"{name} <- c({values})\n"
    return f"{name} <- structure(c({values}), .Dim = c({shape}))\n"


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
