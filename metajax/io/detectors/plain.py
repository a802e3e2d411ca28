"""The plain table: `scene, frame, category`, and perhaps `score` and `detector`.

Under other names of columns it is also supervision's CSVSink, and a crowd's answers.
"""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd

from metajax.io import cells, labels
from metajax.io.detectors import label_studio, roles
from metajax.io.detectors.schema import (
    Format,
    Options,
    Output,
    filtered,
    number_rows,
    rows_of,
    two_tables,
)
from metajax.io.table import Table

FORMAT = Format("table", names_are_paths=False)
LAYOUTS = [("category",), ("class_id",)]
OPTIONAL = ("scene", "frame", "image", "score", "detector", "camera", "tracker_id")
ALIASES = {
    "camera": ("cam", "camera_id", "source", "source_id", "stream", "stream_id", "video_path")
}
_ROWS_OF_A_VIDEO = 10
_CSVSINK = {"xmin", "ymin", "xmax", "ymax"}


def read(found: Table, options: Options) -> Output:
    named = "category" in found and not ("class_id" in found and found.blank("category").all())
    table = roles.keeping(
        found,
        scene="scene",
        frame="frame" if "frame" in found else "image",
        category="category" if named else "class_id",
        score="score",
        detector="detector",
    )
    notes = table.roles()
    if "scene" not in table and "frame" not in table:
        raise roles.missing(table.name, notes, "scene")
    rows, names = rows_of(table, options.where), None
    rows["category"] = _without_missing(table, rows, options)
    blank = rows["category"] == ""
    if named and "class_id" in found:
        ids = found.texts("class_id", required=False)
        unnamed = found.blank("category") & (ids != "")
        found.refuse("category", unnamed, "a name, as in other rows")
        names = _names(pd.DataFrame({"id": ids, "name": rows["category"]}))
    answers = options.one_per_scene and bool(rows["score"].isna().all())
    if "frame" not in table:
        rows["frame"] = _frames_of_answers(table, rows, answers, options)
    complete = answers and not options.listed and options.frames_per_scene is None
    rows = label_studio.unpacked(table, rows.assign(failed=blank & complete), answers=answers)
    frames, boxes = two_tables(rows)
    video = "frame" in found and "scene" not in found and _is_one_video(found, frames, options)
    if blank.any():
        notes["rows_without_a_category"] = int(blank.sum())
    facts = FORMAT._replace(
        lists_empty_frames=complete, step=1 if "frame" in found else None, one_recording=video
    )
    return Output(
        table.name,
        facts,
        frames,
        boxes,
        notes,
        title=Path(table.name).stem if video and _is_csvsink(found, options) else "",
        names=names,
        filtered=filtered(table, options.where),
        left_out={"rows without an answer": int(blank.sum()) * complete},
    )


def _without_missing(table: Table, rows: pd.DataFrame, options: Options) -> pd.Categorical:
    """R writes NA for no answer, but NA may be a class too. A score shows that it is."""
    category, scored = pd.Categorical(rows["category"]), rows["score"].notna().to_numpy()
    texts = category.categories
    doubtful = texts.str.lower().isin(cells.NOT_AVAILABLE) & ~texts.isin(options.labels)
    if not (doubtful.any() or options.missing):
        return category
    missing = texts.isin(options.missing)[category.codes]
    table.refuse("category", missing & scored, "a category, since there is a score")
    unscored = doubtful[category.codes] & ~scored & ~missing
    if unscored.any() and not scored.any():
        word = shlex.quote(str(category[int(unscored.argmax())]))
        advice = (
            f"If it marks a missing answer, add --missing {word}; if it is a class, --label {word}"
        )
        table.refuse("category", unscored, "a class", advice)
    return labels.from_codes(np.where(missing | unscored, -1, category.codes), [*texts, ""])


def _frames_of_answers(
    table: Table, rows: pd.DataFrame, answers: bool, options: Options
) -> pd.Categorical:
    """Without a column of frames, each answer is a frame of its own."""
    single = options.frames_per_scene == 1
    if not answers and not single:
        advice = (
            ". If each scene is one frame, give --frames-per-scene 1; if each row is an "
            "annotator's answer, without a score, give --one-per-scene"
        )
        raise roles.missing(table.name, table.roles(), "frame", advice)
    views = [pd.Categorical(rows[name]).codes for name in ("recording", "detector") if name in rows]
    if options.ignore_case and "detector" in rows:
        views[-1] = labels.encode(rows["detector"].str.lower()).codes
    before: np.ndarray = np.zeros(len(rows), np.int8)
    if not single and len((numbered := number_rows(*views))[1]) < len(rows):
        before = rows.groupby(numbered[0], sort=False).cumcount().to_numpy()
    return labels.from_codes(before, list(map(str, range(before.max(initial=0) + 1))))


def _is_one_video(found: Table, frames: pd.DataFrame, options: Options) -> bool:
    """Of a table with frames and no scenes. Frames that recur in another video are refused."""
    numbered = not np.isnan(
        cells.to_numbers(cells.arrow(labels.written_out(frames["frame"])))
    ).any()
    for role in ("image", "camera") if numbered and not options.listed else ("image",):
        if role in found and f"where {found.columns[role].name}" not in found:
            video = pd.Series(found.texts(role, required=False).codes)
            first = video.groupby(found.texts("frame").codes).transform("first")
            option = shlex.quote(f"scene={found.columns[role].name}")
            advice = f"If each is a video, add --column {option}"
            found.refuse("frame", video != first, "a frame of one file only", advice)
    return numbered


def _is_csvsink(found: Table, options: Options) -> bool:
    """It appends frames in order. If they start again, another column may name several videos."""
    if "tracker_id" not in found:
        return False
    frame = found.numbers("frame")
    again = np.diff(frame, prepend=-np.inf) < 0
    if 0 < again.sum() <= len(frame) / _ROWS_OF_A_VIDEO and not (options.listed or options.where):
        # Rows that were sorted by class or by track start again too, but as something else.
        keys = [
            x for x in ("frame", "category", "class_id", "tracker_id", "detector") if x in found
        ]
        same, first = number_rows(*(found.texts(x, required=False).codes for x in keys))
        run = np.cumsum(again)
        advice = "For several videos, add --column scene=NAME; for one, sort the rows by frame"
        found.refuse("frame", run != run[first[same]], "frames that do not start again", advice)
    others = set(map(cells.simplify, found.unread)) - {""}
    return not again.any() or (
        others <= _CSVSINK and "camera" not in found and "image" not in found
    )


def _names(pairs: pd.DataFrame) -> dict[str, str]:
    """The ids that have just one name."""
    pairs = pairs.drop_duplicates().drop_duplicates("id", keep=False)
    return {key: name for key, name in pairs.itertuples(index=False) if key}
