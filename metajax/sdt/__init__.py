"""Signal detection: an observer sees X ~ Normal(signal, 1), and is right if X > 0."""

from metajax.sdt.observer import (
    Percept,
    expected_confidence,
    k_ch_from_accuracy,
    perceive,
    percept_at,
)
from metajax.sdt.probit import log_tail

__all__ = [
    "Percept",
    "expected_confidence",
    "k_ch_from_accuracy",
    "log_tail",
    "perceive",
    "percept_at",
]
