"""Checks on users' options, shared by every model."""

import numbers
from collections.abc import Collection, Mapping
from typing import Any


def differing_settings(ours: Mapping[str, object], theirs: Mapping[str, object]) -> list[str]:
    """The names on which two runs differ. `float64` is recorded only where it was turned on."""
    ours, theirs = ({"float64": False, **each} for each in (ours, theirs))
    return [name for name in {**ours, **theirs} if ours.get(name) != theirs.get(name)]


def check_count(name: str, value: Any, *, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number in range."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not whole or value < least or (most is not None and value > most):
        expected = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise ValueError(f"{name} must be a whole number {expected}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, low: float, high: float) -> float:
    """`value` as a float, if it is a number in range."""
    if not (isinstance(value, numbers.Real) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"unknown {name} {value!r}: expected one of {', '.join(choices)}")


def check_level(interval: Any) -> float:
    """The probability that an interval holds."""
    if not (isinstance(interval, numbers.Real) and 0 < float(interval) <= 0.99):
        raise ValueError(f"interval must be a probability above 0 and up to 0.99, not {interval!r}")
    return float(interval)


def check_seed(seed: Any) -> int:
    """Without 64-bit mode JAX keeps 32 bits of a seed, so larger ones would repeat smaller ones."""
    return check_count("seed", seed, least=0, most=2**32 - 1)
