"""What each format's reader returns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from metajax.io import cells
from metajax.io.detectors.roles import selected
from metajax.io.labels import Labels
from metajax.io.table import Table


class Rows(NamedTuple):
    """A row is a box or, without a category, the mention of a frame. What a file omits is ""."""

    scene: Labels
    frame: Labels
    detector: Labels
    category: Labels
    score: np.ndarray
    row: np.ndarray
    failed: np.ndarray
    """No frame after all: the detector failed on it, or an annotator gave no answer."""
    kept: np.ndarray
    """By the conditions of `where` on the file's other columns."""

    @classmethod
    def of(cls, table: Table, where: Mapping[str, Any]) -> "Rows":
        def labels(role: str) -> Labels:
            if role not in table:
                return Labels.repeat("", len(table))
            return table.texts(role, required=role != "category")

        category, score = labels("category"), table.numbers("score")
        table.refuse("score", (score < 0) | (score > 1), "a probability, from 0 to 1")
        unnamed = category.blank() & ~np.isnan(score)
        table.refuse("category", unnamed, "a category, since there is a score")
        return cls(
            labels("scene"),
            frame_names(labels("frame")),
            labels("detector"),
            category,
            score,
            table.rows.to_numpy(np.int32),
            np.zeros(len(table), bool),
            selected(table, where),
        )

    @classmethod
    def concat(cls, parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        joined: list[Any] = [
            Labels.concat(each) if isinstance(each[0], Labels) else np.concatenate(each)
            for each in zip(*parts, strict=True)
        ]
        return cls(*joined)


class Output(NamedTuple):
    """One file, or one folder of Ultralytics labels."""

    name: str
    format: str
    rows: Rows
    notes: dict[str, Any]
    unit: str = "row"
    """What `row` counts: "row", "record", or the "line" of a frame's own file."""
    complete: bool = False
    """Every frame that the detector saw has a row."""
    maker: str | None = None
    """Files of one maker about different scenes are parts of one detector's output."""
    names: Mapping[str, str] | None = None
    """The file's own names of class ids. None if its categories may still be ids."""
    step: float | None = None
    """How far the numbers of successive frames are apart, if frames are numbered in order."""
    filtered: frozenset[str] = frozenset()
    """The conditions of `where` that name one of its columns."""
    categories: Sequence[str] = ()
    """Those that the file declares."""
    warnings: Sequence[str] = ()

    def has(self, role: str) -> bool:
        return role in self.notes.get("columns", ())

    def place(self, row: int) -> str:
        file = f"{self.name}/{self.rows.frame.at(row)}.txt" if self.unit == "line" else self.name
        return f"{file}, {self.unit} {self.rows.row[row]}"


def frame_names(frames: Labels) -> Labels:
    """A start time of 3.0 in one file is the 3 of another."""
    return frames.renamed(cells.replace(frames.texts, ".0", r"^(\d+)\.0+$", r"\1"))
