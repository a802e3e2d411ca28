"""The timeline's chain against sums over every path, and its live filter."""

import itertools

import jax
import numpy as np
import pytest

from metajax import metagen
from metajax.metagen.detectors.timelines import chain, persistence

PRIORS = metagen.Priors()
DETECTORS = chain.Detectors(np.array([True, False]), np.array([3, 0]))
SYMBOLS = np.array([[9, chain.SILENT, 14, 20], [chain.UNSCORED, chain.UNSEEN, chain.SILENT, 2]])
FRESH = np.array([True, False, False, True])


@pytest.fixture(scope="module")
def theta():
    rng, mean = np.random.default_rng(0), chain.prior_mean(chain.shapes(2, 1), PRIORS)
    return jax.tree.map(lambda x: x + rng.normal(0, 0.7, x.shape), mean)


@pytest.fixture(scope="module")
def smoothed(theta):
    model = jax.jit(chain.tables)(theta, DETECTORS, PRIORS)
    frames = chain.Frames(SYMBOLS[..., None], FRESH[:, None])
    return jax.device_get((model, jax.jit(chain.smooth)(model, frames)))


def test_tables_are_distributions(smoothed):
    start, move, emit = smoothed[0]
    scored = emit[0, chain.SILENT] + emit[0, chain.SCORED :].sum(axis=0)
    for total in (start.sum(0), move.sum(1), scored, emit[1, chain.SILENT : chain.SCORED].sum(0)):
        np.testing.assert_allclose(total, 1, atol=1e-5)
    assert emit[0, chain.SCORED : chain.SCORED + 3].max() < 1e-9  # under its lowest score


def test_smoothing_is_the_sum_over_all_paths(smoothed):
    (start, move, emit), found = (x[..., 0].astype(float) for x in smoothed[0]), smoothed[1]
    paths = np.array(list(itertools.product(range(chain.STATES), repeat=4))).T
    weight = start[paths[0]] * move[*paths[:2]] * move[*paths[1:3]] * start[paths[3]]
    weight *= (emit[0][SYMBOLS[0, :, None], paths] * emit[1][SYMBOLS[1, :, None], paths]).prod(0)
    assert found.log_likelihood[0] == pytest.approx(np.log(weight.sum()), abs=1e-4)
    weight /= weight.sum()
    posterior = [np.bincount(x, weight) for x in paths]
    np.testing.assert_allclose(found.posterior[..., 0], posterior, atol=1e-5)
    moves = sum(np.bincount(paths[x] * chain.STATES + paths[x + 1], weight) for x in (0, 1))
    np.testing.assert_allclose(found.counts.move.ravel(), moves, atol=1e-5)
    np.testing.assert_allclose(found.counts.start[:, 0], posterior[0] + posterior[3], atol=1e-5)
    np.testing.assert_allclose(found.counts.emit[0, 14, :, 0], posterior[2], atol=1e-5)


def test_pieces_are_judged_as_the_whole_recording_would_be(smoothed):
    model, rng = smoothed[0], np.random.default_rng(1)
    symbol = np.full((2, 1, 6000), chain.SILENT, np.int8)
    for start, end in [(0, 40), (1700, 1900), (5370, 5374), (5950, 6000)]:  # across the seams
        symbol[0, 0, start:end] = np.where(rng.random(end - start) < 0.7, 14, chain.SILENT)
    fresh = np.arange(6000) == 0
    cells = persistence.find_sources(persistence.Tape(symbol, fresh, DETECTORS), model)
    whole = jax.jit(chain.smooth)(model, chain.Frames(symbol.swapaxes(1, 2), fresh[:, None]))
    steady, found = 1 - np.asarray(whole.posterior)[:, 0, 0], np.zeros(6000)
    found[cells.cell] = 1 / (1 + np.exp(-cells.steady))
    assert (steady > 0.5).sum() > 100
    np.testing.assert_allclose(found[cells.cell], steady[cells.cell], atol=1e-4)
    assert steady[found == 0].max() < 0.02


def test_the_live_filter_learns_in_constant_memory():
    video = metagen.simulate_video(frames=4000, false_alarm=0.15, false_score=0.6, miss=0.4)
    scores, there, rows = (
        np.zeros((4000, 5), np.float32),
        np.zeros((4000, 5), bool),
        video.detections,
    )
    np.maximum.at(scores, (rows["frame_index"], rows["class_id"]), rows["confidence"])
    for name, start, end in video.events.itertuples(index=False):
        there[start : end + 1, int(name[-1])] = True

    def f1(state):
        found = []
        for row in scores[:2000]:
            state, probability = metagen.live.step(state, row)
            found.append(np.asarray(probability) >= 0.5)
        return 2 * (found & there[:2000]).sum() / (np.sum(found) + there[:2000].sum())

    first = state = metagen.live.init(5)
    for row in scores[2000:]:
        state, _ = metagen.live.step(state, row)
    assert jax.tree.map(np.shape, state) == jax.tree.map(np.shape, first)
    np.testing.assert_allclose(1 - state.tables.emit[0, chain.SILENT, 0], 0.15, atol=0.04)
    cut = scores[:2000] >= 0.5
    usual = 2 * (cut & there[:2000]).sum() / (cut.sum() + there[:2000].sum())
    assert f1(state) > max(f1(first), usual + 0.2)
    assert first.frames == 0  # it is pure

    _, unseen = metagen.live.step(state, np.full(5, np.nan, np.float32))
    _, silent = metagen.live.step(state, np.zeros(5, np.float32))
    assert (unseen >= silent).all()
    assert (unseen > silent).any()
    with pytest.raises(ValueError, match="expected 5 scores"):
        metagen.live.step(state, np.zeros(4))
