"""Defaults that the library shares with the command line, whose `--help` must not import JAX."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

FEWEST_SCENES_IN_A_WINDOW = 200
"""Fewer leave an accuracy a standard error above 3.5 points, too much to draw or to call a peak."""
PNG: dict[str, Any] = {
    "format": "png",
    "dpi": 300,
    "pil_kwargs": {"compress_level": 1, "compress_type": zlib.Z_RLE},
}
"""How commands save figures. Runs of one colour are most of a figure, and the quickest to pack."""


class RatingDesign(NamedTuple):
    """A simulated meta-d' experiment: Rouault et al. (2019), Supplementary Fig. 5d."""

    n_subjects: int = 46
    trials: int = 90
    d_prime: float = 1.55
    d_prime_sd: float = 0.5
    m_ratio: float = 0.8
    log_m_ratio_sd: float = 0.0
    criterion: float = 0.0
    criteria: Sequence[float] = (0.5, 1.0, 1.5)
    rating_noise: float = 0.0


DESIGN = RatingDesign()


class ConfidenceDesign(NamedTuple):
    """An experiment simulated from a process model of confidence, where no pilot gives one."""

    n_subjects: int = 20
    trials: int = 600
    d_prime: Sequence[float] = (0.7, 1.4, 2.4)
    criterion: float = 0.3
    n_ratings: int = 4


CONFIDENCE_DESIGN = ConfidenceDesign()


class PowerGrid(NamedTuple):
    """What `metad power` assumes beyond a `RatingDesign`."""

    n_subjects: Sequence[int] = (20, 40, 80)
    trials: Sequence[int] = (100, 200)
    experiments: int = 100
    log_m_ratio_sd: float = 0.3
    correlation: float = 0.5


POWER = PowerGrid()
