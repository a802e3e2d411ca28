"""What some scenes are known to hold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.detectors import paths, roles
from metajax.io.detectors.schema import Detections
from metajax.io.reader import Source

_LIKELY, _SURE, _FEWEST_SURE_SCENES = 0.5, 0.9, 10


def read_truth(
    source: Source, detections: Detections, *, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """`scene` and `category` as text, each pair once. A scene listed as empty has the category "".

    Scenes and categories that the detections lack are kept. Columns have their usual names, or
    those that `columns` gave the detections'.
    """
    layouts = [(x, y) for x in ("scene", "image") for y in ("category", "class_id")]
    table = roles.read(source, layouts, ("present", "expected_errors"), columns, {}, shared=True)
    if "expected_errors" in table:
        raise ValueError(
            f"{table.name} is a review table, which names one category of each scene: "
            "list all that these scenes hold, as `scene, category`"
        )
    if not len(table):
        raise ValueError(f"{table.name} has no rows below its header")
    scene = pd.Series(table.texts("scene" if "scene" in table else "image")).astype(str)
    category = table.texts("category" if "category" in table else "class_id", required=False)

    scenes = detections.boxes["scene"].cat.categories
    places = paths.places_among(scene, scenes, loosely=detections.notes["names_are_paths"])
    if (places < 0).all():
        raise ValueError(
            f"no scene of {table.name} is among the detections' scenes: it has "
            f"{scene[0]!r}, and they have {scenes[0]!r}"
        )
    _refuse_respelled(table.name, scene[places < 0].unique().tolist(), scenes.tolist())
    same = (scene != scene.groupby(places).transform("first")) & (places >= 0)
    advice = "Two names fit one of the detections' scenes: write each as they do"
    table.refuse("scene" if "scene" in table else "image", same, "one name for a scene", advice)
    known, ids = set(detections.boxes["category"].cat.categories), detections.notes["class_ids"]
    spellings = pd.Series(list(known), dtype=object)
    alike = dict.fromkeys(cells.NOT_AVAILABLE, "") | {
        x.casefold(): x for x in spellings[~spellings.map(str.casefold).duplicated(keep=False)]
    }
    names = [
        x if x in known else ids.get(x, alike.get(x.casefold(), x)) for x in category.categories
    ]
    truth = {
        "scene": np.where(places < 0, scene, scenes[places]),
        "category": np.array(names, object)[category.codes],
    }
    if "present" in table:  # as in a corrected scenes.csv
        truth["category"][table.one_of("present", (0, 1), required=True) == 0] = ""
    rows = pd.DataFrame(truth, dtype=str)
    blank = rows["category"] == ""
    return rows[~(blank & rows["scene"].isin(rows["scene"][~blank]))].drop_duplicates(
        ignore_index=True
    )


def scored_scenes(truth: pd.DataFrame, detections: Detections, unlisted: str | None) -> np.ndarray:
    """For each of the detections' scenes, whether `truth` tells what it holds.

    `unlisted` says whether a scene without a row is "empty" or "unknown". It is empty by default,
    unless most scenes with sure detections have no row.
    """
    if unlisted not in (None, "empty", "unknown"):
        raise ValueError(f"--unlisted must be empty or unknown, not {unlisted!r}")
    listed = detections.boxes["scene"].cat.categories.isin(truth["scene"])
    if unlisted is None and not listed.all():
        sure = _surely_occupied(detections)
        if 2 * (lacking := int((~listed[sure]).sum())) > len(sure):
            raise ValueError(
                f"--truth has no row for {lacking:,} of the {len(sure):,} scenes with sure "
                "detections. If scenes without a row were not checked, add --unlisted unknown to "
                "score only the others; if they hold nothing, add --unlisted empty"
            )
    return listed | (unlisted != "unknown")


def _surely_occupied(detections: Detections) -> np.ndarray:
    """Scenes with a category in most of their frames or, if those are few, with a high score."""
    boxes, views = detections.boxes, detections.views
    likely = boxes[~(boxes["score"] < _LIKELY)].drop_duplicates(["frame_id", "category"])
    counts = likely.groupby([likely["scene"].cat.codes, "category"], observed=True).size()
    most = counts.groupby(level=0).max()
    frames = np.bincount(views["scene"].cat.codes, views["frames"])
    sure = most.index[2 * most > frames[most.index]].to_numpy()
    if len(sure) >= _FEWEST_SURE_SCENES:
        return sure
    return np.union1d(sure, boxes["scene"].cat.codes[boxes["score"] >= _SURE]).astype(int)


def _refuse_respelled(name: str, unmatched: list[str], scenes: list[str]) -> None:
    """As when a spreadsheet has made 7 of 007: the scene would pass for an empty one."""

    def loosely(scene: str) -> str:
        return scene.casefold().lstrip("0")

    alike = {loosely(scene): scene for scene in scenes}
    for scene in unmatched:
        if loosely(scene) in alike:
            raise ValueError(
                f"{name} has the scene {scene!r}, and the detections have "
                f"{alike[loosely(scene)]!r}: write it the same way in both"
            )
