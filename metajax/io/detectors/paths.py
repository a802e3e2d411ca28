"""Names of images and recordings, which tools write with or without folder and extension."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from metajax.io import cells

IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".heic", ".dng")
_MEDIA = (*IMAGES, ".mp4", ".avi", ".mov", ".mkv", ".wav", ".flac", ".mp3", ".ogg", ".m4a")
_SEVERAL = -1


def places_among(
    names: "pd.Series[str]", listed: "pd.Series[str] | pd.Index[str]", *, loosely: bool = True
) -> np.ndarray:
    """Each name's place among the distinct names `listed`, or -1.

    A name that is not listed as it is matches `loosely` the one path that it ends, or that ends it.
    """
    if isinstance(coded := names.array, pd.Categorical):
        return places_among(pd.Series(coded.categories), listed, loosely=loosely)[coded.codes]
    places = np.array(pc.index_in(cells.arrow(names), cells.arrow(listed)).fill_null(-1))
    if loosely and (places < 0).any():
        whole: dict[str, int] = {}
        ends: dict[str, int] = {}
        for place, name in enumerate(listed.tolist()):
            for depth, end in enumerate(_ends(name)):
                ends[end] = _SEVERAL if end in ends else place
                if not depth:
                    whole[end] = _SEVERAL if end in whole else place
        codes, others = pd.factorize(names[places < 0])
        found = [
            ends.get(full, next((whole[x] for x in shorter if x in whole), -1))
            for full, *shorter in map(_ends, others.tolist())
        ]
        places[places < 0] = np.array(found)[codes]
    return places


def are_distinct(names: list[str]) -> bool:
    """No name is another, or the end of another."""
    ends = [list(_ends(name)) for name in names]
    whole = {each[0] for each in ends}
    return len(whole) == len(names) and whole.isdisjoint(x for each in ends for x in each[1:])


def _ends(name: str) -> Iterator[str]:
    """a/b/007.jpg gives a/b/7, b/7 and 7: some tools write a numeric stem as a number."""
    *folders, stem = name.replace("\\", "/").removeprefix("./").split("/")
    if stem.lower().endswith(_MEDIA):
        stem = stem.rpartition(".")[0]
    stem = stem.lstrip("0") or "0" if stem.isdigit() else stem
    return ("/".join([*folders[depth:], stem]) for depth in range(len(folders) + 1))
