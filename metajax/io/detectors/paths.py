"""Names of images and recordings, which tools write with or without folder and extension."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from metajax.io.labels import Labels

IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".heic", ".dng")
_MEDIA = (*IMAGES, ".mp4", ".avi", ".mov", ".mkv", ".wav", ".flac", ".mp3", ".ogg", ".m4a")
_SEVERAL = -1


def files_in(folder: Path) -> list[Path]:
    """At any depth, without the hidden files that systems and editors leave."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(x.startswith((".", "~$", "__MACOSX")) for x in path.relative_to(folder).parts)
        and path.is_file()
    )


def places_among(names: Labels, listed: Any, *, loosely: bool = True) -> np.ndarray:
    """Each row's place in the distinct Arrow strings `listed`, or -1.

    A name that is not listed as it is matches the one path that it ends, or that ends it.
    """
    places = Labels(np.arange(len(names.texts)), names.texts).places_in(listed)
    if loosely and (places < 0).any():
        whole: dict[str, int] = {}
        ends: dict[str, int] = {}
        for place, name in enumerate(listed.to_pylist()):
            for depth, end in enumerate(_ends(name)):
                ends[end] = _SEVERAL if end in ends else place
                if not depth:
                    whole[end] = _SEVERAL if end in whole else place
        for code in np.flatnonzero(places < 0):
            full, *shorter = _ends(names.texts[code].as_py())
            places[code] = ends.get(full, next((whole[x] for x in shorter if x in whole), -1))
    return places[names.codes]


def _ends(name: str) -> Iterator[str]:
    """a/b/007.jpg gives a/b/7, b/7 and 7: Ultralytics writes a numeric stem as a number."""
    *folders, stem = name.replace("\\", "/").removeprefix("./").split("/")
    if stem.lower().endswith(_MEDIA):
        stem = stem.rpartition(".")[0]
    stem = stem.lstrip("0") or "0" if stem.isdigit() else stem
    return ("/".join([*folders[depth:], stem]) for depth in range(len(folders) + 1))


def are_distinct(names: list[str]) -> bool:
    """No name is another, or the end of another."""
    ends = [list(_ends(name)) for name in names]
    whole = {each[0] for each in ends}
    return len(whole) == len(names) and whole.isdisjoint(x for each in ends for x in each[1:])
