"""A fit beside the truth, and beside the votes that it replaces."""

import numpy as np
import pandas as pd

from metajax.io.detectors import Detections, scored_scenes
from metajax.metagen.detectors.evidence import NOTHING, Evidence, names_in
from metajax.metagen.detectors.judgement import Judgement, Told
from metajax.metagen.detectors.state import Learned

_VOTES = {"majority vote": 0, "majority vote, scores from 0.5": 0.5}
_EDGES = np.array([0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1])


def score(
    truth: pd.DataFrame,
    found: Detections,
    evidence: Evidence,
    judged: Judgement,
    told: Told,
    learned: Learned,
    unlisted: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Accuracy, and the calibration of detected pairs. Known scenes are left out.

    A scene that `truth` lacks is as `unlisted` says or, if scenes cannot be empty, left out.
    """
    scene = names_in(found, "scene").get_indexer(pd.Index(truth["scene"]))
    names = [x for x in learned.categories if x != NOTHING]
    real = [learned.categories.index(x) for x in names] if learned.one_per_scene else slice(None)
    category = pd.Index(learned.categories, dtype=str).get_indexer(pd.Index(truth["category"]))
    held = (scene >= 0) & (truth["category"] != NOTHING).to_numpy()
    actual = np.zeros(judged.present.shape, bool)
    actual[scene[held & (category >= 0)], category[held & (category >= 0)]] = True
    # What no detector knows of is always missed.
    unknown = np.bincount(scene[held & (category < 0)], minlength=len(actual))
    columns = len(names) + truth["category"][held & (category < 0)].nunique()

    counted = np.ones(len(actual), bool)
    if unlisted or not learned.one_per_scene:
        counted &= scored_scenes(truth, found, unlisted)
    counted[told.pair[told.sure] // evidence.categories] = False
    if learned.one_per_scene and NOTHING not in learned.categories:
        counted &= np.isin(np.arange(len(actual)), scene)
    if not counted.any():
        raise ValueError("every scene of --truth is also in --known, so none is left to score")

    def measure(world: np.ndarray, probability: np.ndarray) -> dict[str, float]:
        world, probability, there = (x[:, real][counted] for x in (world, probability, actual))
        missed, right = unknown[counted], (world & there).sum()
        return {
            "accuracy": np.mean((world == there).all(axis=1) & (missed == 0)),
            "precision": right / world.sum() if world.any() else np.nan,
            "recall": right / total if (total := there.sum() + missed.sum()) else np.nan,
            "brier": (((probability - there) ** 2).sum(dtype=float) + missed.sum())
            / (len(there) * columns),
            "scenes": len(there),
        }

    rows = {"MetaGen": measure(judged.present, judged.probability)}
    scored = found.boxes["score"].notna().any()
    for name, lowest in list(_VOTES.items())[: 1 + scored]:
        share = (evidence.detected(lowest) / evidence.frames[:, None]).astype(np.float32)
        vote = share > 0.5
        if learned.one_per_scene:
            vote = (np.arange(share.shape[1]) == share.argmax(axis=1)[:, None]) & (share > 0)
        rows[name] = measure(vote, share)
    accuracy = pd.DataFrame([{"method": name, **row} for name, row in rows.items()])

    pair = counted[:, None] & (evidence.detected() > 0)
    return accuracy, _calibration(judged.probability[pair], actual[pair])


def _calibration(probability: np.ndarray, actual: np.ndarray) -> pd.DataFrame:
    place = np.searchsorted(_EDGES[1:-1], probability, "right")
    pairs, expected, found = (
        np.bincount(place, x, len(_EDGES) - 1) for x in (None, probability, actual)
    )
    table = pd.DataFrame({"from": _EDGES[:-1], "to": _EDGES[1:], "pairs": pairs})
    return table.assign(probability=expected / table["pairs"], present=found / table["pairs"])
