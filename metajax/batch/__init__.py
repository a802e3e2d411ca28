"""A pure function over many ids: in chunks, on every device, reduced as it goes."""

from metajax.batch.chunks import chunk_size, padded_length
from metajax.batch.driver import total
from metajax.batch.mapping import each
from metajax.batch.reduction import Best

__all__ = ["Best", "chunk_size", "each", "padded_length", "total"]
