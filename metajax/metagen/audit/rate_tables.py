"""The rates as tables, with what the data can and cannot say of each category."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from metajax.metagen.audit import screening
from metajax.metagen.audit.evidence import NOTHING
from metajax.metagen.audit.learned import Learned
from metajax.metagen.engines.gibbs import Moments
from metajax.metagen.real.sightings import THRESHOLDS

OK, UNCERTAIN, UNSEEN = "ok", "uncertain", "not learned"
NEVER_DETECTED, FAINT = "never detected", "only faint scores"
AT_RANDOM, NEVER_PRESENT, ALWAYS_PRESENT = "detected at random", "never present", "always present"
SCORES_ALONE, UNIDENTIFIED, UNREPEATED = "from scores alone", "not identified", "few repeats"
FEW_SCENES = "too few scenes"
MEANINGS = {
    FEW_SCENES: "with under ten scenes no rate is learned, and high scores are believed",
    UNCERTAIN: "the interval of its miss rate is wider than 0.3",
    UNSEEN: "the saved model never met it",
    NEVER_DETECTED: "nothing tells whether it was never there or always missed",
    FAINT: "all its scores are under 0.05, so it is taken to be never there",
    AT_RANDOM: "it repeats no more than by chance: taken for noise, but may be in every scene",
    UNREPEATED: "detected often but as if by chance, so its scenes and rates may be far off",
    NEVER_PRESENT: "no scene is judged to hold it, so it has no miss rate",
    ALWAYS_PRESENT: "every scene is judged to hold it, so it has no false-alarm rate",
    SCORES_ALONE: "too few of its scenes have a second frame to learn a miss rate",
    UNIDENTIFIED: "too few of its scenes have a second frame, and there are no scores",
}
_FEWEST_CHANCES = _FEWEST_KNOWN = 10
_WIDEST = 0.3
_PLUGGED_IN = 1.5
"""Sweeps take pooled priors and dispersions as known. Set by coverage in simulations."""
_NO_FALSE_ALARM = (UNSEEN, FEW_SCENES, UNIDENTIFIED, ALWAYS_PRESENT)
_NO_PREVALENCE = (UNSEEN, FEW_SCENES, UNIDENTIFIED, NEVER_DETECTED, SCORES_ALONE)
_NO_MISS = (*_NO_PREVALENCE, FAINT, AT_RANDOM, NEVER_PRESENT)


def nothing_identified(learned: Learned) -> bool:
    """Single frames without scores: any detection may as well be true as false."""
    arrays = learned.arrays
    return not (arrays["repeat_chances"].any() or any(learned.scored) or learned.known_scenes)


def statuses(learned: Learned) -> np.ndarray:
    """For each category; the first that applies."""
    arrays, screen = learned.arrays, screening.screen(learned)
    present, unknown = arrays["present"], arrays["seen_in_known"] == 0
    absent = arrays.get("absent", present.sum() - present)
    lone = (arrays["repeat_chances"] < _FEWEST_CHANCES) & (arrays["seen_in_known"] < _FEWEST_KNOWN)
    faint = not learned.one_per_scene and screening.evident_hits(arrays) == 0
    causes = {
        UNSEEN: present + absent == 0,
        NEVER_DETECTED: unknown & (arrays["detected"] == 0),
        FAINT: unknown & faint,
        FEW_SCENES: np.full(
            len(present), learned.scenes < screening.FEWEST_SCENES and any(learned.scored)
        ),
        AT_RANDOM: screen.never_there,
        SCORES_ALONE if any(learned.scored) else UNIDENTIFIED: lone,
        NEVER_PRESENT: present < 0.5,
        ALWAYS_PRESENT: absent < 0.5,
        UNREPEATED: screen.either,
    }
    return np.select(list(causes.values()), list(causes), OK)


def rate_tables(
    reports: dict[str, Moments], learned: Learned, level: float
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rates of all detections, and those at each threshold if there are scores."""
    detection, status = reports["detection"], statuses(learned)
    sources, categories, bins = detection.mean.shape[1:]
    source, category, threshold = (x.ravel() for x in np.indices((sources, categories, bins)))
    false_alarm, hit = _estimates(detection, level).reshape(3, 2, -1).swapaxes(0, 1)
    miss, prevalence = 1 - hit[[0, 2, 1]], _estimates(reports["prevalence"], level)[:, category]

    # A source says nothing of the states that it never saw.
    arrays, status = learned.arrays, status[category]
    if learned.one_per_scene:
        held = arrays["labels"].sum(axis=(2, 3))
        frames = np.stack([held.sum(axis=1, keepdims=True) - held, held])
    else:
        frames = arrays["frames"]
    unseen = frames[:, source, category] < 0.5
    wide = (miss[2] - miss[1]).reshape(-1, bins)[:, 0].repeat(bins) > _WIDEST
    columns: dict[str, Any] = {
        "detector": pd.Categorical.from_codes(source, pd.Index(learned.detectors, dtype=str)),
        "category": pd.Categorical.from_codes(category, pd.Index(learned.categories, dtype=str)),
        "score": THRESHOLDS[threshold],
    }
    for name, values, blank in (
        ("false_alarm", false_alarm, np.isin(status, _NO_FALSE_ALARM) | unseen[0]),
        ("miss", miss, np.isin(status, _NO_MISS) | unseen[1]),
        ("prevalence", prevalence, np.isin(status, _NO_PREVALENCE)),
    ):
        columns |= interval_columns(name, np.where(blank, np.nan, values))
    table = pd.DataFrame({**columns, "status": np.where((status == OK) & wide, UNCERTAIN, status)})
    real = np.array(learned.categories, object)[category] != NOTHING
    by_score = table[real & np.array(learned.scored, bool)[source]].reset_index(drop=True)
    rates = table[real & (threshold == 0)].drop(columns="score").reset_index(drop=True)
    return rates, by_score if len(by_score) else None


def confusion_table(reports: dict[str, Moments], learned: Learned, level: float) -> pd.DataFrame:
    source, truth, label = (x.ravel() for x in np.indices(reports["confusion"].mean.shape))
    names = np.array(learned.categories, object)
    scenes = learned.arrays["labels"].sum(axis=(2, 3))[source, truth]
    unlearned = np.isin(statuses(learned), (UNIDENTIFIED, SCORES_ALONE, FEW_SCENES))
    blank = (scenes < 0.5) | (unlearned | (learned.arrays["present"] < 2))[truth]
    values = np.where(blank, np.nan, _estimates(reports["confusion"], level).reshape(3, -1))
    return pd.DataFrame(
        {
            "detector": np.array(learned.detectors, object)[source],
            "category": names[truth],
            "label": names[label],
            **interval_columns("probability", values),
        }
    )


def interval_columns(name: str, values: Any) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))


def _estimates(moments: Moments, level: float) -> np.ndarray:
    """The mean and bounds of the Beta distribution that has these moments."""
    mean = np.clip(moments.mean, 1e-12, 1 - 1e-12)
    size = np.maximum(
        mean * (1 - mean) / (moments.within + _PLUGGED_IN * moments.between + 1e-30) - 1, 0.1
    )
    low, high = (
        special.betaincinv(mean * size, (1 - mean) * size, tail)
        for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return np.stack([mean, np.minimum(low, mean), np.maximum(high, mean)])
