import jax
import numpy as np
import pandas as pd
import pytest

from metajax import metagen
from tests.support import METHODS, infer_many

KEY, MODEL = jax.random.key(0), metagen.paper_model()
GOOD = {"key": KEY, "model": MODEL, "detected": [[1, 2], [0, 3]], "frames": [4, 3]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"detected": [[1, 2], [0, 4]]}, r"detected\[1, 1\] is 4: .* 0 to 3, the scene's frames"),
        ({"detected": [[-1, 2], [0, 3]]}, r"detected\[0, 0\] is -1"),
        ({"detected": [[np.nan, 2], [0, 3]]}, r"detected\[0, 0\] is nan"),
        ({"detected": [[0.5, 2], [0, 3]]}, "whole number"),
        ({"frames": [4, -3]}, r"frames\[1\] is -3"),
        ({"frames": [4, np.inf]}, r"frames\[1\] is inf"),
        ({"frames": [4, 2**32 + 3]}, r"frames\[1\] is 4294967299"),
        ({"frames": [4]}, r"frames must have the shape \[2\]"),
        ({"detected": [1, 2]}, r"shape \[scenes, categories\]"),
        ({"detected": np.zeros((0, 2)), "frames": []}, "none of them 0"),
        ({"detected": [["1", "2"], ["0", "3"]]}, "must hold numbers"),
        ({"method": "mcmc"}, "unknown method 'mcmc': expected one of smc, paper, em"),
        ({"particles": 0}, "particles must be a whole number"),
        ({"particles": 2.5}, "particles must be a whole number"),
        ({"particles": 10**9}, "particles must be a whole number"),
        ({"detected": np.zeros((2, 500)), "particles": 10**6}, "over the limit"),
        ({"method": "em", "particles": 8}, "has no particles"),
        ({"interval": 90}, "interval must be a probability"),
        ({"model": None}, "model must be"),
        ({"model": metagen.paper_model(miss=([1, 2, 3], 5))}, "for 3 categories, not for 2"),
        ({"detected": np.ma.masked_equal(GOOD["detected"], 2)}, r"detected\[0, 1\] is nan"),
        ({"key": None}, "key must be"),
        ({"key": 0}, "key must be"),
        ({"key": jax.random.split(KEY)}, "key must be"),
    ],
)
def test_impossible_input_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        metagen.infer(**GOOD | change)


@pytest.mark.parametrize(
    "options",
    [{"miss": (0, 1)}, {"false_alarm": 2}, {"mean_objects": np.nan}, {"frames": (6, 5)}],
)
def test_impossible_priors_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        metagen.paper_model(**options)


@pytest.mark.parametrize("method", METHODS)
def test_under_jit_a_bad_system_is_blank_and_spoils_no_other(method):
    detected = np.tile(np.float32(GOOD["detected"]), (5, 1, 1))
    frames = np.tile(np.float32(GOOD["frames"]), (5, 1))
    clean = infer_many(MODEL, detected, frames, method=method)
    detected[1:, 0, 0] = [5, -1, np.nan, 0.5]
    fit = infer_many(MODEL, detected, frames, method=method)
    assert fit.status.tolist() == [metagen.Status.OK] + 4 * [metagen.Status.INVALID_INPUT]
    for ours, expected in zip(jax.tree.leaves(fit), jax.tree.leaves(clean), strict=True):
        np.testing.assert_array_equal(ours[0], expected[0])
        assert ours.dtype.kind != "f" or np.isnan(ours[1:]).all()
    assert not fit.worlds[1:].any()
    assert (fit.false_detections[1:] == -1).all()


def test_a_traced_prior_is_checked_too():
    def status(alpha):
        model = metagen.paper_model(miss=(alpha, 10))
        return metagen.infer(**GOOD | {"model": model}, method="em").status

    assert jax.vmap(status)(np.array([2.0, -1.0])).tolist() == [0, metagen.Status.INVALID_INPUT]


def test_a_prior_that_presses_on_the_size_cap_is_not_simulated():
    with pytest.raises(ValueError, match="larger size_cap"):
        metagen.simulate(KEY, metagen.paper_model(mean_objects=150), categories=300)


def test_tables_are_arrays_if_their_rows_agree():
    detected, frames = pd.DataFrame(GOOD["detected"]).convert_dtypes(), pd.Series(GOOD["frames"])
    expected = metagen.infer(**GOOD, method="em").miss
    np.testing.assert_array_equal(metagen.infer(KEY, MODEL, detected, frames, "em").miss, expected)
    with pytest.raises(ValueError, match="same index"):
        metagen.infer(KEY, MODEL, detected, frames[::-1])


@pytest.mark.parametrize("method", METHODS)
def test_reaching_the_size_cap_is_an_error(method):
    model = metagen.paper_model(size_cap=3)
    assert metagen.infer(KEY, model, [[30, 0, 0, 0, 0]], [30], method).worlds.sum() == 1
    with pytest.raises(ValueError, match="larger size_cap"):
        metagen.infer(KEY, model, [[30, 30, 30, 30, 0]], [30], method)
