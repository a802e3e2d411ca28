"""What the user has said about pairs, what a model makes of them all, and the cut for `present`."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

QUESTIONS = 20


class Told(NamedTuple):
    """Each pair once. A pair is a place in a table `[scene, category]`."""

    pair: Int[np.ndarray, " told"]
    present: Bool[np.ndarray, " told"]
    sure: Bool[np.ndarray, " told"]
    """From `known`. The others are answers, which may be wrong."""


NOTHING_TOLD = Told(np.zeros(0, int), np.zeros(0, bool), np.zeros(0, bool))


class Judgement(NamedTuple):
    probability: Float[np.ndarray, "scene category"]
    present: Bool[np.ndarray, "scene category"]
    questions: Int[np.ndarray, " question"]
    """Pairs, the most instructive first."""
    passes: int


def once_told(
    before: Float[np.ndarray, " told"], told: Told, error: float
) -> Float[np.ndarray, " told"]:
    """Bayes' rule, where the model may confirm an answer but is no witness against one: the user
    has looked at this pair, and the model has only its kind to go by."""
    agreeing = np.maximum(np.where(told.present, before, 1 - before), 0.5)
    right = agreeing * (1 - error) / (agreeing * (1 - error) + (1 - agreeing) * error)
    right = np.where(told.sure, 1, right)
    return np.where(told.present, right, 1 - right)


def best_cut(probability: Float[np.ndarray, "..."]) -> float:
    """The lowest probability that is worth reporting, for the best expected F1.

    That is taken as a ratio of expected counts. Reporting nothing scores 1 if nothing is there.
    """
    total = probability.sum(dtype=float)
    # The best cut is at least half of the best F1, so one F1 rules out most pairs without a sort.
    some = probability[probability >= 0.5]
    least = some.sum(dtype=float) / (len(some) + total + 1e-30)
    falling = np.sort(probability[probability > least])[::-1]
    f1 = 2 * np.cumsum(falling, dtype=float) / (np.arange(1, len(falling) + 1) + total)
    if not len(f1) or (not len(some) and np.prod(1 - falling, dtype=float) >= f1.max()):
        return 1.0
    return float(falling[f1.argmax()])
