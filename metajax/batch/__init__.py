"""A pure function over many ids: in chunks, on every device and process, with checkpoints."""

from metajax.batch.checkpoint import Checkpoint
from metajax.batch.chunks import chunk_size, padded_length
from metajax.batch.driver import total
from metajax.batch.legs import drive
from metajax.batch.mapping import each
from metajax.batch.memory import check_memory
from metajax.batch.reduction import Best, Rows

__all__ = [
    "Best",
    "Checkpoint",
    "Rows",
    "check_memory",
    "chunk_size",
    "drive",
    "each",
    "padded_length",
    "total",
]
