"""A judgement and its rates, as the tables that `docs/detectors.md` lists."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from metajax.io.detectors import Detections
from metajax.metagen.detectors import statuses
from metajax.metagen.detectors.evidence import NOTHING, Evidence, codes
from metajax.metagen.detectors.judgement import Judgement
from metajax.metagen.detectors.rates import Rates
from metajax.metagen.detectors.scores import THRESHOLDS
from metajax.metagen.detectors.state import Learned

WORTH_LISTING = 0.1


def scenes(
    found: Detections, evidence: Evidence, judged: Judgement, categories: list[str]
) -> pd.DataFrame:
    """Every pair that was detected, is judged present, or may well be."""
    detected = evidence.detected()
    listed = judged.present | (judged.probability >= WORTH_LISTING) | (detected > 0)
    if NOTHING in categories:
        listed[:, categories.index(NOTHING)] = False
    pair = np.flatnonzero(listed)
    return _pairs(found, judged, categories, pair).assign(
        detected=detected.ravel()[pair], frames=evidence.frames[pair // len(categories)]
    )


def questions(found: Detections, judged: Judgement, categories: list[str]) -> pd.DataFrame:
    """As text, so that a caller may fill `present` with words or numbers."""
    table = _pairs(found, judged, categories, judged.questions)
    blank = pd.Series(None, table.index, object)
    return table.astype({"scene": str, "category": str}).assign(present=blank)


def verdicts(found: Detections, judged: Judgement, categories: list[str]) -> pd.DataFrame:
    boxes = found.boxes
    pair = boxes["scene"].cat.codes.to_numpy() * np.int32(len(categories))
    pair += codes(boxes["category"], categories)
    kept = judged.present.ravel()[pair].astype(np.int8)
    return boxes[["row", "scene", "frame", "detector", "category", "score"]].assign(
        probability=rounded(judged.probability.ravel()[pair]),
        verdict=named(kept, ["false alarm", "kept"]),
    )


def review(
    found: Detections, evidence: Evidence, judged: Judgement, categories: list[str]
) -> pd.DataFrame:
    """Every scene, the least certain first."""
    doubt = np.abs(judged.probability - judged.present)
    errors, worst = doubt.sum(axis=1), doubt.argmax(axis=1)
    order = np.argsort(-errors, kind="stable")
    table = _pairs(found, judged, categories, order * len(categories) + worst[order])
    table.insert(1, "expected_errors", rounded(errors[order]))
    return table.assign(frames=evidence.frames[order])


def rates(estimates: Rates, learned: Learned) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rates of all detections, and those at each threshold if there are scores."""
    detector, category, threshold = (x.ravel() for x in np.indices(estimates.miss.shape[1:]))
    table = pd.DataFrame(
        {
            "detector": named(detector, learned.detectors),
            "category": named(category, learned.categories),
            "score": THRESHOLDS[threshold],
            **_with_interval("false_alarm", estimates.false_alarm),
            **_with_interval("miss", estimates.miss),
            **_with_interval("prevalence", estimates.prevalence[:, category]),
            "status": statuses.by_detector(estimates)[detector, category],
        }
    )
    real = (table["category"] != NOTHING).to_numpy()
    by_score = table[real & np.array(learned.scored, bool)[detector]].reset_index(drop=True)
    whole = table[real & (threshold == 0)].drop(columns="score").reset_index(drop=True)
    return whole, by_score if len(by_score) else None


def confusion(estimates: Rates, learned: Learned) -> pd.DataFrame | None:
    if estimates.confusion is None:
        return None
    detector, truth, label = (x.ravel() for x in np.indices(estimates.confusion.shape[1:]))
    return pd.DataFrame(
        {
            "detector": named(detector, learned.detectors),
            "category": named(truth, learned.categories),
            "label": named(label, learned.categories),
            **_with_interval("probability", estimates.confusion),
        }
    )


def meanings(rates: pd.DataFrame, unit: str = "scene") -> dict[str, dict[str, object]]:
    """For a summary: each status that occurs, with its categories."""
    return {
        name: {"meaning": meaning.replace("scene", unit), "categories": own.unique().tolist()}
        for name, meaning in statuses.MEANINGS.items()
        if len(own := rates["category"][rates["status"] == name])
    }


def drop_detector(*each: pd.DataFrame | None) -> None:
    """Where nothing named the one detector."""
    for table in each:
        if table is not None and "detector" in table:
            del table["detector"]


def _pairs(
    found: Detections, judged: Judgement, categories: list[str], pair: Int[np.ndarray, " row"]
) -> pd.DataFrame:
    scene, category = np.divmod(pair.astype(np.int32), len(categories))
    columns = {
        "scene": pd.Categorical.from_codes(scene, dtype=found.boxes["scene"].array.dtype),
        "category": named(category, categories),
        "probability": rounded(judged.probability.ravel()[pair]),
        "present": judged.present.ravel()[pair].astype(np.int8),
    }
    return pd.DataFrame(columns, copy=False)


def _with_interval(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values.reshape(3, -1), strict=True))


def named(places: np.ndarray, names: list[str]) -> pd.Categorical[str]:
    return pd.Categorical.from_codes(places, pd.Index(names, dtype=str), validate=False)


def rounded(probability: np.ndarray) -> np.ndarray:
    wide = probability.astype(float)
    return wide.round(6, out=wide)
