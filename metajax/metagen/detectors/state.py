"""What a fit has learned, and `learned.json`."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import jax
import numpy as np

from metajax.metagen.detectors import crowd_fit, format_1, scene_fit
from metajax.metagen.detectors.padding import grown
from metajax.metagen.detectors.priors import Priors

type Memory = scene_fit.Memory | crowd_fit.Memory

FORMAT = 2
MOST_LEARNED = 150_000_000
_KIND = "metajax metagen learned"
_MOST_BYTES = 2**31
_MOST_COUNT = 1e30
_DAMAGE = ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError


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
    priors: Priors
    fingerprints: list[int]
    """Of some scenes of each recent batch, to tell when they are given again."""
    memory: Memory

    def __repr__(self) -> str:
        return (
            f"Learned({self.scenes:,} scenes, {len(self.categories):,} categories, "
            f"{len(self.detectors):,} detectors)"
        )

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """The memory by the names that it has in the file."""
        return _by_name(self.memory)

    def save(self, path: str | os.PathLike[str]) -> None:
        """As JSON. The file appears whole or not at all."""
        fields = {name: x for name, x in vars(self).items() if name != "memory"}
        fields["priors"] = self.priors.recorded()
        fields["arrays"] = {name: x.tolist() for name, x in self.arrays.items()}
        text = json.dumps({"kind": _KIND, "format": FORMAT, **fields}, allow_nan=False)
        with tempfile.TemporaryDirectory(prefix=".metajax-", dir=Path(path).parent) as aside:
            Path(aside, "learned").write_text(text + "\n")
            Path(aside, "learned").replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A file of this format or of any earlier one."""
        if Path(path).stat().st_size > _MOST_BYTES:
            raise ValueError(f"{path} is over the limit of {_MOST_BYTES / 2**30:g} GiB")
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored.pop("kind") != _KIND:
                raise KeyError
            if (version := stored.pop("format")) in (1, FORMAT):
                arrays = {name: np.array(x, float) for name, x in stored.pop("arrays").items()}
                if not all((np.abs(x) < _MOST_COUNT).all() for x in arrays.values()):
                    raise ValueError
                stored |= {"priors": {}, "fingerprints": []} if version == 1 else {}
                stored["priors"] = Priors(**stored["priors"])
                size = len(stored["detectors"]), len(stored["categories"])
                blank = cls(**stored, memory=no_memory(stored["one_per_scene"], *size))._checked()
                if version == 1:
                    scored = np.array(blank.scored, bool)
                    counts = blank.scenes, blank.known_scenes
                    memory = format_1.migrate(arrays, blank.memory, scored, *counts)
                    arrays = _by_name(memory)
                return blank._holding(arrays)
        except _DAMAGE:
            raise ValueError(
                f"{path} is not a whole learned.json, as `metajax metagen fit` writes it"
            ) from None
        raise ValueError(f"{path} has format {version!r}, not {FORMAT}: upgrade metajax")

    def widened(self, categories: Sequence[str], scored: Mapping[str, bool | None]) -> Self:
        """With room for these categories and detectors, after those that it has."""
        scored = dict(zip(self.detectors, self.scored, strict=True)) | dict(scored)
        categories = list(dict.fromkeys([*self.categories, *categories]))
        blank = no_memory(self.one_per_scene, len(scored), len(categories))
        return dataclasses.replace(
            self,
            categories=categories,
            detectors=list(scored),
            scored=list(scored.values()),
            memory=jax.tree.map(grown, self.memory, blank),
        )

    def _checked(self) -> Self:
        texts = all(isinstance(x, str) for x in self.categories + self.detectors)
        distinct = all(len(set(x)) == len(x) for x in (self.categories, self.detectors))
        flags = isinstance(self.one_per_scene, bool) and set(self.scored) <= {True, False, None}
        counts = 0 <= self.known_scenes <= self.scenes and 0 < self.scenes < _MOST_COUNT
        prints = all(isinstance(x, int) for x in self.fingerprints)
        each = len(self.scored) == len(self.detectors)
        if not (texts and distinct and flags and counts and prints and each):
            raise ValueError
        return self

    def _holding(self, arrays: dict[str, np.ndarray]) -> Self:
        if {name: x.shape for name, x in arrays.items()} != {
            name: x.shape for name, x in self.arrays.items()
        }:
            raise ValueError
        leaves = [arrays[name] for name in self.arrays]
        memory = jax.tree.unflatten(jax.tree.structure(self.memory), leaves)
        return dataclasses.replace(self, memory=memory)


def nothing_yet(one_per_scene: bool) -> Learned:
    return Learned(one_per_scene, [], [], [], 0, 0, Priors(), [], no_memory(one_per_scene, 0, 0))


def no_memory(one_per_scene: bool, detectors: int, categories: int) -> Memory:
    each = 4 * categories + 24 if one_per_scene else 450
    if detectors * categories * each > MOST_LEARNED:
        raise ValueError(
            f"{detectors:,} detectors of {categories:,} categories need over {MOST_LEARNED:,} "
            "numbers: check which columns were read as these, or choose some with --where"
        )
    return (crowd_fit if one_per_scene else scene_fit).no_memory(detectors, categories)


def _by_name(memory: Memory) -> dict[str, np.ndarray]:
    """Names and shapes are the file's format."""
    leaves = jax.tree.leaves_with_path(memory)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}
