"""What some scenes are known to hold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells
from metajax.io.detectors import paths, roles
from metajax.io.detectors.detections import Detections
from metajax.io.reader import Source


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
    scene = table.texts("scene" if "scene" in table else "image").used()
    category = table.texts("category" if "category" in table else "class_id", required=False)

    scenes = pa.array(detections.boxes["scene"].cat.categories.tolist(), cells.TEXT)
    loosely = any(each["format"] != "table" for each in detections.notes["files"])
    places = paths.places_among(scene, scenes, loosely=loosely)
    if (places < 0).all():
        raise ValueError(
            f"no scene of {table.name} is among the detections' scenes: it has "
            f"{scene.at(0)!r}, and they have {scenes[0].as_py()!r}"
        )
    if (places < 0).any():
        _refuse_respelled(
            table.name, scene.take(places < 0).used().texts.to_pylist(), scenes.to_pylist()
        )
    known, ids = set(detections.boxes["category"].cat.categories), detections.notes["class_ids"]
    spellings = pd.Series(list(known), dtype=object)
    alike = {
        x.casefold(): x for x in spellings[~spellings.map(str.casefold).duplicated(keep=False)]
    }
    names = [
        x if x in known else ids.get(x, alike.get(x.casefold(), x))
        for x in category.texts.to_pylist()
    ]
    theirs, ours = (x.to_numpy(zero_copy_only=False) for x in (scene.texts, scenes))
    truth = {
        "scene": np.where(places < 0, theirs[scene.codes], ours[places]),
        "category": np.array(names, object)[category.codes],
    }
    if "present" in table:  # as in a corrected scenes.csv
        truth["category"][table.one_of("present", (0, 1), required=True) == 0] = ""
    rows = pd.DataFrame(truth, dtype=str)
    blank = rows["category"] == ""
    return rows[~(blank & rows["scene"].isin(rows["scene"][~blank]))].drop_duplicates(
        ignore_index=True
    )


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
