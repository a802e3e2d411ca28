"""What the processes of a `jax.distributed` run say to each other. With one, these do nothing."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from metajax.batch import archive

_SMALLEST_MESSAGE = 2**10


def exchange(tree: Any, like: Any) -> list[Any]:
    """Every process's pytree of arrays, or None, in order. Each has the structure of `like`."""
    if jax.process_count() == 1:
        return [tree]
    messages = _gather(b"" if tree is None else archive.to_bytes(tree))
    return [archive.from_bytes(message, like) if message else None for message in messages]


def on_leader(action: Callable[[], Any]) -> Any:
    """Only the first process acts, and gets the result. If that fails, all of them raise."""
    if jax.process_count() == 1:
        return action()
    result, message = None, ""
    if jax.process_index() == 0:
        try:
            result = action()
        except (ValueError, OSError) as error:
            message = str(error)
    if failure := _gather(message.encode())[0]:
        raise ValueError(failure.decode())
    return result


def _gather(message: bytes) -> list[bytes]:
    """As bytes, since 64-bit sums would be rounded on their way through the devices."""
    from jax.experimental.multihost_utils import process_allgather

    try:
        lengths = process_allgather(np.int32(len(message))).tolist()
        padded = message.ljust(max(1 << max(lengths).bit_length(), _SMALLEST_MESSAGE))
        gathered = process_allgather(np.frombuffer(padded, np.uint8))
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        raise ConnectionError("another process has stopped: start all of them again") from error
    return [row[:length].tobytes() for row, length in zip(gathered, lengths, strict=True)]
