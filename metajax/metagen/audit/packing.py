"""Evidence as blocks of one shape, padded so that a similar file needs no compilation."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from metajax.batch import check_memory, padded_length
from metajax.io import keys
from metajax.metagen.audit.evidence import Evidence, Views
from metajax.metagen.real.sightings import BINS, Sightings

_BLOCK_WORK = 2**19
_FEWEST = {"scenes": 128, "hits": 2048, "views": 128, "kinds": 16}


class Shape(NamedTuple):
    """Of the model's tables."""

    sources: int
    categories: int
    bins: int
    one_per_scene: bool


class Layout(NamedTuple):
    """Scenes are dealt to the blocks in turn, so that any few blocks are a fair sample."""

    blocks: int
    lanes: int
    work: int
    """The values that one pass over all blocks computes, roughly."""

    def place(self, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lane, block = keys.split(scene, self.blocks)
        return block, lane

    def by_scene(self, values: np.ndarray, scenes: int) -> np.ndarray:
        """`[block, x, lane]` as `[scene, x]`."""
        return np.moveaxis(values[: self.blocks], 2, 0).reshape(-1, values.shape[1])[:scenes]

    def by_block(self, values: np.ndarray, width: int) -> np.ndarray:
        """`[scene, x]` as `[block, x, lane]`."""
        blocks = np.zeros((padded_length(self.blocks), width, self.lanes), values.dtype)
        block, lane = self.place(np.arange(len(values)))
        blocks[block, : values.shape[1], lane] = values
        return blocks


def lay_out(evidence: Evidence, shape: Shape) -> Layout:
    scenes, each_hit = len(evidence.frames), shape.categories if shape.one_per_scene else 2
    each_view = 0 if shape.one_per_scene else shape.categories // 2
    work = (
        each_hit * np.bincount(evidence.hits.scene, minlength=scenes)
        + each_view * np.bincount(evidence.views.scene, minlength=scenes)
        + shape.categories
    )
    # All blocks are as long as the longest, so none may be much shorter than the largest scene.
    most = max(_BLOCK_WORK, int(work.max()))
    if work.sum() <= most:
        return Layout(1, _bucket(scenes, "scenes"), int(work.sum()))
    lanes = 1 << (max(int(most / work.mean()), 1).bit_length() - 1)
    return Layout(-(-scenes // lanes), lanes, int(work.sum()))


def pack(evidence: Evidence, shape: Shape, layout: Layout) -> Sightings:
    """With a first axis of blocks."""
    hits, views = evidence.hits, evidence.views
    lengths = layout.blocks, layout.lanes, shape.sources
    # With one class a scene, empty frames are labels, so views add nothing.
    views = Views(*(x[:0] for x in views)) if shape.one_per_scene else views
    longest = int(views.frames.max(initial=0)) + 1
    view_keys = keys.ordered((*layout.place(views.scene), *views[1:]), (*lengths, longest))
    hit_keys = keys.ordered(
        (*layout.place(hits.scene), hits.source, hits.category, BINS - 1 - hits.bin),
        (*lengths, shape.categories, BINS),
    )
    frames = layout.by_block(evidence.frames[:, None].astype(np.float32), 1)[:, 0]
    each_view = layout.lanes * shape.sources
    hit_lists, view_lists = (
        _cut_into_blocks(x, each_view * rest, layout.blocks)
        for x, rest in ((hit_keys, shape.categories * BINS), (view_keys, longest))
    )
    kinds = [np.unique(x % (shape.sources * longest)) for x in view_lists]
    of_hits = _stack(
        (_of_hits(x, y, shape, longest) for x, y in zip(hit_lists, view_lists, strict=True)),
        layout,
        _length(hit_lists, "hits"),
    )
    # Padding points at kind 0, which has no frames.
    of_views = _stack(
        (
            (x // (shape.sources * longest), 1 + np.searchsorted(y, x % (shape.sources * longest)))
            for x, y in zip(view_lists, kinds, strict=True)
        ),
        layout,
        _length(view_lists, "views"),
    )
    kinds = [np.concatenate([[0], x]) for x in kinds]
    of_kinds = _stack(
        ((x // longest, np.float32(x % longest)) for x in kinds), layout, _length(kinds, "kinds")
    )
    known = (
        np.zeros((len(evidence.frames), 0), np.int8) if evidence.known is None else evidence.known
    )
    known = layout.by_block(known, shape.categories)
    blocks = Sightings._make([*of_hits, *of_views, *of_kinds, frames, np.ones_like(frames), known])
    lone = shape.one_per_scene and not blocks.rank.any()
    return blocks._replace(rank=None, repeat=None) if lone else blocks


def _cut_into_blocks(rows: np.ndarray, each: int, blocks: int) -> list[np.ndarray]:
    """The rest is done a block at a time, in cache."""
    firsts = np.arange(blocks, dtype=rows.dtype) * each
    return [
        x - first
        for x, first in zip(np.split(rows, np.searchsorted(rows, firsts[1:])), firsts, strict=True)
    ]


def _of_hits(hits: np.ndarray, views: np.ndarray, shape: Shape, longest: int) -> tuple[Any, ...]:
    sources, categories, bins, one_per_scene = shape
    lane, source, category, falling = keys.split(hits, sources, categories, BINS)
    cell = (source * categories + category) * bins + np.maximum(bins - 1 - falling, 0)
    view = hits // (categories * BINS)
    run, alike = (view, hits // BINS) if one_per_scene else (hits // BINS, hits)
    starts, lengths = keys.runs(run)
    evident = np.add.reduceat(falling < BINS - 1, starts, dtype=np.int32)
    frames = (
        lengths
        if one_per_scene
        else views[np.searchsorted(views // longest, view[starts])] % longest
    )
    each = (np.repeat(x, lengths) for x in (np.maximum(evident, 1), frames))
    return lane, cell, *map(np.float32, (keys.ranks(run), keys.ranks(alike), *each))


def _stack(lists: Iterable[tuple[Any, ...]], layout: Layout, length: int) -> list[Any]:
    """Each block's lists as rows, with zeros as padding."""
    stacked: list[np.ndarray] = []
    for block, columns in enumerate(lists):
        if not stacked:
            size = padded_length(layout.blocks), length
            check_memory(0, "fit the file in parts", host=8 * len(columns) * math.prod(size))
            stacked = [
                np.zeros(size, np.float32 if x.dtype.kind == "f" else np.int32) for x in columns
            ]
        for rows, values in zip(stacked, columns, strict=True):
            rows[block, : len(values)] = values
    return stacked


def _length(lists: list[np.ndarray], what: str) -> int:
    longest = max(map(len, lists))
    if len(lists) == 1:
        return _bucket(longest, what)
    step = 1 << max(longest.bit_length() - 4, 0)
    return max(-(-longest // step) * step, 1)


def _bucket(length: int, what: str) -> int:
    """Coarse while padding costs little, and finer beyond."""
    fewest = _FEWEST[what]
    if length > 8 * fewest:
        return padded_length(length)
    return max(1 << (length - 1).bit_length(), fewest)
