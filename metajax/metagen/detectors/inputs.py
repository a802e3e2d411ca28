"""Set what was read beside what was learned before, and refuse what a fit would get wrong."""

import os
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from metajax.checks import check_count
from metajax.io.detectors import Detections
from metajax.metagen.detectors.evidence import NOTHING, Evidence, names_in
from metajax.metagen.detectors.judgement import Told
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.state import Learned, nothing_yet
from metajax.metagen.model import MOST_FRAMES

MOST_PAIRS = 500_000_000
_PRINTS_OF_A_BATCH, _MOST_PRINTS, _SAME_PRINTS = 64, 4096, 8
_MISSING_EMPTY_FRAMES = 20


def load(learned: Learned | str | os.PathLike[str] | None, one_per_scene: bool) -> Learned:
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


def named_as_before(found: Detections, before: Learned) -> Detections:
    """A file that names no detector is of the one that was learned."""
    if found.named_detectors or not before.detectors:
        return found
    if len(before.detectors) > 1:
        raise ValueError(
            f"--learned knows {len(before.detectors)} detectors, such as "
            f"{before.detectors[0]!r}: say which this is in a column `detector`"
        )
    boxes, views = (
        x.assign(detector=x["detector"].cat.rename_categories(before.detectors)) for x in found[:2]
    )
    return found._replace(boxes=boxes, views=views)


def make_room(
    found: Detections, before: Learned, held: Sequence[str], priors: Priors, *, update: bool
) -> Learned:
    """For this file's categories and detectors, and those that the user says are `held`."""
    categories = names_in(found, "category").tolist()
    categories += [x for x in held if x != NOTHING or before.one_per_scene]
    if before.one_per_scene and _has_empty_frames(found, priors.score_floor):
        categories.append(NOTHING)
    scenes, count = len(names_in(found, "scene")), len({*before.categories, *categories})
    if not {*before.categories, *categories} - {NOTHING}:
        raise ValueError("nothing was detected in any frame, so there is nothing to learn from")
    if scenes * count > MOST_PAIRS:
        raise ValueError(
            f"{scenes:,} scenes of {count:,} categories are over the limit of {MOST_PAIRS:,} "
            "pairs: split the file, and pass what one part learned to the next"
        )
    check_count("the frames of a scene", int(found.views["frames"].max()), most=MOST_FRAMES)
    return before.widened(categories, _scored(found, before, update))


def told(
    known: pd.DataFrame | None, answers: pd.DataFrame | None, scenes: pd.Index, learned: Learned
) -> Told:
    """A known scene settles all of its pairs."""
    categories = pd.Index(learned.categories, dtype=str)
    said, sure = np.zeros((2, len(scenes), len(categories)), np.int8)

    def places(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scene, category = (
            scenes.get_indexer(rows["scene"]),  # type: ignore[arg-type]
            categories.get_indexer(rows["category"]),  # type: ignore[arg-type]
        )
        return scene, category, (scene >= 0) & (category >= 0)

    if answers is not None:
        scene, category, listed = places(answers)
        said[scene[listed], category[listed]] = np.where(answers["present"][listed], 1, -1)
    if known is not None:
        scene, category, listed = places(known)
        said[scene[scene >= 0]], sure[scene[scene >= 0]] = -1, 1
        said[scene[listed], category[listed]] = 1
    pair = np.flatnonzero(said)
    present = said.flat[pair] > 0
    if learned.one_per_scene and (twice := np.diff(pair[present] // len(categories)) == 0).any():
        scene_name = scenes[pair[present][twice.argmax()] // len(categories)]
        raise ValueError(
            f"the scene {scene_name!r} is said to have several classes, "
            "and --one-per-scene allows one"
        )
    return Told(pair, present, sure.flat[pair] > 0)


def fingerprints(evidence: Evidence, scenes: pd.Index, before: Learned) -> list[int]:
    """The earlier ones and those of this batch. Refuses a batch that was learned from already.

    A scene's is made of its name and its detections, so batches may use the same names.
    """
    views, (view, category, ticks) = evidence.views, evidence.hits
    code = (category * np.uint32(40_503) + ticks).astype(np.uint32) * np.uint32(2_654_435_761)
    code = (code >> 12) * (views.detector.astype(np.uint32) * 2 + 1)[view] >> 8
    content = np.bincount(views.scene[view], code, len(scenes)).astype(np.int64)
    # A sample that does not depend on the rest of the batch, of scenes that are like no other.
    mixed = content * 2_654_435_761 % 2**32
    _, first, copies = np.unique(mixed, return_index=True, return_counts=True)
    sample = first[copies == 1][:_PRINTS_OF_A_BATCH]
    own = [
        zlib.crc32(f"{x} {scenes[i]}".encode()) for i, x in zip(sample, mixed[sample], strict=True)
    ]
    earlier = set(before.fingerprints)
    again = [i for i, x in zip(sample, own, strict=True) if x in earlier]
    if len(again) >= _SAME_PRINTS:
        raise ValueError(
            f"--learned has already learned from these scenes, such as {scenes[again[0]]!r}, and "
            "would count them twice: give new scenes only, add --no-update, or leave out --learned"
        )
    return [*before.fingerprints, *own][-_MOST_PRINTS:]


def refuse_lost_frames(found: Detections, evidence: Evidence) -> None:
    """As when the detections are their own list of frames, which then lacks the empty ones.

    A classifier also fills every frame, but it leaves no uneven gaps between their numbers.
    """
    if _has_empty_frames(found, 0):
        return
    views, (view, category, _) = evidence.views, evidence.hits
    pair, hits = np.unique(view * np.int64(evidence.categories) + category, return_counts=True)
    view = pair // evidence.categories
    log_empty = np.bincount(view, np.log(np.maximum(1 - hits / views.frames[view], 1e-30)))
    if (expected := views.frames @ np.exp(log_empty)) < _MISSING_EMPTY_FRAMES:
        return
    column = found.boxes["frame"].cat
    numbers = pd.to_numeric(column.categories, errors="coerce")  # type: ignore[call-overload]
    number = numbers.to_numpy(float)[column.codes]
    rows = found.boxes[["scene", "detector"]].assign(number=number).drop_duplicates()
    steps = rows.sort_values("number").groupby(["scene", "detector"])["number"].diff().dropna()
    if (
        len(steps)
        and (steps % steps.min() == 0).all()
        and (steps > steps.min()).sum() > expected / 4
    ):
        raise ValueError(
            "every frame in --frames has a detection, and their numbers have gaps, so the frames "
            "without one seem to be missing. List those too, or use --frames-per-scene. If the "
            "detector really saw no others, number the frames consecutively"
        )


def _has_empty_frames(found: Detections, floor: float) -> bool:
    """Includes frames whose scores are all under the floor."""
    ids = found.boxes["frame_id"].to_numpy()[~(found.boxes["score"].to_numpy() < floor)]
    return bool(np.count_nonzero(np.bincount(ids)) < found.views["frames"].sum())


def _scored(found: Detections, before: Learned, update: bool) -> Mapping[str, bool | None]:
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
    return scored
