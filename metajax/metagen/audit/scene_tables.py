"""What each scene held, as tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from metajax.io import keys
from metajax.io.detectors import Detections
from metajax.metagen.audit.evidence import NOTHING, Evidence, codes

_WORTH_LISTING = 0.1


class Judged(NamedTuple):
    presence: Float[np.ndarray, "scene category"]
    world: Bool[np.ndarray, "scene category"]
    categories: list[str]

    def named(self, category: np.ndarray) -> Any:
        return pd.Categorical.from_codes(category, pd.Index(self.categories, dtype=str))


def scenes_table(found: Detections, evidence: Evidence, judged: Judged) -> pd.DataFrame:
    """Every pair that was detected, is judged present, or may well be."""
    pairs, count = evidence.pairs, len(judged.categories)
    listed = judged.world | (judged.presence >= _WORTH_LISTING)
    listed[pairs.scene, pairs.category] = True
    if NOTHING in judged.categories:
        listed[:, judged.categories.index(NOTHING)] = False
    rows = np.flatnonzero(listed)
    scene, category = keys.split(rows, count)
    was_detected = np.zeros(listed.shape, bool)
    was_detected[pairs.scene, pairs.category] = True
    detected = np.zeros(len(rows), np.int32)
    detected[was_detected.ravel()[rows]] = pairs.hits[0]
    return pd.DataFrame(
        {
            "scene": _scenes(found, scene),
            "category": judged.named(category),
            "probability": _rounded(judged.presence[scene, category]),
            "present": judged.world[scene, category].astype(np.int8),
            "detected": detected,
            "frames": evidence.frames[scene],
        },
        copy=False,
    )


def verdicts_table(found: Detections, judged: Judged) -> pd.DataFrame:
    boxes = found.boxes
    pair = boxes["scene"].cat.codes.to_numpy(), codes(boxes["category"], judged.categories)
    verdict = pd.Categorical.from_codes(
        judged.world[pair].astype(np.int8), pd.Index(["false alarm", "kept"])
    )
    return boxes[["row", "scene", "frame", "detector", "category", "score"]].assign(
        probability=_rounded(judged.presence[pair]), verdict=verdict
    )


def review_table(found: Detections, evidence: Evidence, judged: Judged) -> pd.DataFrame:
    """Every scene, the least certain first."""
    doubt = np.abs(judged.presence - judged.world)
    errors, worst = doubt.sum(axis=1), doubt.argmax(axis=1)
    order = np.argsort(-errors, kind="stable")
    return pd.DataFrame(
        {
            "scene": _scenes(found, order),
            "expected_errors": _rounded(errors[order]),
            "category": judged.named(worst[order]),
            "probability": _rounded(judged.presence[order, worst[order]]),
            "present": judged.world[order, worst[order]].astype(np.int8),
            "frames": evidence.frames[order],
        }
    )


def _scenes(found: Detections, scene: np.ndarray) -> Any:
    dtype: Any = found.boxes["scene"].dtype
    return pd.Categorical.from_codes(scene, dtype=dtype, validate=False)


def _rounded(probability: np.ndarray) -> np.ndarray:
    return probability.astype(float).round(6)
