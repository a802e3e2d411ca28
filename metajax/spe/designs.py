"""The trials that simulated subjects see: the paper's design, or a user's own."""

from typing import Any

import numpy as np
import pandas as pd

from metajax.io.reader import Source
from metajax.spe.experiment import read_experiment

MOST_TRIALS = 50_000_000
_HARD, _EASY = 24, 60
# Each task's dot difference and feedback, in the paper's order.
PAIRINGS = (
    ((_HARD, 1), (_EASY, 1)),
    ((_HARD, 1), (_HARD, 0)),
    ((_EASY, 0), (_HARD, 1)),
    ((_EASY, 1), (_HARD, 0)),
    ((_EASY, 0), (_EASY, 1)),
    ((_HARD, 0), (_EASY, 0)),
)
DURATIONS = (4, 8, 12, 16, 20)


def lay_out(
    design: Source | None, subjects: int, blocks: int | None, **reading: Any
) -> pd.DataFrame:
    """Trials for each subject (a position), going round the design's subjects and their blocks."""
    experiment = read_experiment(
        _papers_design() if design is None else design, as_design=True, **reading
    )
    trials, owner = experiment.trials, experiment.blocks["subject"].to_numpy()
    if trials["dot_difference"].isna().any():
        raise ValueError("a design needs a dot_difference on every trial, or no such column")
    lengths = np.bincount(trials["block"], minlength=len(owner))
    own_blocks = np.bincount(owner)
    if subjects * (blocks or own_blocks.mean()) * max(lengths.mean(), 1) > MOST_TRIALS:
        raise ValueError(f"over {MOST_TRIALS:,} trials in all: simulate fewer subjects or blocks")
    template = np.arange(subjects) % len(own_blocks)
    subject, block = _expand(own_blocks[template] if blocks is None else np.full(subjects, blocks))
    source = _starts(own_blocks)[template][subject] + block % own_blocks[template][subject]
    row, trial = _expand(lengths[source])
    chosen = trials[["task", "dot_difference", "feedback"]].take(
        _starts(lengths)[source][row] + trial
    )
    numbers = pd.DataFrame({"subject": subject[row], "block": block[row] + 1, "trial": trial + 1})
    return numbers.join(chosen.reset_index(drop=True).astype({"feedback": np.int8}))


def _papers_design() -> pd.DataFrame:
    """Experiments 2 and 3. Any run of six blocks has every pairing, and durations take turns."""
    rows = [
        (1, block, trial % 2 + 1, *PAIRINGS[block % 6][trial % 2])
        for block in range(30)
        for trial in range(DURATIONS[block % 5])
    ]
    return pd.DataFrame(rows, columns=["subject", "block", "task", "dot_difference", "feedback"])


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def _expand(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths, each element's run and its place in it."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - _starts(lengths)[run]
