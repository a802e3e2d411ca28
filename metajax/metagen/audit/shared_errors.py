"""Sources err together: a scene that is hard for one is hard for the next.

The model takes them to be independent, which finds their rates well enough but makes it far too
sure of scenes that many saw. Their evidence is discounted by the design effect 1 + (sources - 1) r,
where r is the correlation of their residuals.
"""

import numpy as np
from jaxtyping import Float
from scipy import special

from metajax.metagen.audit.evidence import Evidence

_MOST_CELLS = 100_000
_NEGLIGIBLE = 1.05


def measure(
    evidence: Evidence,
    presence: Float[np.ndarray, "scene category"],
    rates: Float[np.ndarray, "state source category"],
    lowest_bin: int,
) -> Float[np.ndarray, "2"]:
    """Over a sample of scenes: the squares of their sources' summed residuals, and what those
    would be if the sources were independent, each scaled so that r is their ratio less 1."""
    hits, views, (sources, categories) = evidence.hits, evidence.views, rates.shape[1:]
    count = np.bincount(views.scene)
    several = np.flatnonzero(count > 1)
    sample = several[:: max(count[several].sum() * categories // _MOST_CELLS, 1)]
    if not len(sample):
        return np.zeros(2)
    chosen = np.zeros(len(count), bool)
    chosen[sample] = True
    view = np.flatnonzero(chosen[views.scene])
    keys = views.scene[view].astype(np.int64) * sources + views.source[view]
    view, keys = view[np.argsort(keys)], np.sort(keys)
    hit = np.flatnonzero(chosen[hits.scene] & (hits.bin >= lowest_bin))
    place = np.searchsorted(keys, hits.scene[hit].astype(np.int64) * sources + hits.source[hit])
    detected = np.bincount(
        place * categories + hits.category[hit], minlength=len(view) * categories
    )

    own = rates[:, views.source[view]]
    share = detected.reshape(-1, categories) / views.frames[view, None]
    residual = (share - own) * (special.logit(own[1]) - special.logit(own[0]))
    starts = np.cumsum(count[sample]) - count[sample]
    together, apart = (
        np.add.reduceat(residual, starts, 1) ** 2,
        np.add.reduceat(residual**2, starts, 1),
    )
    weight = np.stack([1 - presence[sample], presence[sample]])
    most = (weight * apart * (count[sample, None] - 1)).sum()
    return np.array([max((weight * (together - apart)).sum() + most, 0), most])


def correlation(sums: Float[np.ndarray, "2"]) -> float:
    return float(np.clip(sums[0] / sums[1] - 1, 0, 1)) if sums[1] else 0.0


def trust(evidence: Evidence, sums: Float[np.ndarray, "2"]) -> Float[np.ndarray, " scene"] | None:
    """The power of each scene's likelihood; None if that would change nothing."""
    effect = 1 + (np.bincount(evidence.views.scene) - 1) * correlation(sums)
    return 1 / effect if effect.max() > _NEGLIGIBLE else None
