"""The parts for real detectors, from a table on, against SciPy and enumeration."""

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from metajax.io.detectors import read_detections
from metajax.metagen.audit import continuing, learning, packing
from metajax.metagen.audit.evidence import gather
from metajax.metagen.audit.learned import nothing_yet
from metajax.metagen.real import kernels
from metajax.metagen.real.confusion import Habits
from metajax.metagen.real.prevalence import AnySet
from metajax.metagen.real.scored_frames import Urns
from metajax.metagen.real.sightings import THRESHOLDS
from tests.reference.brute_force import all_worlds

SCENES, SOURCES, CATEGORIES, BINS = 7, 2, 3, len(THRESHOLDS)


def random_file(rng, one_per_scene=False):
    """Shuffled, with repeated boxes, empty frames, and a view that is missing."""
    frames = pd.DataFrame(
        [
            (scene, source, frame)
            for scene in range(SCENES)
            for source in range(SOURCES if scene else 1)
            for frame in range(rng.integers(1, 6))
        ],
        columns=["scene", "detector", "frame"],
    )
    boxes = frames.iloc[1:].sample(60, replace=True, random_state=rng)
    boxes = boxes.assign(category=np.arange(60) % CATEGORIES, score=rng.random(60) ** 2)
    found = read_detections(boxes, frames=frames)
    found, learned = continuing.make_room(found, nothing_yet(one_per_scene), None, True)
    evidence = gather(
        found, learned.categories, learned.detectors, None, one_per_scene=one_per_scene
    )
    boxes = boxes.assign(bin=np.searchsorted(THRESHOLDS, boxes["score"], "right") - 1)
    return boxes, frames.groupby(["scene", "detector"]).size(), evidence, learned


@jax.jit
def log_likelihood(observation_model, parameters, block):
    parameters, block = jax.tree.map(lambda x: x[..., None, None], (parameters, block))
    return [x[..., 0] for x in observation_model.log_likelihood(parameters, block)]


def likelihoods(evidence, learned, parameters):
    """`[state, scene, category]`, of a file that is one block."""
    shape = learning.padded(learned.shape())
    blocks = packing.pack(evidence, shape, packing.lay_out(evidence, shape))
    model = learning.model_of(learned, evidence)
    found = log_likelihood(model.observation, parameters, jax.tree.map(lambda x: x[0], blocks))
    return np.array(found)[:, : len(learned.categories), :SCENES].swapaxes(1, 2)


def log_sequence(counts, concentration):
    """Of one order of the draws from a Polya urn."""
    if not counts.sum():
        return 0
    orders = special.gammaln(counts.sum() + 1) - special.gammaln(counts + 1).sum()
    return stats.dirichlet_multinomial.logpmf(counts, concentration, counts.sum()) - orders


@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1))
def test_scored_frames_are_beta_binomial_and_dirichlet_multinomial(seed):
    rng = np.random.default_rng(seed)
    boxes, frames, evidence, learned = random_file(rng)
    cells = 2, SOURCES, 8
    scores = np.insert(4 * rng.dirichlet(np.ones(BINS - 1), cells), 0, 1, axis=-1)
    urns = Urns(rng.gamma(2, size=cells), 10 ** rng.uniform(-1, 5, cells), scores)

    best = boxes.groupby(["scene", "detector", "category", "frame"])["bin"].max()
    counts = np.zeros((SCENES, SOURCES, CATEGORIES, BINS), int)
    np.add.at(counts, (*best.index.to_frame().to_numpy().T[:3], best), 1)
    expected = np.zeros((2, SCENES, CATEGORIES))
    for (scene, source), length in frames.items():
        for state, category in np.ndindex(2, CATEGORIES):
            bins, cell = counts[scene, source, category, 1:], (state, source, category)
            expected[state, scene, category] += log_sequence(bins, scores[cell][1:]) + log_sequence(
                np.array([bins.sum(), length - bins.sum()]), [urns[0][cell], urns[1][cell]]
            )
    np.testing.assert_allclose(likelihoods(evidence, learned, urns), expected, atol=2e-3)


def test_labels_are_dirichlet_multinomial_around_the_confusion_matrix():
    rng = np.random.default_rng(0)
    boxes, frames, evidence, learned = random_file(rng, one_per_scene=True)
    assert learned.categories == ["0", "1", "2", ""]
    confusion, correlation = rng.dirichlet(np.ones(4), (SOURCES, 4)), np.array([0.1, 0.6])
    habits = Habits(confusion, np.ones((SOURCES, 2, BINS)), correlation)

    best = boxes.sort_values("score").groupby(["scene", "detector", "frame"]).last()
    best = best[best["bin"] > 0].reset_index()
    expected = np.zeros((SCENES, 4))
    for (scene, source), length in frames.items():
        own = best[(best["scene"] == scene) & (best["detector"] == source)]["category"]
        counts = np.append(np.bincount(own, minlength=3), length - len(own))
        size = 1 / correlation[source] - 1
        expected[scene] += [log_sequence(counts, size * row) for row in confusion[source]]
    absent, present = likelihoods(evidence, learned, habits)
    np.testing.assert_allclose(absent.sum(1, keepdims=True) + present - absent, expected, atol=1e-4)


@pytest.mark.parametrize("blocks", [1, 3])
def test_rates_count_each_frame_once_at_every_threshold(blocks):
    rng = np.random.default_rng(1)
    boxes, frames, evidence, learned = random_file(rng)
    presence = rng.random((SCENES, CATEGORIES)).astype(np.float32)
    shape, layout = learning.padded(learned.shape()), packing.Layout(blocks, 8, 0)
    judged = layout.by_block(presence, shape.categories)
    np.testing.assert_array_equal(layout.by_scene(judged, SCENES)[:, :CATEGORIES], presence)
    model = learning.model_of(learned, evidence)
    found = kernels.count(model, packing.pack(evidence, shape, layout), judged, judged)
    tally = jax.device_get(found.statistics.observation)

    states, length = np.stack([1 - presence, presence]), frames.unstack(fill_value=0).to_numpy()
    total = np.einsum("zsc,sd->zdc", states, length)
    np.testing.assert_allclose(tally.frames[..., :CATEGORIES], total, rtol=1e-5)
    for lowest in (0, 1, 6):
        hits = np.zeros((SCENES, SOURCES, CATEGORIES))
        kept = boxes[boxes["bin"] >= lowest][["scene", "detector", "category", "frame"]]
        np.add.at(hits, tuple(kept.drop_duplicates().to_numpy().T[:3]), 1)
        for sums, each in (
            (tally.hits, hits),
            (tally.hit_pairs, hits * (hits - 1)),
            (tally.chances, hits * (length[..., None] - 1)),
        ):
            expected = np.einsum("zsc,sdc->zdc", states, each)
            np.testing.assert_allclose(
                sums[:, :, :CATEGORIES, lowest:].sum(-1), expected, rtol=1e-5
            )


@pytest.mark.parametrize(
    "by_size", [[0] * 9, [0, 0] + [-30] * 7, [-30, 1, 0, -1, -2, -2, -2, -2, -2]]
)
def test_the_world_prior_has_the_prevalences_and_sizes_that_were_counted(by_size):
    every = all_worlds(8)
    size = np.minimum(every.sum(axis=1), 5)
    chances = special.softmax(every @ np.linspace(-3, 0, 8) + np.array(by_size)[size])
    counted = (chances @ every)[:, None, None], 1e5 * np.bincount(size, chances)[:, None, None]
    weights = jax.jit(lambda x: AnySet(None, np.ones(8, bool)).weights(x, 8))(counted)
    found = np.exp(
        every @ np.array(weights.log_ratio[:, 0, 0]) + np.array(weights.size[:, 0, 0])[size]
    )
    assert found.sum() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(found @ every, chances @ every, atol=0.01)
    np.testing.assert_allclose(np.bincount(size, found), np.bincount(size, chances), atol=0.01)


@pytest.mark.parametrize("one_per_scene", [False, True])
def test_the_sampler_lowers_for_accelerators(one_per_scene):
    _, _, evidence, learned = random_file(np.random.default_rng(0), one_per_scene)
    shape = learning.padded(learned.shape())
    layout = packing.lay_out(evidence, shape)
    chains, schedule = learning.plan(layout, shape, None, update=True)
    blocks, model = packing.pack(evidence, shape, layout), learning.model_of(learned, evidence)
    program = jax.jit(lambda key: kernels.sample(key, model, blocks, schedule, chains))
    export = jax.export.export(program, platforms=["cuda", "tpu"])
    text = export(jax.random.key(0)).mlir_module()
    assert "f64>" not in text
    assert "_callback" not in text
