import jax
import numpy as np
import pytest

from metajax import metagen
from tests.support import METHODS, assert_same

KEY, MODEL = jax.random.key(0), metagen.paper_model()


@pytest.mark.parametrize("method", METHODS)
def test_steps_give_the_online_estimates_of_infer(method):
    truth = metagen.simulate(jax.random.key(1), MODEL, scenes=6)
    state, estimates = metagen.init(KEY, MODEL, 5, method), []
    shapes = jax.tree.map(np.shape, state)
    for detected, frames in zip(truth.detected, truth.frames, strict=True):
        state, estimate = metagen.step(MODEL, state, detected, frames)
        estimates.append(estimate)
    expected = metagen.infer(KEY, MODEL, truth.detected, truth.frames, method).online
    assert_same(jax.tree.map(lambda *each: np.stack(each), *estimates), expected)
    assert jax.tree.map(np.shape, state) == shapes


def test_a_bad_scene_is_refused_or_else_blanks_all_that_follows():
    state = metagen.init(KEY, MODEL, 2, "em")
    with pytest.raises(ValueError, match=r"detected\[0\] is 9"):
        metagen.step(MODEL, state, [9, 0], 5)
    with pytest.raises(ValueError, match="3 categories, but the state has 2"):
        metagen.step(MODEL, state, [1, 0, 0], 5)
    for detected in ([9, 0], [5, 0]):
        state, estimate = jax.jit(metagen.step)(MODEL, state, np.array(detected), 5)
        assert state.status == metagen.Status.INVALID_INPUT
        assert np.isnan(estimate.miss).all()
