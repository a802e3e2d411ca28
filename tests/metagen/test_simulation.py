import dataclasses

import jax
import numpy as np
from scipy import stats

from metajax import metagen
from tests.reference.brute_force import log_world_prior
from tests.support import SMALLEST_P, assert_mean, simulate_many


def test_draws_follow_the_model():
    model = metagen.paper_model(miss=(5, 3), mean_objects=2, allow_empty=True, frames=(3, 6))
    truth = simulate_many(model, 2000, scenes=20, categories=3)
    false_alarm, miss, worlds, detected, frames = map(np.asarray, truth)

    assert stats.kstest(false_alarm.ravel(), stats.beta(2, 10).cdf).pvalue > SMALLEST_P
    assert stats.kstest(miss.ravel(), stats.beta(5, 3).cdf).pvalue > SMALLEST_P
    counts = np.bincount((worlds @ [4, 2, 1]).ravel())
    expected = counts.sum() * np.exp(log_world_prior(3, mean=2, allow_empty=True))
    assert stats.chisquare(counts, expected).pvalue > SMALLEST_P
    values, counts = np.unique(frames, return_counts=True)
    assert values.tolist() == [3, 4, 5, 6]
    assert stats.chisquare(counts).pvalue > SMALLEST_P
    exact = stats.binom(
        frames[..., None], np.where(worlds, 1 - miss[:, None], false_alarm[:, None])
    )
    assert_mean((detected - exact.mean()).reshape(-1, 3), 0)
    assert_mean(((detected - exact.mean()) ** 2 - exact.var()).reshape(-1, 3), 0)


def test_frames_are_data_that_can_be_replaced_and_mapped_over():
    short, key = metagen.paper_model(), jax.random.key(0)
    long = metagen.Model(short.world, dataclasses.replace(short.observation, frames=(200, 200)))
    both = jax.tree.map(lambda *each: np.stack(each), short, long)
    mapped = jax.vmap(lambda model: metagen.simulate(key, model).detected)(both)
    for model, detected in zip(
        (short, metagen.paper_model(frames=(200, 200))), mapped, strict=True
    ):
        np.testing.assert_array_equal(detected, metagen.simulate(key, model).detected)
    np.testing.assert_array_equal(mapped[1], metagen.simulate(key, long).detected)
