"""Rows of small integers as one number each: sorting those is many times faster than sorting by
columns. Millions of rows are mostly page faults, so the work is narrow and in place."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def packed(digits: Sequence[Any], lengths: Sequence[int]) -> np.ndarray:
    """Mixed-radix numbers, whose digits are each below their length."""
    keys: np.ndarray = np.array(
        digits[0], np.int32 if math.prod(map(int, lengths)) < 2**31 else np.int64
    )
    for digit, length in zip(digits[1:], lengths[1:], strict=True):
        keys *= length
        keys += digit
    return keys


def ordered(digits: Sequence[Any], lengths: Sequence[int]) -> np.ndarray:
    keys = packed(digits, lengths)
    keys.sort()
    return keys


def split(keys: np.ndarray, *lengths: int) -> list[np.ndarray]:
    """The digits again, given the lengths of all but the first."""
    digits = []
    for length in reversed(lengths):
        higher = keys // length
        digit = higher * length
        digits.append(np.subtract(keys, digit, out=digit).astype(np.int32, copy=False))
        keys = higher
    return [keys.astype(np.int32, copy=False), *reversed(digits)]


def firsts(keys: np.ndarray) -> np.ndarray:
    """Whether each of these ordered keys starts a run of equal ones."""
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    return first


def runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the runs start, and their lengths."""
    starts = np.flatnonzero(firsts(keys))
    return starts, np.diff(starts, append=len(keys))


def ranks(keys: np.ndarray) -> np.ndarray:
    """How many equal keys come before each."""
    places = np.arange(len(keys), dtype=np.int32)
    starts = places * firsts(keys)
    places -= np.maximum.accumulate(starts, out=starts)
    return places
