"""A column of text as codes, so that each distinct text is handled once however long the column."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from metajax.io import cells


class Labels(NamedTuple):
    codes: np.ndarray
    texts: Any
    """Distinct Arrow strings, in any order, some perhaps unused. An empty cell is ""."""

    @classmethod
    def of(cls, texts: Any) -> "Labels":
        encoded = pa.array(texts, cells.TEXT).dictionary_encode()
        return cls(encoded.indices.to_numpy(), encoded.dictionary)

    @classmethod
    def repeat(cls, text: str, count: int) -> "Labels":
        return cls(np.zeros(count, np.int8), pa.array([text], cells.TEXT))

    @classmethod
    def numbered(cls, numbers: np.ndarray) -> "Labels":
        codes, distinct = pd.factorize(numbers)
        return cls(codes, pa.array(distinct).cast(cells.TEXT))

    @classmethod
    def concat(cls, parts: Sequence["Labels"]) -> "Labels":
        if len(parts) == 1:
            return parts[0]
        merged = cls.of(pa.concat_arrays([part.texts for part in parts]))
        starts = np.cumsum([0, *(len(part.texts) for part in parts)])
        codes = [merged.codes[start:][x.codes] for start, x in zip(starts, parts, strict=False)]
        return cls(np.concatenate(codes), merged.texts)

    def take(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.texts)

    def at(self, row: Any) -> str:
        return self.texts[int(self.codes[row])].as_py()

    def renamed(self, texts: Any) -> "Labels":
        """With a new text for each of `texts`; equal ones merge."""
        return Labels.of(texts).take(self.codes)

    def blank(self) -> np.ndarray:
        return np.asarray(pc.equal(self.texts, ""))[self.codes]

    def places_in(self, texts: Any) -> np.ndarray:
        """Each row's place among distinct `texts`, or -1."""
        return pc.index_in(self.texts, texts).fill_null(-1).to_numpy()[self.codes]

    def used(self) -> "Labels":
        used = np.zeros(len(self.texts), bool)
        used[self.codes] = True
        if used.all():
            return self
        return Labels((np.cumsum(used, dtype=np.int32) - 1)[self.codes], self.texts.filter(used))

    def in_order(self) -> "Labels":
        """With `texts` in natural order."""
        order = cells.natural_sort(self.texts)
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        return Labels(ranks[self.codes], self.texts.take(order))

    def categorical(self, *, unused: bool = False) -> Any:
        """In natural order, with NaN for an empty cell."""
        ordered = (self if unused else self.used()).in_order()
        filled = np.asarray(pc.not_equal(ordered.texts, ""))
        codes = np.where(filled, np.cumsum(filled, dtype=np.int32) - 1, -1)[ordered.codes]
        categories = pd.Index(ordered.texts.filter(filled).to_pandas(), dtype=str)
        return pd.Categorical.from_codes(codes, categories, validate=False)


def pair(first: Labels, second: Labels) -> np.ndarray:
    """An integer for each row, distinct for each pair of labels."""
    key = first.codes.astype(np.int64)
    key *= len(second.texts)
    key += second.codes
    return key
