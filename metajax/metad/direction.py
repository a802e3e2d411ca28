"""Whether a confidence scale runs from least to most confident, as the measures assume."""

import math

import numpy as np
import pandas as pd

# In standard errors: a subject who looks reversed, one who surely is, and a group that surely is.
_SUSPECT, _SURE, _SURE_OF_A_GROUP = -2.0, -3.0, -3.5
_CHANCES, _LEAST_SHARE_OF_SUSPECTS = {_SUSPECT: 0.023, _SURE: 0.00135}, 0.1
_MOST_CONDITIONS, _MOST_NAMED = 12, 20
_LEAST_SEPARATION = 0.98


def refuse_two_sided(
    name: str, confidence: np.ndarray, response: np.ndarray, weight: np.ndarray
) -> None:
    """A scale from sure of one response to sure of the other tells the response, strays apart."""
    _, value = np.unique(confidence, return_inverse=True)
    sides = np.array([np.bincount(value, weight * (response == side)) for side in range(2)])
    totals = sides.sum(axis=1, keepdims=True)
    if (sides.max(axis=1, keepdims=True) >= _LEAST_SEPARATION * totals).any():
        return
    first, second = sides / totals
    higher = second @ (first.cumsum() - first / 2)
    if max(higher, 1 - higher) > _LEAST_SEPARATION:
        raise ValueError(
            f"{name}: confidence hardly overlaps between the two responses, so its scale runs "
            "from sure of one to sure of the other. Give the distance from its middle instead"
        )


def reversed_tables(name: str, tables: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
    """The tables of the odd subjects who are clearly surer of their errors. Many raise an error.

    `tables` has the subject and conditions of `counts[table, level, stimulus, response, rating]`.
    """
    scores = pd.DataFrame(_lead(counts), columns=["lead", "variance"])
    subject, conditions = tables["subject"], list(tables.columns[1:])
    parts = {"": scores}
    each = scores.groupby([tables[x] for x in conditions] or np.zeros(len(tables)))
    if 1 < each.ngroups <= _MOST_CONDITIONS:
        parts |= {f" in {' '.join(map(str, key))}": part for key, part in each}
    odd = np.zeros(len(tables), bool)
    for where, part in parts.items():
        own = part.groupby(subject, sort=False).sum()
        own = own[own["variance"] > 0]  # without errors, the lead is only rounding
        z = own["lead"] / np.sqrt(own["variance"])
        _refuse_reversed(name, where, z)
        odd[part.index] |= subject[part.index].isin(z.index[z < _SURE]).to_numpy()
    return odd


def _lead(counts: np.ndarray) -> np.ndarray:
    """The sum of right answers' ranks over its expectation, and the variance of that by chance.

    This is van Elteren's test, within each level and response. A subject who is below chance has
    swapped the keys, and is surer of errors for that reason.
    """
    both = counts.sum(axis=2)
    right = np.stack([counts[:, :, 0, 0], counts[:, :, 1, 1]], axis=2)
    trials = np.maximum(both.sum(axis=-1, keepdims=True), 1)
    rank = (both.cumsum(axis=-1) - both / 2) / trials - 0.5
    accuracy = right.sum(axis=-1, keepdims=True) / trials
    variance = both * rank**2 * accuracy * (1 - accuracy) * trials / np.maximum(trials - 1, 1)
    sign = np.sign((2 * right - both).sum(axis=(1, 2, 3)))
    return np.stack([sign * (right * rank).sum(axis=(1, 2, 3)), variance.sum(axis=(1, 2, 3))], 1)


def _refuse_reversed(name: str, where: str, z: "pd.Series[float]") -> None:
    subjects = len(z)
    whole = subjects and z.sum() / math.sqrt(subjects) < _SURE_OF_A_GROUP
    if whole and (z > -_SUSPECT).mean() < _LEAST_SHARE_OF_SUSPECTS:
        advice = "recode its ratings" if where else "add --reverse-scale"
        raise ValueError(
            f"{name}: the confidence scale looks reversed{where}, since errors have higher ratings "
            f"than right answers. If a low rating means sure, {advice}; if not, add --keep-scale"
        )
    if any(_beyond_chance((z < limit).sum(), subjects, x) for limit, x in _CHANCES.items()):
        count = len(suspects := z.index[z < _SUSPECT])
        named = ", ".join(suspects[:_MOST_NAMED]) + ", ..." * (count > _MOST_NAMED)
        raise ValueError(
            f"{name}: the confidence scale looks reversed{where} for {count:,} of {subjects:,} "
            f"subjects ({named}), whose errors have higher ratings than their right answers. If "
            "the scale was counterbalanced, recode their ratings; if not, add --keep-scale"
        )


def _beyond_chance(count: int, subjects: int, chance: float) -> bool:
    """By Chernoff's bound on so many suspects, if nobody's ratings meant anything."""
    many, expected = count >= max(2, _LEAST_SHARE_OF_SUSPECTS * subjects), chance * subjects
    return many and count - expected - count * math.log(count / expected) < math.log(0.005)
