"""The order of the difficulties in which d rises."""

from collections.abc import Sequence

import numpy as np

from metajax.io.cells import to_number
from metajax.metad.confidence.association import right_and_wrong
from metajax.numerics import normal

_CHANCE_OF_DISTRUST = 0.001
"""That numbers which are in the right order are taken for mere labels."""


def hardest_first(by_level: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, bool]:
    """The levels' indices, and whether they are neither in sorted order nor in its reverse.

    Numbers keep their order, in the direction in which the group's accuracy rises. Words follow the
    accuracy, as do numbers that clearly are only labels.
    """
    lead, error, shared = _accuracies(by_level)
    numbered = ~np.isnan([to_number(name) for name in names])
    first, second = np.nonzero(np.triu(shared, 1) * np.outer(numbered, numbered))
    gain = lead[second] - lead[first]
    direction = -1 if (shared[first, second] * (second - first)) @ gain < -1e-9 else 1
    sure = -normal.quantile(_CHANCE_OF_DISTRUST / max(len(gain), 1))

    order = np.argsort(lead, kind="stable")
    if not (-direction * gain > sure * error[first, second] + 1e-9).any():
        order[numbered[order]] = np.flatnonzero(numbered)[::direction]
    return order, bool((np.abs(np.diff(order)) != 1).any())


def _accuracies(by_level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Least squares for accuracy as the sum of a table's term and a level's.

    Subjects may have seen different levels, so levels are compared only within tables. Returns the
    levels' terms, and for each pair the standard error of their difference and the weight of the
    tables that have both.
    """
    right, trials = right_and_wrong(by_level)[0].sum(axis=2), by_level.sum(axis=(2, 3, 4))
    total = np.maximum(trials.sum(axis=1, keepdims=True), 1)
    own, shared = right.sum(axis=1, keepdims=True) / total, (trials / total).T @ trials
    inverse = np.linalg.pinv(np.diag(shared.sum(axis=1)) - shared, rtol=1e-10, hermitian=True)
    variance = (own * (1 - own) * trials).sum() / total.sum()
    spread = np.add.outer(inverse.diagonal(), inverse.diagonal()) - 2 * inverse
    return inverse @ (right - own * trials).sum(axis=0), np.sqrt(variance * np.abs(spread)), shared
