"""Recordings as one tape of small integers, and the way back from a place on it to a frame."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from metajax.io import keys
from metajax.io.detectors.recordings import Recordings
from metajax.metagen.detectors import scores
from metajax.metagen.detectors.evidence import codes
from metajax.metagen.detectors.inputs import MOST_PAIRS
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.state import Learned
from metajax.metagen.detectors.timelines import chain, fixtures
from metajax.metagen.detectors.timelines.chain import SILENT, UNSEEN, Detectors
from metajax.metagen.detectors.timelines.persistence import Tape


class Boxes(NamedTuple):
    strand: Int[np.ndarray, " box"]
    position: Int[np.ndarray, " box"]
    detector: Int[np.ndarray, " box"]
    ticks: Int[np.ndarray, " box"]


class Layout(NamedTuple):
    tape: Tape
    category: Int[np.ndarray, " strand"]
    """The first strands are the categories, and the rest their fixtures."""
    categories: int
    position: Int[np.ndarray, " analysed"]
    """Of each frame that was analysed. Short gaps between those have places on the tape too."""
    frame: Int[np.ndarray, " frame"]
    """The other way, with -1 in a gap."""
    seen: Bool[np.ndarray, "detector frame"]
    boxes: Boxes

    @property
    def length(self) -> int:
        return len(self.frame)


def lay_out(read: Recordings, names: Learned, priors: Priors) -> Layout:
    recording = read.frames["recording"].cat.codes.to_numpy()
    position, fresh = _positions(recording, read.frames["frame"].to_numpy(), priors)
    table, count, length = read.found.boxes, len(names.categories), len(fresh)
    category, of_box = codes(table["category"], names.categories), recording[read.frame]
    time = keys.ranks(recording) / np.bincount(recording)[recording]
    fixture = fixtures.find(of_box * np.int64(count) + category, time[read.frame], read.corners)
    of_strand = np.append(np.arange(count), np.zeros(fixture.max(initial=-1) + 1, int))
    strand = np.where(fixture < 0, category, count + fixture)
    of_strand[strand] = category
    if len(names.detectors) * len(of_strand) * length > MOST_PAIRS:
        raise ValueError(
            f"{length:,} frames of {len(of_strand):,} categories are over the limit of "
            f"{MOST_PAIRS // len(names.detectors):,} pairs: split the recordings"
        )

    ticks, detector = (
        scores.ticks(table["score"].to_numpy()),
        codes(table["detector"], names.detectors),
    )
    boxes = Boxes(strand, position[read.frame], detector, ticks)
    frame, seen = np.full(length, -1, np.int32), np.zeros((len(read.seen), length), bool)
    frame[position], seen[:, position] = np.arange(len(position)), read.seen
    # A detector may not know a category that only the others report.
    knows = np.zeros((len(seen), count), bool)
    knows[detector, category] = True
    knows |= ~knows.any(axis=0)
    symbol = np.full((len(seen), len(of_strand), length), UNSEEN, np.int8)
    np.copyto(symbol, SILENT, where=knows[:, of_strand, None] & seen[:, None])
    scored = np.array(names.scored, bool)
    own = chain.symbols(np.where(scored[detector], ticks / scores.TICKS, np.nan), priors)
    np.maximum.at(
        symbol.ravel(), np.ravel_multi_index((detector, strand, boxes.position), symbol.shape), own
    )
    levels = pd.Series(own - chain.SCORED)[own >= chain.SCORED].groupby(
        detector[own >= chain.SCORED]
    )
    lowest = levels.min().reindex(range(len(scored)), fill_value=0).to_numpy(np.int32)
    tape = Tape(symbol, fresh, Detectors(scored, lowest))
    return Layout(tape, of_strand, count, position, frame, seen, boxes)


def _positions(
    recording: np.ndarray, number: np.ndarray, priors: Priors
) -> tuple[Int[np.ndarray, " analysed"], Bool[np.ndarray, " frame"]]:
    """A step is the usual distance between a recording's frames. After a long gap, as in a new
    recording, nothing carries over."""
    starts = keys.firsts(recording)
    apart = pd.Series(np.diff(number, prepend=number[0]), dtype=float).mask(starts)
    steps = (apart / apart.groupby(recording).transform("median")).round().to_numpy()
    afresh = starts | (steps > priors.longest_gap)
    position = (
        np.cumsum(np.where(afresh, 1, np.maximum(steps, 1)).astype(np.int32), dtype=np.int32) - 1
    )
    fresh = np.zeros(position[-1] + 1, bool)
    fresh[position] = afresh
    return position, fresh
