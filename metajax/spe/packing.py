"""An experiment's ragged tables, as padded arrays."""

from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from metajax import batch
from metajax.spe.experiment import RATINGS, Experiment
from metajax.spe.likelihood import UNKNOWN, Blocks

MOST_CELLS = 20_000_000
"""For one subject: blocks x 2 x the trials of their longest task."""
_TOLERATED_PADDING = 3
_SMALL = 100_000
_USUAL_SHAPE, _FEW_SUBJECTS = (32, 12, 2), 1000


class Group(NamedTuple):
    """Subjects of a similar size, stacked on a first axis."""

    subjects: np.ndarray
    """Their positions in the experiment."""
    blocks: Blocks
    rows: np.ndarray
    """`[subject, block]`: the block's position in the experiment, or -1 for padding."""

    def select(self, kept: Any) -> "Group":
        return jax.tree.map(lambda x: x[kept], self)

    def chunk(self, copies: int = 1) -> int:
        """How many subjects a device takes at a time, with this many evaluations of each."""
        cells = self.blocks.counted[0].size + 64 * self.blocks.levels.shape[1]
        return min(batch.chunk_size(cells, copies * cells), _most_in_a_chunk(len(self.subjects)))


def pack(experiment: Experiment) -> list[Group]:
    """One group, unless a few long experiments would pad all the others."""
    subjects, blocks, trials, _ = experiment
    owner = blocks["subject"].to_numpy()[trials["block"]]
    rank = trials.groupby(2 * trials["block"] + trials["task"], sort=False).cumcount().to_numpy()
    level, levels = _levels(trials, owner)
    sizes = np.zeros((len(subjects), 3), np.int64)
    sizes[:, 0] = np.bincount(blocks["subject"])
    np.maximum.at(sizes[:, 1], owner, rank + 1)
    sizes[:, 2] = np.bincount(levels["subject"], minlength=len(subjects))
    if (cells := 2 * sizes[:, 0] * sizes[:, 1]).max() > MOST_CELLS:
        raise ValueError(
            f"subject {subjects['subject'][cells.argmax()]!r} is too large: blocks x 2 x the "
            f"longest task is {cells.max():,}, over the limit of {MOST_CELLS:,}"
        )
    place = blocks.groupby("subject").cumcount().to_numpy()

    def group_of(members: np.ndarray) -> Group:
        block_count, trial_count, level_count = _padded_shape(sizes[members])
        row = np.full(len(subjects), -1, np.int32)
        row[members] = np.arange(len(members))

        def spread(values: Any, fill: Any, shape: Any, subject: Any, *index: Any) -> Any:
            """Other groups' values go to a spare last row."""
            array = np.full((len(members) + 1, *shape), fill)
            array[
                row[subject], *(np.minimum(i, n - 1) for i, n in zip(index, shape, strict=True))
            ] = values
            return array[:-1]

        cell = (
            (trial_count, 2, block_count),
            owner,
            rank,
            trials["task"] - 1,
            place[trials["block"]],
        )
        per_block = (block_count,), blocks["subject"], place
        stacked: Any = {
            "k_ch": subjects["k_ch"].fillna(0).to_numpy()[members],
            "mean_level": subjects["mean_level"].to_numpy()[members],
            "levels": spread(
                levels["value"], 0.0, (level_count,), levels["subject"], levels["level"]
            ),
            "level": spread(level, np.int32(0), *cell),
            "counted": spread(True, False, *cell),
            "feedback": spread(trials["feedback"], False, *cell),
            "outcome": spread(trials["correct"].fillna(UNKNOWN), np.int8(UNKNOWN), *cell),
            "confidence": spread(trials["confidence"], np.nan, *cell),
            "choice": spread(blocks["chosen_task"].fillna(0), np.int8(0), *per_block),
            "ratings": np.stack([spread(blocks[x], np.nan, *per_block) for x in RATINGS], axis=1),
        }
        return Group(members, Blocks(**stacked), spread(np.arange(len(blocks)), -1, *per_block))

    return [group_of(members) for members in _similar(np.flatnonzero(subjects["usable"]), sizes)]


def _padded_shape(sizes: np.ndarray) -> tuple[int, ...]:
    """Blocks, trials and levels. Studies up to the paper's size share one, and so compile once."""
    largest = sizes.max(axis=0)
    if len(sizes) <= _FEW_SUBJECTS and (largest <= _USUAL_SHAPE).all():
        return _USUAL_SHAPE
    return tuple(map(batch.padded_length, largest))


def _levels(trials: pd.DataFrame, owner: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each trial's index among its subject's distinct dot differences, and those."""
    code, values = pd.factorize(trials["dot_difference"].fillna(0), sort=True)
    pair, pairs = pd.factorize(owner * len(values) + code, sort=True)
    levels = pd.DataFrame({"subject": pairs // len(values), "value": values[pairs % len(values)]})
    levels["level"] = levels.groupby("subject").cumcount()
    return levels["level"].to_numpy(np.int32)[pair], levels


def _similar(members: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    def cost(sizes: np.ndarray) -> Any:
        return sizes[..., 0] * (sizes[..., 1] + 10) + 32 * sizes[..., 2]

    own = sizes[members]
    if len(members) * cost(own.max(axis=0)) <= max(_TOLERATED_PADDING * cost(own).sum(), _SMALL):
        return [members]
    scale = np.log(own + 1.0)
    widest = scale[:, np.ptp(scale, axis=0).argmax()]
    lower = widest < (widest.min() + widest.max()) / 2
    return _similar(members[lower], sizes) + _similar(members[~lower], sizes)


def _most_in_a_chunk(subjects: int) -> int:
    """Powers of 16, so that few sizes compile and a lone subject is not padded to a crowd."""
    return int(16 ** np.floor(np.log2(4 * subjects) / 4))
