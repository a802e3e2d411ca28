"""Fit a file to what was learned before: its detectors, its categories, and the limits on both."""

import os
from typing import Any

import numpy as np
import pandas as pd

from metajax.checks import check_count
from metajax.io.detectors import Detections
from metajax.metagen.audit.evidence import NOTHING, has_empty_frames, names_in
from metajax.metagen.audit.learned import Learned, cells, nothing_yet
from metajax.metagen.model import MOST_FRAMES

MOST_PAIRS = 500_000_000
MOST_LEARNED = 50_000_000


def load(learned: Any, one_per_scene: bool) -> Learned:
    if learned is None:
        return nothing_yet(bool(one_per_scene))
    if not isinstance(learned, Learned | str | os.PathLike):
        raise ValueError(
            f"learned must be a fit's `learned` or its file, not a {type(learned).__name__}"
        )
    before = learned if isinstance(learned, Learned) else Learned.load(learned)
    if one_per_scene and not before.one_per_scene:
        raise ValueError("--learned was fitted without --one-per-scene, so it cannot go on with it")
    return before


def make_room(
    found: Detections, before: Learned, told: pd.DataFrame | None, update: bool
) -> tuple[Detections, Learned]:
    """For this file's categories and detectors, beside those learned before."""
    if not found.named_detectors and before.detectors:
        if len(before.detectors) > 1:
            raise ValueError(
                f"--learned knows {len(before.detectors)} detectors, such as "
                f"{before.detectors[0]!r}: say which this is in a column `detector`"
            )
        boxes, views = (
            x.assign(detector=x["detector"].cat.rename_categories(before.detectors))
            for x in found[:2]
        )
        found = found._replace(boxes=boxes, views=views)
    boxes, detectors = found.boxes, names_in(found, "detector").tolist()
    source = boxes["detector"].cat.codes.to_numpy()
    unscored = np.bincount(source[boxes["score"].isna()], minlength=len(detectors)) > 0
    silent = np.bincount(source, minlength=len(detectors)) == 0
    earlier = dict(zip(before.detectors, before.scored, strict=True))
    scored = {}
    for name, without, nothing in zip(detectors, unscored, silent, strict=True):
        if name not in earlier and not update:
            raise ValueError(
                f"--learned knows no detector {name!r}, only such as {before.detectors[0]!r}"
            )
        scored[name] = earlier.get(name) if nothing else not without
        if earlier.get(name) not in (None, scored[name]):
            now, then = ("no scores", "them") if without else ("scores", "none")
            raise ValueError(
                f"the detector {name!r} gives {now} here, and gave {then} in --learned"
            )

    categories = names_in(found, "category").tolist()
    if told is not None:
        held = told["category"][told["scene"].isin(names_in(found, "scene"))]
        categories += [x for x in held.unique() if x != NOTHING or before.one_per_scene]
    if before.one_per_scene and has_empty_frames(found):
        categories.append(NOTHING)
    before = before.widened(categories, scored)
    _check_size(found, before)
    return found, before


def _check_size(found: Detections, learned: Learned) -> None:
    scenes, (sources, categories, *_) = len(names_in(found, "scene")), learned.shape()
    if not set(learned.categories) - {NOTHING}:
        raise ValueError("nothing was detected in any frame, so there is nothing to learn from")
    if scenes * categories > MOST_PAIRS:
        raise ValueError(
            f"{scenes:,} scenes of {categories:,} categories are over the limit of {MOST_PAIRS:,} "
            "pairs: split the file, and pass what one part learned to the next"
        )
    if cells(learned.shape()) > MOST_LEARNED:
        raise ValueError(
            f"{sources:,} detectors of {categories:,} categories need over {MOST_LEARNED:,} "
            "numbers: check which columns were read as these, or choose some with --where"
        )
    check_count("the frames of a scene", int(found.views["frames"].max()), most=MOST_FRAMES)
