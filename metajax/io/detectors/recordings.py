"""Detections in time: each one's recording and frame number, and every frame that was analysed."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from metajax.io import cells, keys, labels
from metajax.io.detectors import originals, windows
from metajax.io.detectors.frames import FramesSource, read_listing
from metajax.io.detectors.joined import Joined
from metajax.io.detectors.originals import Original
from metajax.io.detectors.read import read_detections
from metajax.io.detectors.scenes import Scenes
from metajax.io.detectors.schema import Detections, Format
from metajax.io.detectors.selection import Chosen
from metajax.io.detectors.sources import Sources
from metajax.io.reader import Where

MOST_FRAMES = 2 * 10**7
_NUMBERED = r"^(?P<recording>.*?)[-_. /]*(?P<number>\d+)(?:\.[A-Za-z]\w{1,3})?$"
_CLOCK_TIME = r"\d:\d\d(?:[.,]\d+)?(?:\.[A-Za-z]\w{1,3})?$"
_DATE_AND_TIME = (
    r"(?:19|20)\d\d-?[01]\d-?[0-3]\d[-_T ]?[0-2]\d(?:[-_.]?[0-5]\d){2}(?:\.[A-Za-z]\w{1,3})?$"
)
_DIGITS_OF_A_COUNTER = 3  # fewer may be the seconds of a clock
_LIST_THEM = "list every frame that was analysed with --frames"


class Recordings(NamedTuple):
    found: Detections
    """A scene is a recording."""
    frames: pd.DataFrame
    """Every frame that was analysed, in order: `recording`, `frame` (its number), and the `name`
    of its picture if it has one."""
    seen: Bool[np.ndarray, "detector frame"]
    frame: Int[np.ndarray, " box"]
    """Each box's place in `frames`."""
    corners: Float[np.ndarray, "box 4"]
    """Left, top, right and bottom, or NaN."""
    track: pd.Categorical
    facts: Format
    originals: list[Original]
    chosen: Bool[np.ndarray, " read"]
    """Which of the originals' boxes, end to end, are those of `found`."""
    frame_rates: dict[str, float]
    """Of the recordings whose files state it."""


def read_recordings(
    sources: Sources,
    *,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
    first_frame: float | None = None,
    **reading: Any,
) -> Recordings:
    """As `read_detections`, whose scene is called `recording` here.

    Without a list of frames, a recording runs from `first_frame`, or else from its first detection,
    to its last detection.
    """
    columns, where = _as_scenes(columns), _as_scenes(where)
    of_boxes = {role: columns.pop(role) for role in originals.ROLES if role in columns}
    if reading.get("files_are") is None and _are_listed(sources, reading.get("frames"), columns):
        reading["files_are"] = "recordings"
    order = _Order(first_frame)
    found = read_detections(sources, columns=columns, where=where, arrangement=order, **reading)
    joined, chosen = order.joined, order.chosen
    frames, seen, frame = _in_order(found, order)

    opened = [originals.reopen(x, of_boxes) for x in joined.outputs]
    for notes, original in zip(found.notes["files"], opened, strict=True):
        if "columns" in notes:
            notes["columns"] = notes["columns"] | original.columns
            taken = set(original.columns.values())
            notes["ignored_columns"] = [x for x in notes["ignored_columns"] if x not in taken]
    tracks = pd.api.types.union_categoricals([x.track for x in opened])
    rates = np.concatenate([x.frame_rate for x in opened])[chosen.boxes]
    stated = (
        pd.Series(rates[rates > 0]).groupby(frames["recording"].array[frame[rates > 0]]).first()
    )
    return Recordings(
        found,
        frames,
        seen,
        frame,
        np.concatenate([x.corners for x in opened])[chosen.boxes],
        tracks[chosen.boxes],
        order.facts,
        opened,
        chosen.boxes,
        {str(name): float(x) for name, x in stated.items()},
    )


def _in_order(
    found: Detections, order: _Order
) -> tuple[pd.DataFrame, Bool[np.ndarray, "detector frame"], Int[np.ndarray, " box"]]:
    """The `frames`, `seen` and `frame` of `Recordings`. Frames such as 7 and 007 are one."""
    joined, chosen = order.joined, order.chosen
    recordings, detectors = (found.views[x].cat.categories for x in ("scene", "detector"))
    recording = recordings.get_indexer(order.recording.categories)[order.recording.codes]
    place, by = _looks(order, detectors)
    place, by = (x[(recording[place] >= 0) & (by >= 0)] for x in (place, by))
    ordered = np.lexsort((order.number, recording))
    same = np.empty(len(ordered), np.int64)
    same[ordered] = (
        np.cumsum(keys.firsts(recording[ordered]) | keys.firsts(order.number[ordered])) - 1
    )
    used, first, position = np.unique(same[place], return_index=True, return_inverse=True)
    seen = np.zeros((len(detectors), len(used)), bool)
    seen[by, position] = True
    number = order.number[place[first]]
    frames = pd.DataFrame(
        {
            "recording": labels.of_distinct(recording[place[first]], recordings),
            "frame": number if (number % 1).any() else number.astype(np.int64),
        }
    )
    if order.named:
        frames["name"] = joined.places["frame"].reindex(place[first]).to_numpy()
    of_box = joined.frames["place"].to_numpy()[joined.boxes["frame"].to_numpy()[chosen.boxes]]
    frame = np.searchsorted(used, same)[of_box].astype(np.int32)
    return frames, seen, frame


def _looks(order: _Order, detectors: "pd.Index[str]") -> tuple[np.ndarray, np.ndarray]:
    """Each place that a detector saw. Unless its file or the list says which, it saw them all."""
    joined, chosen = order.joined, order.chosen
    detector = detectors.get_indexer(pd.Index(joined.detectors["name"]))
    own = joined.frames[chosen.frames]
    own = own[joined.detectors["complete"].to_numpy()[own["detector"]]]
    looks = [(own["place"].to_numpy(), detector[own["detector"]])]
    others = detector[chosen.detectors & ~joined.detectors["complete"].to_numpy()]
    if chosen.entries is None:
        every = np.arange(len(joined.places), len(order.recording))
        looks += [(every, np.full(len(every), x)) for x in others]
    elif "detector" in chosen.entries:
        listed = chosen.entries[
            np.isin(np.append(detector, -1)[chosen.entries["detector"]], others)
        ]
        looks.append((listed["place"].to_numpy(), detector[listed["detector"]]))
    else:
        every = chosen.entries["place"].to_numpy()
        looks += [(every, np.full(len(every), x)) for x in others]
    place, by = map(np.concatenate, zip(*looks, strict=True))
    return place, by


def _are_listed(sources: Sources, frames: FramesSource | None, columns: Mapping[str, str]) -> bool:
    """Whether the list of frames names each of several files as a recording."""
    if frames is None or not isinstance(sources, list | tuple) or len(sources) < 2:
        return False
    paths = [Path(x) for x in sources if not isinstance(x, pd.DataFrame)]
    listed = read_listing(frames, columns, {}).entries["recording"].unique()
    return len(paths) == len(sources) and {x.stem for x in paths} <= set(listed)


def _as_scenes[T](roles: Mapping[str, T] | None) -> dict[str, T]:
    known = {"recording": "scene", **{x: x for x in originals.ROLES}}
    return {known.get(role.strip().lower(), role): x for role, x in (roles or {}).items()}


@dataclasses.dataclass
class _Order:
    """Numbers the frames that the files name. After them come all the frames of each recording,
    where nothing lists those."""

    first_frame: float | None
    joined: Joined = dataclasses.field(init=False)
    chosen: Chosen = dataclasses.field(init=False)
    facts: Format = dataclasses.field(init=False)
    recording: pd.Categorical = dataclasses.field(init=False)
    number: Float[np.ndarray, " place"] = dataclasses.field(init=False)
    named: bool = dataclasses.field(init=False)

    def group(self, joined: Joined) -> Scenes:
        self.joined, self.facts = joined, windows.shared_facts(joined)
        if self.first_frame is not None:
            self.facts = self.facts._replace(first_frame=self.first_frame)
        listed = joined.entries is not None or bool(joined.detectors["complete"].all())
        recording, name = joined.places["recording"], joined.places["frame"]
        self.number = cells.to_numbers(cells.arrow(name))
        self.named = bool(np.isnan(self.number).any())
        if self.named:
            recording, self.number = _by_names(joined, self.facts, listed)
        first = joined.outputs[0]
        title = first.title or Path(first.name).stem
        if isinstance(first.source, pd.DataFrame):
            recording, title = recording.replace(first.name, ""), ""
        scene = labels.encode(recording.mask(recording == "", title or "recording"))
        self.recording = scene
        self._refuse(~(np.abs(self.number) < 2**53), "expected a frame's number")
        if self.first_frame is not None:
            self._refuse(
                self.number < self.first_frame, f"it is before --first-frame {self.first_frame:g}"
            )
        if listed:
            return Scenes(scene, name)
        sizes, notes = self._fill_in()
        return Scenes(scene, name, sizes, "from the first to the last detection", notes)

    def keep(self, chosen: Chosen) -> None:
        self.chosen = chosen

    def _refuse(self, wrong: Bool[np.ndarray, " place"], cause: str) -> None:
        if wrong.any():
            joined, at = self.joined, int(wrong.argmax())
            joined.refuse(joined.frames["place"] == at, lambda x: f"frame {x['frame']!r}: {cause}")
            raise ValueError(f"--frames has the frame {joined.places['frame'][at]!r}: {cause}")

    def _fill_in(self) -> tuple[Int[np.ndarray, " recording"], list[str]]:
        scene, first, step = self.recording, self.facts.first_frame, self.facts.step or 1
        if self.facts.in_seconds:  # windows may overlap
            step = (
                np.gcd.reduce(np.append(self.number * 1000, step * 1000).round().astype(int)) / 1000
            )
        steps = (self.number - (first or 0)) / step
        uneven = np.abs(steps - steps.round()) > 1e-3
        self._refuse(uneven, f"expected a whole number. If frames are times, {_LIST_THEM}")
        frames = pd.DataFrame({"recording": scene.codes, "number": steps.round().astype(np.int64)})
        spans = frames.groupby("recording")["number"].agg(["min", "max"])
        stride: np.ndarray = np.ones(len(spans), np.int64)
        if self.facts.may_skip_frames and len(frames):
            stride = windows.strides_of(self.joined, frames, _LIST_THEM)[spans.index].to_numpy()
        start = spans["min"].to_numpy() if first is None else spans["min"].to_numpy() % stride
        sizes = (spans["max"].to_numpy() - start) // stride + 1
        if sizes.sum(dtype=float) > MOST_FRAMES:
            raise ValueError(
                f"{self.joined.outputs[0].name} spans {sizes.sum(dtype=float):,.0f} frames, over "
                f"the limit of {MOST_FRAMES:,}. If not all of them were analysed, {_LIST_THEM}"
            )
        own = np.arange(len(sizes)).repeat(sizes)
        origin = first or 0
        every = (start[own] + stride[own] * keys.ranks(own)) * step + origin
        self.number = np.append(frames["number"] * step + origin, every).round(4)
        self.recording = labels.of_distinct(np.append(scene.codes, own), scene.categories)
        opening = "its first detection" if first is None else f"frame {first:g}"
        notes = [f"without --frames, a recording runs from {opening} to its last detection"]
        if apart := ", ".join(map(str, np.unique(stride[stride > 1]))):
            notes.append(windows.STRIDE_NOTE.format(apart))
        return sizes, notes


def _by_names(
    joined: Joined, facts: Format, listed: bool
) -> tuple["pd.Series[str]", Float[np.ndarray, " place"]]:
    """A name that ends in a counter, as in `clip_0012.jpg`, holds its recording and its number.
    Other pictures are counted from 0, in the natural order of each folder."""
    recording, name = joined.places["recording"], joined.places["frame"]
    parts = name.str.extract(_NUMBERED)
    folder = name.str.replace(r"/?[^/]*$", "", regex=True)
    numbered = parts["number"].notna() & ~name.str.contains(_CLOCK_TIME)
    if facts.frame_name is None:
        numbered &= not name.str.contains(_DATE_AND_TIME).all()
    counters = numbered.all() and (
        facts.frame_name is not None
        or parts["number"].str.len().min() >= _DIGITS_OF_A_COUNTER
        or (parts["recording"].groupby([recording, folder]).nunique() == 1).all()
    )
    own = recording.mask(recording == "", parts["recording"] if counters else folder)
    if counters:
        number = cells.to_numbers(cells.arrow(parts["number"]))
        if not pd.DataFrame({"recording": own, "number": number}).duplicated().any():
            return own, number
    if not listed:
        raise ValueError(
            f"{joined.outputs[0].name}: frames such as {name.iloc[0]!r} are not numbered, so those "
            f"without a detection are unknown: {_LIST_THEM}"
        )
    order = pd.Series(labels.in_order(labels.encode(name)).codes)
    own = recording.mask(recording == "", folder)
    return own, order.groupby(own).rank(method="first").to_numpy() - 1
