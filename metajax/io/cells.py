"""What the text in a table's cells means."""

import functools
import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
NOT_AVAILABLE = ("na", "nan", "n/a", "#n/a", "<na>", "null")
MISSING = ("", *NOT_AVAILABLE, "none", ".", "-", "--", "[]")
ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
MEND_THE_FORMULA = "That is a spreadsheet's error: mend the formula, or empty the cell"
TRUTH = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}

# No-break spaces, and the full-width forms that East Asian keyboards type.
_LOOKALIKES = {0xA0: " ", 0x202F: " ", **{code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}}
_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_IS_NUMBER = re.compile(_NUMBER, re.ASCII).fullmatch


def simplify(name: object) -> str:
    """A column's name without its case, padding and punctuation."""
    return _simplify(str(name))


@functools.lru_cache(4096)
def _simplify(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", name).casefold()))


def arrow(texts: "pd.Series[str] | pd.Index[str]") -> pa.Array:
    return pa.chunked_array(pa.array(texts.array, TEXT)).combine_chunks()


def natural_order(labels: Iterable[str]) -> list[str]:
    texts = pa.array(list(labels), TEXT)
    return texts.take(natural_sort(texts)).to_pylist()


def natural_sort(texts: pa.Array) -> np.ndarray:
    """The order of Arrow strings: numbers by value, then other text with "s2" before "s10"."""
    values = plain_numbers(texts)
    if np.isnan(values).any():
        values = _matching_numbers(texts)
    elif np.all(np.diff(values[order := np.argsort(values, kind="stable")])):
        return order
    keys = pa.table(
        {"value": np.nan_to_num(values, nan=np.inf), "counted": _counted(texts), "text": texts}
    )
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()


def _counted(texts: pa.Array) -> pa.Array:
    """Each run of digits without its leading zeros and after its length, so that bytes sort it.

    A regular expression would take seconds for a million names.
    """
    ended = pc.binary_join_element_wise(texts.cast(TEXT), *pa.array(["", "\0"], TEXT))
    offsets = np.frombuffer(ended.buffers()[1], np.int64)[: len(texts) + 1]
    data = np.frombuffer(ended.buffers()[2], np.uint8)[: offsets[-1]]
    digit = (data >= ord("0")) & (data <= ord("9"))
    starts, ends = np.flatnonzero(np.diff(digit, prepend=False)).reshape(-1, 2).T
    kept, first = np.ones(len(data), bool), starts.copy()
    zeros = np.flatnonzero(data[first] == ord("0"))
    while len(zeros):
        kept[first[zeros]] = False
        first[zeros] += 1
        zeros = zeros[data[first[zeros]] == ord("0")]
    lengths = np.minimum(ends - first + 1, 31)  # below every printed character
    data = np.insert(data, starts, lengths)[np.insert(kept, starts, True)]
    offsets = offsets + np.r_[0, np.cumsum(1 + starts - first)][np.searchsorted(starts, offsets)]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(texts), buffers)


def plain_numbers(texts: pa.Array) -> np.ndarray:
    """The quick way with Arrow strings: all NaN, unless all are numbers as programs write them."""
    try:
        pc.cast(texts[:1], pa.float64())  # a cast that fails is slow
        numbers = pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return np.full(len(texts), np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def to_numbers(texts: pa.Array) -> np.ndarray:
    """Numbers as people type them: with a decimal comma, a typeset minus or a percent sign."""
    texts = pa.array(texts, TEXT)
    if not np.isnan(numbers := plain_numbers(texts)).any():
        return numbers
    plain = pc.replace_substring(texts, "\N{MINUS SIGN}", "-")
    plain = pc.replace_substring(plain, ",", ".")
    digits = pc.utf8_trim_whitespace(pc.utf8_rtrim(plain, "%"))
    return _matching_numbers(digits) / np.where(np.asarray(pc.ends_with(plain, "%")), 100, 1)


def to_number(text: str) -> float:
    """`to_numbers` for one text, without Arrow's cost for each call."""
    plain = text.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    digits = plain.rstrip("%").strip()
    return float(digits) / (100 if plain.endswith("%") else 1) if _IS_NUMBER(digits) else np.nan


def _matching_numbers(texts: pa.Array) -> np.ndarray:
    numbers = pc.if_else(pc.match_substring_regex(texts, f"^{_NUMBER}$"), texts, None)
    return np.asarray(pc.cast(numbers, pa.float64()))


def has_doubtful_comma(texts: pa.Array) -> np.ndarray:
    """Values such as 1,250, unless another value of the column shows what its commas mean."""
    doubtful = np.asarray(pc.match_substring_regex(texts, r"^[+-]?[1-9]\d{0,2},\d{3}$"))
    decimal = np.asarray(pc.match_substring_regex(texts, r"^[+-]?\d*,\d+$")) & ~doubtful
    return doubtful & ~decimal.any()


def escape(texts: pa.Array) -> pa.Array:
    """Keep a spreadsheet from taking Arrow strings for formulas."""
    escaped = pc.replace_substring_regex(texts, f"^('*{_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(texts, f"^{_NUMBER}$"), texts, escaped)


def unescape(texts: pa.Array) -> pa.Array:
    return replace(texts, "'", f"^'('*{_FORMULA})", r"\1")


def replace(texts: pa.Array, clue: str, pattern: str, replacement: str) -> pa.Array:
    """A regular expression is slow, so it runs only if some text holds the `clue`."""
    found = pc.any(pc.match_substring(texts, clue)).as_py()
    return pc.replace_substring_regex(texts, pattern, replacement) if found else texts


def composed(texts: pa.Array) -> pa.Array:
    """One spelling of what looks the same: macOS writes é as two characters."""
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return texts
    plain = (unicodedata.normalize("NFC", x).translate(_LOOKALIKES) for x in texts.to_pylist())
    return pa.array(plain, TEXT)
