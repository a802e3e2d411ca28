"""Fit the chain to recordings, and find the frames that may have a steady source.

Each strand is cut into pieces, which run side by side. Pieces without a detection are all alike, so
the time follows the detections and not the number of categories.
"""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from metajax.batch import padded_length, programs
from metajax.metagen.detectors import inference
from metajax.metagen.detectors.padding import flat, grown, unflat
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.timelines import chain
from metajax.metagen.detectors.timelines.chain import SILENT, Detectors, Frames, Parameters, Tables

# Parameters are learned from at most so many pieces of this length.
_MOST_PIECES, _PIECE = 1024, 256
# A frame is judged with at least `_MARGIN` frames on each side, by when the chain has forgotten.
_JUDGED, _MARGIN = 1792, 128
_LANES, _THREADS, _FEWEST_STRANDS = 64, 2, 32
_NEGLIGIBLE = -4.0


class Tape(NamedTuple):
    """All recordings, end to end. A strand is a category, or one of its boxes that never moves."""

    symbol: Int[np.ndarray, "detector strand frame"]
    fresh: Bool[np.ndarray, " frame"]
    detectors: Detectors


class Chains(NamedTuple):
    """Padded to a few numbers of strands, so that a similar file needs no compilation."""

    parameters: Parameters[np.ndarray]
    tables: Tables
    counts: Tables
    passes: int


class Cells(NamedTuple):
    """The frames of strands that have a detection, or may have a source, in order."""

    cell: Int[np.ndarray, " cell"]
    """A place in a table `[strand, frame]`."""
    steady: Float[np.ndarray, " cell"]
    """The log odds of a steady source."""
    level: Float[np.ndarray, " cell"]
    """The logit around which its scores lie."""


class _Block(NamedTuple):
    frames: Frames
    strand: Int[Array, " lane"]
    weight: Float[Array, " lane"]


def learn(tape: Tape, priors: Priors) -> Chains:
    """The mode of the posterior."""
    detectors, strands, _ = tape.symbol.shape
    shapes = chain.shapes(detectors, padded_length(max(strands, _FEWEST_STRANDS)))
    sample, start = _sample(tape), flat(chain.prior_mean(shapes, priors))
    blocks, terms = jax.device_put(sample), float(sum(x.weight.sum() for x in sample)) * _PIECE
    tables = _kept(_tables, start, tape.detectors, shapes=shapes, priors=priors)
    model = tables(start, tape.detectors)
    count = _kept(_count, model, blocks[0])
    slope = _kept(_slope, start, model, tape.detectors, shapes=shapes, priors=priors)

    def evaluate(point: inference.Vector) -> inference.Slope[tuple[Tables, Tables]]:
        model = tables(point, tape.detectors)
        parts = pool.map(lambda block: jax.device_get(count(model, block)), blocks)
        value, counts = jax.tree.map(lambda *each: sum(each), *parts)
        log_prior, gradient, curvature = jax.device_get(slope(point, counts, tape.detectors))
        return inference.Slope(
            float(value + log_prior), gradient, curvature, terms, (model, counts)
        )

    with ThreadPoolExecutor(_THREADS) as pool:
        mode = inference.find_mode(evaluate, start)
    model, counts = mode.slope.extra
    return Chains(
        Parameters._make(unflat(mode.point, shapes)), jax.device_get(model), counts, mode.passes
    )


def find_sources(tape: Tape, model: Tables) -> Cells:
    model, length, nowhere = jax.device_put(model), len(tape.fresh), np.zeros(_LANES, np.int32)
    smooth = _kept(_judge, model, nowhere, _pieces(tape, nowhere, nowhere, _JUDGED + 2 * _MARGIN))
    detected = (tape.symbol > SILENT).any(axis=0)
    busy = _busy(detected, _JUDGED, _MARGIN)
    strands, stretches = np.nonzero(busy)

    def judge(lanes: slice) -> Cells:
        strand, start = strands[lanes], stretches[lanes] * _JUDGED
        own, first = (grown(x, nowhere.copy()) for x in (strand, start - _MARGIN))
        found = smooth(model, own, _pieces(tape, own, first, _JUDGED + 2 * _MARGIN))
        steady, level = (np.asarray(x)[: len(strand)] for x in found)
        frame = start[:, None] + np.arange(_JUDGED)
        cell = strand[:, None] * length + np.minimum(frame, length - 1)
        kept = ((steady > _NEGLIGIBLE) | detected.ravel()[cell]) & (frame < length)
        return Cells(cell[kept].astype(np.int32), steady[kept], tape.detectors.shown(level[kept]))

    with ThreadPoolExecutor(_THREADS) as pool:
        parts = list(pool.map(judge, _blocks(max(len(strands), 1))))
    return Cells._make(map(np.concatenate, zip(*parts, strict=True)))


def _kept[T](kernel: Callable[..., T], *example: object, **fixed: object) -> Callable[..., T]:
    """Tracing takes longer than a short recording does."""
    description = f"timeline {kernel.__name__} {fixed!r}"
    return programs.kept(functools.partial(kernel, **fixed), description, example)


def _blocks(pieces: int) -> Iterator[slice]:
    return (slice(start, start + _LANES) for start in range(0, pieces, _LANES))


def _busy(
    detected: Bool[np.ndarray, "strand frame"], length: int, margin: int = 0
) -> Bool[np.ndarray, "strand stretch"]:
    """Whether a stretch, or its margins, has a detection."""
    starts = np.arange(0, detected.shape[1], length)
    busy = np.logical_or.reduceat(detected, starts, axis=1)
    for stretch, start in enumerate(starts[1:] if margin else ()):
        near = detected[:, start - margin : start + margin].any(axis=1)
        busy[:, stretch : stretch + 2] |= near[:, None]
    return busy


def _pieces(
    tape: Tape, strand: Int[np.ndarray, " lane"], start: Int[np.ndarray, " lane"], length: int
) -> Frames:
    frame = start + np.arange(length)[:, None]
    inside = frame.clip(0, len(tape.fresh) - 1)
    fresh = tape.fresh[inside] | (frame != inside)
    fresh[0] = True
    return Frames(tape.symbol[:, strand, inside] * (frame == inside), fresh)


def _sample(tape: Tape) -> list[_Block]:
    """A strand's silent pieces are one piece with a weight. If there are too many others, each
    strand gives an equal number, evenly spaced, and as large a share of its silent ones."""
    busy = _busy((tape.symbol > SILENT).any(axis=0), _PIECE)
    counts = busy.sum(axis=1)
    most = next(
        (
            x
            for x in range(_MOST_PIECES, 4, -1)
            if (np.minimum(counts, x) + ~busy.all(1)).sum() <= _MOST_PIECES
        ),
        4,
    )
    pieces = []
    for strand, own in enumerate(busy):
        heard, silent = np.flatnonzero(own), np.flatnonzero(~own)
        taken = min(len(heard), most)
        pieces += [
            (strand, heard[(2 * i + 1) * len(heard) // (2 * taken)], 1.0) for i in range(taken)
        ]
        if taken and len(silent):
            pieces.append((strand, silent[0], len(silent) * taken / len(heard)))
    table = np.zeros((-(-max(len(pieces), 1) // _LANES) * _LANES, 3))
    strands, stretches, weight = grown(np.array(pieces).reshape(-1, 3), table).T.reshape(
        3, -1, _LANES
    )
    strands, starts = strands.astype(np.int32), stretches.astype(int) * _PIECE
    each = zip(strands, starts, weight, strict=True)
    return [_Block(_pieces(tape, x, start, _PIECE), x, own) for x, start, own in each]


@jax.jit(static_argnames="shapes")
def _tables(
    point: Array, detectors: Detectors, shapes: Parameters[tuple[int, ...]], priors: Priors
) -> Tables:
    return chain.tables(Parameters._make(unflat(point, shapes)), detectors, priors)


@jax.jit(static_argnames="shapes")
def _slope(
    point: Array,
    counts: Tables,
    detectors: Detectors,
    shapes: Parameters[tuple[int, ...]],
    priors: Priors,
) -> tuple[Array, Array, Array]:
    theta = Parameters(*unflat(point, shapes))
    log_prior, *vectors = chain.slope(theta, counts, detectors, priors)
    gradient, curvature = (jnp.concatenate([x.ravel() for x in each]) for each in vectors)
    return log_prior, gradient, curvature


@jax.jit
def _count(model: Tables, block: _Block) -> tuple[Array, Tables]:
    """The log likelihood, and how often each entry of each strand's tables was used."""
    found = chain.smooth(jax.tree.map(lambda x: x[..., block.strand], model), block.frames)
    strands = jnp.arange(model.start.shape[1])
    share = (block.strand[:, None] == strands[None]) * block.weight[:, None]
    counts = jax.tree.map(lambda x: jnp.matmul(x, share, precision="highest"), found.counts)
    return (found.log_likelihood * block.weight).sum(), counts


@jax.jit
def _judge(
    model: Tables, strand: Int[Array, " lane"], frames: Frames
) -> tuple[Float[Array, "lane frame"], Float[Array, "lane frame"]]:
    posterior = chain.smooth(jax.tree.map(lambda x: x[..., strand], model), frames).posterior
    steady, level = chain.steady_and_level(posterior[_MARGIN:-_MARGIN])
    return steady.T, level.T
