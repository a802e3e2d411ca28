"""Tables of counts for the tests of the confidence measures and models."""

import numpy as np
import pandas as pd
from scipy.stats import norm


def ideal(d_primes, ratings, trials=500, criterion=0.2):
    """A signal-detection observer's expected `[level, stimulus, response, rating]`."""
    cuts = criterion + np.linspace(-2, 2, 2 * ratings + 1)[1:-1]
    means = np.multiply.outer(d_primes, [-0.5, 0.5])[..., None]
    shares = np.diff(norm.cdf(cuts - means), prepend=0, append=1)
    return trials * np.stack([shares[..., ratings - 1 :: -1], shares[..., ratings:]], axis=2)


def drawn(expected, seed, trials=None):
    rows = expected.reshape(*expected.shape[:2], -1)
    sizes = rows.sum(axis=2).round().astype(int) if trials is None else trials
    shares = rows / rows.sum(axis=2, keepdims=True)
    return np.random.default_rng(seed).multinomial(sizes, shares).reshape(expected.shape)


def without(table, *cells):
    table = table.copy()
    for each in cells:
        table[each] = 0
    return table


def frame(tables, levels=None):
    """From {subject: table}."""
    counts = np.round(list(tables.values()))
    subject, level, stimulus, response, rating = np.indices(counts.shape).reshape(5, -1)
    columns = {
        "subject": np.array(list(tables))[subject],
        "difficulty": np.array(levels or range(1, counts.shape[1] + 1))[level],
        "stimulus": stimulus,
        "response": response,
        "rating": rating + 1,
    }
    return pd.DataFrame({**columns, "count": counts.ravel()})
