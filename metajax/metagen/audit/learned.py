"""What a fit has learned: sums over its scenes, whose size does not grow with their number."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from metajax import staging
from metajax.metagen.audit.packing import Shape
from metajax.metagen.real.prevalence import SIZES
from metajax.metagen.real.sightings import BINS

FORMAT = 1
_KIND = "metajax metagen learned"
_MOST_BYTES = 2**31
_MOST_COUNT = 1e30

# The axes of each array. Names and shapes are the file's format.
_SHARED = {
    "present": ("category",),
    "detected": ("category",),
    "seen_in_known": ("category",),
    "repeat_chances": ("category",),
    "shared_error": (2,),
    "prevalence_variance": ("category",),
    "detection_variance": (2, "source", "category", "bin"),
}
_OF_SETS = {
    "absent": ("category",),
    "sizes": (SIZES,),
    "source_hits": (3, "source", "category"),
    "source_frames": ("source",),
    "repeats": (2, 3, "category"),
    **dict.fromkeys(("frames", "frame_pairs"), (2, "source", "category")),
    **dict.fromkeys(
        ("hits", "hit_pairs", "chances", "scores", "lone_scores"), (2, "source", "category", "bin")
    ),
}
_OF_CLASSES = {
    "labels": ("source", "category", "category", "bin"),
    **dict.fromkeys(("pairs", "agreeing"), ("source", "category")),
    "confusion_variance": ("source", "category", "category"),
    "lone_scores": ("source", "category", "bin"),
}


@dataclasses.dataclass(frozen=True, repr=False)
class Learned:
    """Pass it, or its file, to `metagen.fit` as `learned`."""

    one_per_scene: bool
    categories: list[str]
    detectors: list[str]
    scored: list[bool | None]
    """Whether each detector gives scores; None until it has detected something."""
    scenes: int
    known_scenes: int
    arrays: Mapping[str, np.ndarray]

    def __repr__(self) -> str:
        return (
            f"Learned({self.scenes:,} scenes, {len(self.categories):,} categories, "
            f"{len(self.detectors):,} detectors)"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON. The file appears whole or not at all."""
        fields = vars(self) | {"arrays": {name: x.tolist() for name, x in self.arrays.items()}}
        text = json.dumps({"kind": _KIND, "format": FORMAT, **fields}, allow_nan=False)
        with staging.aside(Path(path).parent) as whole:
            whole.write_text(text + "\n")
            whole.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Learned":
        if Path(path).stat().st_size > _MOST_BYTES:
            raise ValueError(f"{path} is over the limit of {_MOST_BYTES / 2**30:g} GiB")
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored.pop("kind") != _KIND:
                raise KeyError
            if (version := stored.pop("format")) == FORMAT:
                arrays = {name: np.array(x, float) for name, x in stored.pop("arrays").items()}
                return cls(**stored, arrays=arrays)._checked()
        except ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError:
            raise ValueError(
                f"{path} is not a whole learned.json, as `metajax metagen fit` writes it"
            ) from None
        raise ValueError(f"{path} has format {version!r}, not {FORMAT}: upgrade metajax")

    def widened(self, categories: Sequence[str], scored: Mapping[str, bool | None]) -> "Learned":
        """With room for these categories and detectors, after those that it has."""
        scored = dict(zip(self.detectors, self.scored, strict=True)) | dict(scored)
        wider = dataclasses.replace(
            self,
            categories=list(dict.fromkeys([*self.categories, *categories])),
            detectors=list(scored),
            scored=list(scored.values()),
        )
        return dataclasses.replace(wider, arrays=self.resized(wider.shape()))

    def shape(self) -> Shape:
        bins = 1 if self.one_per_scene and not any(self.scored) else BINS
        return Shape(len(self.detectors), len(self.categories), bins, self.one_per_scene)

    def resized(self, shape: Shape) -> dict[str, np.ndarray]:
        """The arrays, with zeros for more sources and categories, or for lower bins."""
        resized = {}
        for name, lengths in array_shapes(shape).items():
            resized[name] = np.zeros(lengths)
            if name in self.arrays:
                places = [
                    slice(-length, None) if axis == "bin" else slice(length)
                    for axis, length in zip(
                        _axes(shape)[name], self.arrays[name].shape, strict=True
                    )
                ]
                resized[name][tuple(places)] = self.arrays[name]
        return resized

    def _checked(self) -> "Learned":
        texts = all(isinstance(x, str) for x in self.categories + self.detectors)
        distinct = all(len(set(x)) == len(x) for x in (self.categories, self.detectors))
        flags = isinstance(self.one_per_scene, bool) and set(self.scored) <= {True, False, None}
        counts = 0 <= self.known_scenes <= self.scenes and 0 < self.scenes < _MOST_COUNT
        shapes = {name: x.shape for name, x in self.arrays.items()} == array_shapes(self.shape())
        finite = all(
            (np.abs(x) < _MOST_COUNT).all() and (name == "repeats" or (x >= 0).all())
            for name, x in self.arrays.items()
        )
        each = len(self.scored) == len(self.detectors)
        if not (texts and distinct and flags and counts and shapes and finite and each):
            raise ValueError
        return self


def nothing_yet(one_per_scene: bool) -> Learned:
    return Learned(one_per_scene, [], [], [], 0, 0, {})


def array_shapes(shape: Shape) -> dict[str, tuple[int, ...]]:
    lengths: dict[Any, int] = dict(zip(("source", "category", "bin"), shape, strict=False))
    return {name: tuple(lengths.get(x, x) for x in axes) for name, axes in _axes(shape).items()}


def cells(shape: Shape) -> int:
    return sum(map(math.prod, array_shapes(shape).values()))


def _axes(shape: Shape) -> dict[str, tuple[Any, ...]]:
    return {**_SHARED, **(_OF_CLASSES if shape.one_per_scene else _OF_SETS)}
