"""What the text in a table's cells means."""

import math
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none", ".", "-")
TRUTH = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}

_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch


def simplify(name: object) -> str:
    """A column's name without its case, padding and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def natural_order(labels: Iterable[str]) -> list[str]:
    """Numbers by value, then other text with "s2" before "s10"."""

    def key(label: str) -> tuple[object, ...]:
        if re.fullmatch(_NUMBER, label):
            return 0, float(label), label
        parts = re.split(r"(\d+)", label)
        return 1, [part.zfill(20) if i % 2 else part for i, part in enumerate(parts)], label

    return sorted(labels, key=key)


def to_numbers(texts: "pd.Series[str]") -> np.ndarray:
    return np.fromiter(map(to_number, texts.tolist()), float, len(texts))


def to_number(text: str) -> float:
    """A number as people type it: with a decimal comma, a typeset minus or a percent sign."""
    plain = text.replace("\N{MINUS SIGN}", "-").replace(",", ".")
    digits = plain.removesuffix("%").strip()
    return float(digits) / (100 if plain.endswith("%") else 1) if _IS_NUMBER(digits) else math.nan


def has_doubtful_comma(texts: "pd.Series[str]") -> np.ndarray:
    """Values such as 1,250, unless another value of the column shows what its commas mean."""
    doubtful = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}").to_numpy(bool)
    decimal = texts.str.fullmatch(r"[+-]?\d*,\d+").to_numpy(bool) & ~doubtful
    return doubtful & ~decimal.any()


def escape(text: object) -> object:
    """Keep a spreadsheet from taking text for a formula."""
    risky = (
        isinstance(text, str)
        and re.match(f"'*{_FORMULA}", text)
        and not re.fullmatch(_NUMBER, text)
    )
    return f"'{text}" if risky else text


def unescape(text: str) -> str:
    return re.sub(f"^'(?='*{_FORMULA})", "", text)
