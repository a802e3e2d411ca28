"""What the data can say of a category. A status describes its rates, and changes no probability."""

import numpy as np

from metajax.metagen.detectors.rates import Rates

OK, UNCERTAIN, UNSEEN, FEW_SCENES = "ok", "uncertain", "not learned", "too few scenes"
NEVER_DETECTED, FAINT = "never detected", "only faint scores"
AMBIGUOUS, SELDOM_SEEN = "ambiguous", "seldom seen"
NEVER_PRESENT, ALWAYS_PRESENT = "never present", "always present"
SCORES_ALONE, UNIDENTIFIED = "from scores alone", "not identified"
MEANINGS = {
    UNSEEN: "the saved fit never met it",
    NEVER_DETECTED: "nothing tells whether it was never there or always missed",
    FAINT: "all its scores are too low to count as evidence",
    FEW_SCENES: "under ten scenes give no rates",
    SCORES_ALONE: "too few of its scenes have a second frame to learn a miss rate",
    UNIDENTIFIED: "too few of its scenes have a second frame, and there are no scores",
    AMBIGUOUS: "detected alike in all scenes, so it may be in none of them or in every one",
    NEVER_PRESENT: "no scene is judged to hold it, so it has no miss rate",
    ALWAYS_PRESENT: "every scene is judged to hold it, so it has no false-alarm rate",
    SELDOM_SEEN: "missed in over 3 frames of 4, which bursts of false alarms would look like too",
    UNCERTAIN: "the interval of its miss rate is wider than 0.3",
}
"""A category gets the first that applies."""
FEWEST = 10
"""Scenes, or chances for a detection to repeat, from which a rate is reported."""
_SELDOM, _WIDEST = 0.75, 0.3
_NO_FALSE_ALARM = (UNSEEN, FEW_SCENES, UNIDENTIFIED, ALWAYS_PRESENT)
_NO_PREVALENCE = (UNSEEN, FEW_SCENES, UNIDENTIFIED, NEVER_DETECTED, SCORES_ALONE)
_NO_MISS = (*_NO_PREVALENCE, FAINT, AMBIGUOUS, NEVER_PRESENT)


def first_of(causes: dict[str, np.ndarray]) -> np.ndarray:
    names = [name for name in MEANINGS if name in causes]
    return np.select(np.broadcast_arrays(*(causes[name] for name in names)), names, OK)


def blanked(rates: Rates) -> Rates:
    """Without the rates that do not exist, or that the data do not identify."""

    def blank(values: np.ndarray, statuses: tuple[str, ...]) -> np.ndarray:
        mask = np.isin(rates.status, statuses)
        return np.where(mask if values.ndim == 2 else mask[:, None], np.nan, values)

    return rates._replace(
        false_alarm=blank(rates.false_alarm, _NO_FALSE_ALARM),
        miss=blank(rates.miss, _NO_MISS),
        prevalence=blank(rates.prevalence, _NO_PREVALENCE),
        confusion=None if rates.confusion is None else blank(rates.confusion, _NO_MISS),
    )


def by_detector(rates: Rates) -> np.ndarray:
    """`[detector, category]`: a category's status, or else what its miss rate says."""
    miss, low, high = rates.miss[..., 0]
    # One detector that sees it well vouches for a category.
    seldom = np.fmin.reduce(miss, axis=0) > _SELDOM
    own = first_of({SELDOM_SEEN: seldom, UNCERTAIN: high - low > _WIDEST})
    return np.where(rates.status == OK, own, rates.status)
