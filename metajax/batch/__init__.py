"""A pure function over many ids: in chunks, on every device, reduced as it goes."""

from metajax.batch.chunks import chunk_size
from metajax.batch.driver import total
from metajax.batch.reduction import Best

__all__ = ["Best", "chunk_size", "total"]
