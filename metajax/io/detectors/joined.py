"""The tables of all files as one pair, with each frame's place among all the frames known."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from metajax.io import labels
from metajax.io.detectors import paths, roles
from metajax.io.detectors.frames import Listing, locate
from metajax.io.detectors.schema import Output, number_rows
from metajax.io.detectors.sources import Read


class Joined(NamedTuple):
    outputs: list[Output]
    frames: pd.DataFrame
    """As in an `Output`, with each one's `file` and `place`, and `detector` as a position.
    Frames with the same place and detector have the same `id`."""
    boxes: pd.DataFrame
    detectors: pd.DataFrame
    """Each one's `name`, and whether it is `complete`: every frame that it saw is in `frames`."""
    places: pd.DataFrame
    """Each distinct `recording` and `frame`: those of the list if there is one."""
    entries: pd.DataFrame | None
    """The list's rows: `place`, `kept`, and perhaps `detector` as a position or -1."""
    named: bool

    def refuse(self, wrong: ArrayLike, message: Callable[[pd.Series], str]) -> None:
        """If any frame is `wrong`, raise an error that names the first."""
        if np.any(wrong):
            at = int(np.argmax(wrong))
            raise ValueError(f"{self.where(at)}: {message(self.frames.iloc[at])}")

    def where(self, at: int) -> str:
        frame = self.frames.iloc[at]
        own = self.boxes["row"][self.boxes["frame"] == at]
        row = own.iloc[0] if len(own) else frame["row"]
        return self.outputs[frame["file"]].place(row, frame["frame"])


def join(
    read: Read,
    listing: Listing | None,
    *,
    grouped: bool,
    ignore_case: bool | None,
    image_ids: str | None,
) -> Joined:
    outputs = read.outputs
    frames = _stacked([x.frames for x in outputs])
    sizes = [len(x.frames) for x in outputs]
    frames["file"] = np.repeat(np.arange(len(outputs), dtype=np.int32), sizes)
    boxes = outputs[0].boxes
    if outputs[1:]:
        starts = np.cumsum([0, *sizes], dtype=np.int32)
        boxes = _stacked([x.boxes for x in outputs])
        boxes["frame"] += starts[:-1].repeat([len(x.boxes) for x in outputs])

    entries = listing.entries.copy(deep=False) if listing else None
    detectors, positions = _detectors(read, listing, ignore_case)
    for table in (frames, entries):
        if table is not None and "detector" in table:
            places = paths.places_among(table["detector"], positions.index, loosely=False)
            table["detector"] = np.append(positions.to_numpy(), -1).astype(np.int32)[places]
    complete = np.zeros(len(detectors), bool)
    complete[frames["detector"]] = True
    partial = np.repeat([not x.format.lists_empty_frames for x in outputs], sizes)
    complete[frames["detector"][partial]] = False
    detectors["complete"] = complete
    named = bool(read.named_by) or (entries is not None and "detector" in entries)
    if listing is None or entries is None:
        place = first = np.arange(len(frames), dtype=np.int32)
        if outputs[1:] or len(detectors) > 1:
            place, first = number_rows(frames["recording"], frames["frame"])
        frames["place"] = place
        distinct = frames[["recording", "frame"]].take(first).reset_index(drop=True)
        distinct = pd.DataFrame({name: labels.written_out(x) for name, x in distinct.items()})
        joined = Joined(outputs, frames, boxes, detectors, distinct, None, named)
    else:
        joined = _on_the_list(
            Joined(outputs, frames, boxes, detectors, entries, None, named),
            listing,
            grouped,
            image_ids,
        )
    frames["id"] = np.arange(len(frames), dtype=np.int32)
    if outputs[1:] or listing or ignore_case:
        frames["id"] = number_rows(frames["place"], frames["detector"])[0]
    _refuse_repeats(joined)
    _refuse_missing_scores(joined)
    return joined


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """As `pd.concat`, which would write out the labels of tables whose categories differ."""
    if not tables[1:]:
        return tables[0].copy(deep=False)
    columns: dict[str, pd.Categorical | np.ndarray] = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        parts: list[pd.Series] = [
            x[name] if name in x else pd.Series(np.nan, x.index) for x in tables
        ]
        coded = parts[0].dtype == "category"
        columns[name] = labels.united(parts) if coded else np.concatenate(parts)
    return pd.DataFrame(columns, copy=False)


def _detectors(
    read: Read, listing: Listing | None, ignore_case: bool | None
) -> tuple[pd.DataFrame, "pd.Series[int]"]:
    """The detectors, and the position among them of each name that the files or the list use."""
    names, listed = list(read.detectors), []
    if listing and "detector" in listing.entries:
        listed = listing.entries["detector"].unique().tolist()
    if listing and listed and read.named_by is None:
        first = read.outputs[0].name
        if listed[1:] and Path(first).stem not in listed:
            raise ValueError(
                f"{listing.name} lists frames of several detectors ({', '.join(listed)[:300]}), "
                f"and {first} does not say which it is: give it a detector column"
            )
        name = Path(first).stem if listed[1:] else listed[0]
        return pd.DataFrame({"name": [name]}), pd.Series(dict.fromkeys([*names, name], 0))
    written = list(dict.fromkeys([*names, *listed]))
    what = f"{read.outputs[0].name}: the detectors or annotators"
    merged = labels.one_spelling(labels.encode(pd.Series(written, dtype=str)), ignore_case, what)
    spelled = pd.Series(merged, written).astype(str)
    if listing and listed and (absent := set(spelled[names]) - set(spelled[listed])):
        raise ValueError(
            f"{listing.name} has no frame of the detector {min(absent)!r}; "
            f"it names {', '.join(listed)[:300]}"
        )
    kept = pd.Index(spelled[written if read.named_by == "column" else names].unique())
    if kept.empty:
        raise ValueError(f"{read.outputs[0].name} has no rows, and so names no detector")
    return pd.DataFrame({"name": kept}), pd.Series(
        kept.get_indexer(pd.Index(spelled)), spelled.index
    )


def _on_the_list(joined: Joined, listing: Listing, grouped: bool, image_ids: str | None) -> Joined:
    """The `places` of `joined` are still the list's rows."""
    frames, entries = joined.frames, joined.places
    in_recordings, listed_in = (x["recording"] != "" for x in (frames, entries))
    if in_recordings.any() and not listed_in.any() and not grouped:
        raise roles.missing(listing.name, listing.notes, "scene", ": the detections have scenes")
    loosely = any(x.format.names_are_paths for x in joined.outputs)
    place, first = number_rows(entries["recording"], entries["frame"])
    listed = (entries if len(first) == len(entries) else entries.take(first)).reset_index(drop=True)
    numbered = all(x.format.step and not x.format.names_are_paths for x in joined.outputs)
    frames["place"] = locate(
        frames, listed, listing.name, loosely=loosely, numbered=numbered, image_ids=image_ids
    )
    entries = entries.filter(["kept", "detector"]).assign(place=place)
    if "detector" in entries:
        frames.loc[~among(frames, entries, ["place", "detector"]), "place"] = -1
    if (
        "image" in listed
        and loosely
        and not in_recordings.any()
        and (listed[["recording", "image"]] != "").all(axis=None)
    ):
        listed["frame"] = listed["image"]

    def absent(frame: pd.Series) -> str:
        scene = f" of scene {frame['recording']!r}" if frame["recording"] else ""
        detector = f" for {joined.detectors['name'][frame['detector']]!r}"
        return (
            f"a detection in frame {frame['frame']!r}{scene}, which --frames ({listing.name}) "
            f"does not list{detector if 'detector' in entries else ''}"
            + ("" if scene else ", or lists in several scenes or folders")
        )

    unlisted = (frames["place"] < 0).to_numpy()
    if unlisted.any():
        joined.refuse(unlisted & frames.index.isin(joined.boxes["frame"]), absent)
    if loosely or not in_recordings.all():
        same = frames.duplicated(["detector", "recording", "frame"])
        joined.refuse(
            frames.duplicated(["detector", "place"]) & ~same & ~unlisted,
            lambda x: (
                f"{x['recording'] or x['frame']!r} and another name are the same entry of "
                f"{listing.name}: list each with its folder"
            ),
        )
    return joined._replace(places=listed[["recording", "frame"]], entries=entries)


def among(rows: pd.DataFrame, others: pd.DataFrame, keys: list[str]) -> np.ndarray:
    """Whether each row's keys are those of some other."""
    matched = rows[keys].merge(others[keys].drop_duplicates().assign(found=True), "left")
    return matched["found"].notna().to_numpy()


def _refuse_repeats(joined: Joined) -> None:
    """Two files about one frame are two detectors, two recordings, or the same output twice."""
    if joined.outputs[1:]:
        counted = joined.frames[(joined.frames["place"] >= 0) & ~joined.frames["failed"]]
        first = counted.reset_index().groupby("id")[["index", "file"]].transform("first")
        first = first.set_axis(counted.index).reindex(joined.frames.index)
        wrong = first["file"] < joined.frames["file"]
        joined.refuse(
            wrong,
            lambda _: (
                f"this frame is also in {joined.where(int(first['index'][wrong].iloc[0]))}. "
                "Give the files one by one, with --files-are detectors or --files-are recordings"
            ),
        )


def _refuse_missing_scores(joined: Joined) -> None:
    boxes, missing = joined.boxes, joined.boxes["score"].isna().to_numpy()
    if missing.any() and not missing.all():
        detector = joined.frames["detector"].to_numpy()[boxes["frame"]]
        if (wrong := missing & np.isin(detector, pd.unique(detector[~missing]))).any():
            box = boxes.iloc[int(wrong.argmax())]
            frame = joined.frames.iloc[box["frame"]]
            raise ValueError(
                f"{joined.outputs[frame['file']].place(box['row'], frame['frame'])}: expected a "
                "score, as this detector's other detections have; found none"
            )
