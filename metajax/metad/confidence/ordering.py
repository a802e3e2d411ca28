"""The order of the difficulties in which d rises."""

import itertools
from collections.abc import Sequence

import numpy as np

from metajax.io.cells import to_number
from metajax.metad.confidence.association import right_and_wrong

_SURE = 3.0
"""In standard errors."""


def hardest_first(by_level: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The levels' indices, and whether they are neither in sorted order nor in its reverse.

    Numbers keep their order, in the direction in which the group's accuracy rises. Words follow the
    accuracy, as do numbers that clearly are only labels.
    """
    right, trials = right_and_wrong(by_level)[0].sum(axis=2), by_level.sum(axis=(2, 3, 4))
    own = right.sum(axis=1, keepdims=True) / np.maximum(trials.sum(axis=1, keepdims=True), 1)
    size = np.maximum(trials.sum(axis=0), 1)
    lead = (right - own * trials).sum(axis=0) / size  # over each subject's own accuracy
    variance = (own * (1 - own) * trials).sum(axis=0) / size**2
    order = np.arange(len(names))
    order = order[::-1] if (size * lead) @ order < -1e-9 else order
    contradicted = any(
        lead[harder] - lead[easier] > _SURE * np.sqrt(variance[harder] + variance[easier]) > 0
        for harder, easier in itertools.combinations(order, 2)
    )
    if not contradicted and not np.isnan([to_number(name) for name in names]).any():
        return order, False
    by_accuracy = order[np.argsort(lead[order], kind="stable")]
    return by_accuracy, bool((by_accuracy != order).any())
