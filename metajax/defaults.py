"""Defaults that the library shares with the command line, whose `--help` must not import JAX."""

from collections.abc import Sequence
from typing import NamedTuple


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
