"""What the model's probabilities leave out, because no unlabelled data could show it."""

import numpy as np

from metajax.io.detectors import Detections
from metajax.metagen.audit import rate_tables, screening
from metajax.metagen.audit.evidence import EVIDENT, HIGH, Evidence, codes
from metajax.metagen.audit.learned import Learned
from metajax.metagen.audit.scene_tables import Judged
from metajax.metagen.real.sightings import THRESHOLDS

_FOOLED = 0.03
_A_FIXTURE = 0.3
_A_HIGH_SCORE_ERRS = 0.3


def as_detected(judged: Judged, evidence: Evidence) -> Judged:
    world = np.zeros(judged.world.shape, bool)
    world[evidence.pairs.scene, evidence.pairs.category] = True
    return judged._replace(presence=np.full_like(judged.presence, np.nan), world=world)


def hedged(judged: Judged, found: Detections, evidence: Evidence, learned: Learned) -> Judged:
    presence, world = (np.require(x, requirements="W") for x in judged[:2])
    # A detector may take one thing for another, with a high score. Each further frame makes that
    # less likely, and a model that never sees it is sure of single frames.
    fooled = (_FOOLED / evidence.frames).astype(np.float32)
    if learned.one_per_scene:
        presence += fooled[:, None] * (1 / presence.shape[1] - presence)
    else:
        pairs, status = evidence.pairs, rate_tables.statuses(learned)
        evident = pairs.hits[EVIDENT] > 0
        scene, category = pairs.scene[evident], pairs.category[evident]
        probability, present = presence[scene, category], world[scene, category]

        # Without a miss rate, nothing speaks for an object that was not detected.
        no_misses = np.isin(status, (rate_tables.SCORES_ALONE, rate_tables.FEW_SCENES))
        presence[:, no_misses], world[:, no_misses] = 0, False
        _take_faint_scores_at_face_value(presence, found, evidence, judged.categories)

        # Noise may be a fixture that is seldom seen, the more so if it scores well.
        high = screening.high_share(learned.arrays) * any(learned.scored)
        least = ((status == rate_tables.AT_RANDOM) * (0.02 + _A_FIXTURE * high))[category]
        if rate_tables.FEW_SCENES in status:
            least = 1 - _A_HIGH_SCORE_ERRS ** pairs.hits[HIGH][evident]
        probability = np.maximum(probability, least)
        presence[scene, category] = probability + fooled[scene] * (0.5 - probability)
        world[scene, category] = present | (least > 0.5)

    if evidence.known is not None:
        told = evidence.known[:, 0] != 0
        presence[told] = world[told] = evidence.known[told] > 0
    return judged._replace(presence=presence, world=world)


def _take_faint_scores_at_face_value(
    presence: np.ndarray, found: Detections, evidence: Evidence, categories: list[str]
) -> None:
    """The model does not read them."""
    faint = found.boxes[found.boxes["score"] < THRESHOLDS[EVIDENT]]
    scene = faint["scene"].cat.codes.to_numpy()
    least = (faint["score"].to_numpy() / evidence.frames[scene]).astype(presence.dtype)
    np.maximum.at(presence, (scene, codes(faint["category"], categories)), least)
