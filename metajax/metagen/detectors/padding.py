"""Arrays of a few fixed sizes, so that a similar file needs no compilation."""

import itertools
import math
from collections.abc import Sequence

import jax
import numpy as np
from jax.typing import ArrayLike

AnyArray = jax.Array | np.ndarray
"""For a field that is filled on the host and read in a kernel, or the other way round."""


def bucket(length: int, fewest: int) -> int:
    """Coarse while padding costs little, and within an eighth beyond."""
    if length <= 8 * fewest:
        return max(1 << (length - 1).bit_length(), fewest)
    step = 1 << (length.bit_length() - 4)
    return -(-length // step) * step


def grown[T: AnyArray](values: AnyArray, filler: T) -> T:
    """`filler`, which must be on the host, with `values` in its first places."""
    filler[tuple(map(slice, values.shape))] = values
    return filler


def cut(values: AnyArray, like: AnyArray) -> AnyArray:
    return values[tuple(map(slice, like.shape))]


def flat(arrays: Sequence[ArrayLike]) -> np.ndarray:
    """One vector, in the precision of the kernels."""
    return np.concatenate([np.ravel(x) for x in arrays], dtype=jax.dtypes.canonicalize_dtype(float))


def unflat[T: (np.ndarray, jax.Array)](vector: T, shapes: Sequence[tuple[int, ...]]) -> list[T]:
    ends = itertools.pairwise([0, *itertools.accumulate(map(math.prod, shapes))])
    return [vector[slice(*span)].reshape(x) for span, x in zip(ends, shapes, strict=True)]
