"""How many ids a device takes at a time."""

import jax

# Values in the innermost loop and values in all, for one chunk. On a CPU the first keeps that loop
# in cache; an accelerator wants as much as its memory holds.
_CPU_BUDGET = (2**13, 2**21)
_ACCELERATOR_BUDGET = (2**24, 2**27)
_LARGEST_CPU_CHUNK = 256
_VECTOR_LANES = 16


def chunk_size(working: int, stored: int) -> int:
    """For a function that loops over `working` values for each id and holds `stored` values."""
    on_cpu = jax.default_backend() == "cpu"
    most_working, most_stored = _CPU_BUDGET if on_cpu else _ACCELERATOR_BUDGET
    size = max(most_working // working, _VECTOR_LANES)
    size = min(size, most_stored // stored, _LARGEST_CPU_CHUNK if on_cpu else size)
    return 1 << (max(size, 1).bit_length() - 1)


def padded_length(length: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12, ..., so that data of a similar size compile once."""
    power = 1 << (max(int(length), 1) - 1).bit_length()
    return power * 3 // 4 if power >= 4 and 4 * length <= 3 * power else power
