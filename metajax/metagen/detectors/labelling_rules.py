"""Which sources of a crowd are labelling rules: they know a few labels, and otherwise abstain.

A worker answers any item, so its labels are spread roughly as the crowd's are. A rule keeps to a
few labels, and speaks on items to which workers tend to give those labels too. A worker who always
presses one button does the first and not the second.
"""

import math

import numpy as np
from jaxtyping import Bool, Float, Int

from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.reality import logit, sigmoid

_log_gamma = np.vectorize(math.lgamma, otypes=[float])
_SHARES = np.linspace(0, 1, 101)[1:-1]


def are_narrow(
    used: Float[np.ndarray, "source label"], nothing: int | None, priors: Priors
) -> Bool[np.ndarray, " source"]:
    """Whether each source keeps to the labels that it has used, and has not just missed the rest.

    A narrow source draws its range from the crowd's labels. Another's follow Pólya's urn.
    """
    narrow, used = used.any(axis=1), used[used.any(axis=1)]
    given, has = used.sum(axis=1), used > 0
    shares, alike = _shares(used), priors.worker_likeness
    as_narrow = has @ np.log(shares) + _log_gamma(has.sum(axis=1) + 1)
    as_wide = _log_rising(alike * (has @ shares), given) - _log_rising(alike, given)
    wide = has.all(axis=1) if nothing is None else has[:, nothing]
    narrow[narrow] = _in_a_mixture(np.where(wide, -np.inf, as_narrow - as_wide)) > 0.5
    return narrow


def company(
    item: Int[np.ndarray, " answer"],
    source: Int[np.ndarray, " answer"],
    label: Int[np.ndarray, " answer"],
    used: Float[np.ndarray, "source label"],
    narrow: Bool[np.ndarray, " source"],
    priors: Priors,
) -> Float[np.ndarray, "2 source"]:
    """On each narrow source's items, the wide sources' labels: those in its range, and all."""
    if not narrow.any():
        return np.zeros((2, len(used)))
    own, shape = narrow[source], (item.max() + 1, used.shape[1])
    votes = np.bincount(item[~own] * np.intp(shape[1]) + label[~own], minlength=math.prod(shape))
    votes, source = votes.reshape(shape)[item[own]], source[own]
    counts = (votes * (used > 0)[source]).sum(axis=1), votes.sum(axis=1)
    effect = 1 + priors.label_correlation * np.maximum(counts[1] - 1, 0)
    return np.stack([np.bincount(source, x / effect, len(used)) for x in counts])


def are_rules(
    used: Float[np.ndarray, "source label"],
    narrow: Bool[np.ndarray, " source"],
    company: Float[np.ndarray, "2 source"],
    priors: Priors,
) -> Bool[np.ndarray, " source"]:
    """A rule moves a share `rule_lift` of the labels in its company into its own range."""
    usual, lift = (used[narrow] > 0) @ _shares(used[~narrow]), priors.rule_lift
    agreeing, labels = company[:, narrow]
    odds = agreeing * np.log1p(lift * (1 / usual - 1)) + (labels - agreeing) * math.log1p(-lift)
    is_rule = narrow.copy()
    is_rule[narrow] = _in_a_mixture(odds + logit(np.array(priors.rule_share))) > 0.5
    return is_rule


def _in_a_mixture(odds: Float[np.ndarray, " source"]) -> Float[np.ndarray, " source"]:
    """Probabilities from log odds, where the share of each kind is unknown and summed out."""
    distinct, place, copies = np.unique(odds[:, None], return_inverse=True, return_counts=True)
    mixed = copies @ np.logaddexp(np.log(_SHARES) + distinct[:, None], np.log1p(-_SHARES))
    weight = np.exp(mixed - mixed.max())
    return (sigmoid(distinct[:, None] + logit(_SHARES)) @ weight / weight.sum())[place[:, 0]]


def _shares(used: Float[np.ndarray, "source label"]) -> Float[np.ndarray, " label"]:
    return (used.sum(axis=0) + 1) / (used.sum() + used.shape[1])


def _log_rising(start: np.ndarray | float, length: np.ndarray) -> np.ndarray:
    return _log_gamma(start + length) - _log_gamma(start)
