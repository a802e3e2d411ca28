"""The rows of all files together, with the detectors that they and the list of frames name."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metajax.io import keys
from metajax.io.detectors import birdnet, plain
from metajax.io.detectors.listing import Listing
from metajax.io.detectors.output import Output, Rows
from metajax.io.labels import Labels, pair


class Merged(NamedTuple):
    outputs: list[Output]
    rows: Rows
    """The `texts` of `detector` are all the detectors, those without a row too."""
    listing: Listing | None
    complete: np.ndarray
    """For each detector: every frame that it saw has a row."""
    named_by: str | None
    renamed: bool
    """The list of frames named the one detector."""

    def refuse(self, wrong: np.ndarray, message: Callable[[int], str]) -> None:
        """If any row is `wrong`, raise an error that names the first."""
        if wrong.any():
            row = int(wrong.argmax())
            raise ValueError(f"{self.place(row)}: {message(row)}")

    def place(self, row: int) -> str:
        for output in self.outputs:
            if row < len(output.rows.row):
                break
            row -= len(output.rows.row)
        return output.place(row)

    def by_row(self, values: list[bool] | list[int]) -> np.ndarray:
        """A value of each file, for each of its rows."""
        return np.repeat(values, [len(output.rows.row) for output in self.outputs])


def merge(
    outputs: list[Output],
    named_by: str | None,
    listing: Listing | None,
    *,
    answers: bool,
    counted: bool,
    single: bool,
) -> Merged:
    """`counted` if an option counts the frames, and `single` if it says one for each scene."""
    birdnet.refuse_mixed_names(outputs)
    outputs = [_with_frames(output, answers, counted, single) for output in outputs]
    rows = Rows.concat([output.rows for output in outputs])
    # A file without a detector column has its detector even if it has no rows.
    own = [x.rows.detector.used() if x.has("detector") else x.rows.detector for x in outputs]
    detector, renamed = Labels.concat(own), False
    if listing and listing.detector:
        listed = listing.detector.used()
        if renamed := named_by is None:
            detector = detector.renamed([_own_name(outputs, listing.name, listed)])
        elif named_by == "column":
            detector = Labels.concat([detector, listed.take(slice(0))])
        absent = set(detector.texts.to_pylist()) - set(listed.texts.to_pylist())
        if absent:
            raise ValueError(
                f"{listing.name} has no frame of the detector {min(absent)!r}; "
                f"it names {', '.join(listed.texts.to_pylist())[:300]}"
            )
    if not len(detector.texts):
        raise ValueError(f"{outputs[0].name} has no rows, and so names no detector")
    complete = np.zeros(len(detector.texts), bool)
    for flag in (True, False):
        names = [x.texts for x, output in zip(own, outputs, strict=True) if output.complete == flag]
        for texts in names:
            complete[0 if renamed else Labels.of(texts).places_in(detector.texts)] = flag
    merged = Merged(outputs, rows._replace(detector=detector), listing, complete, named_by, renamed)
    _refuse_missing_scores(merged)
    return merged


def _with_frames(output: Output, answers: bool, counted: bool, single: bool) -> Output:
    """Without a column of frames, each answer is a frame of its own."""
    if output.format != "table":
        return output
    rows = output.rows
    answers = answers and bool(np.isnan(rows.score).all())
    if not output.has("frame"):
        if not answers and not single:
            advice = (
                ". If each scene is one frame, give --frames-per-scene 1; if each row is an "
                "annotator's answer, without a score, give --one-per-scene"
            )
            raise plain.missing(output.name, output.notes, "frame", advice)
        first = Labels.repeat("0", len(rows.row))
        rows = rows._replace(frame=first if single else _repeats(pair(rows.scene, rows.detector)))
    if answers and not counted:
        return output._replace(rows=rows._replace(failed=rows.category.blank()), complete=True)
    return output._replace(rows=rows)


def _repeats(views: np.ndarray) -> Labels:
    """How often each view came before."""
    order, counts = np.argsort(views, kind="stable"), np.zeros(len(views), np.int32)
    counts[order] = keys.ranks(views[order])
    return Labels(counts, Labels.numbered(np.arange(counts.max(initial=0) + 1)).texts)


def _own_name(outputs: list[Output], name: str, listed: Labels) -> str:
    names, stem = listed.texts.to_pylist(), Path(outputs[0].name).stem
    if len(names) > 1 and stem not in names:
        raise ValueError(
            f"{name} lists the frames of several detectors ({', '.join(names)[:300]}), and "
            f"{outputs[0].name} does not say which it is: give it a detector column"
        )
    return names[0] if len(names) == 1 else stem


def _refuse_missing_scores(merged: Merged) -> None:
    rows = merged.rows
    missing = np.isnan(rows.score) & ~rows.category.blank()
    if missing.any():
        scored = np.zeros(len(rows.detector.texts), bool)
        scored[rows.detector.codes[~np.isnan(rows.score) & ~rows.category.blank()]] = True
        merged.refuse(
            missing & scored[rows.detector.codes],
            lambda _: "expected a score, as this detector's other detections have; found none",
        )
