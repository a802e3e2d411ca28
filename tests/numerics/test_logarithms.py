import jax
import numpy as np

from metajax.numerics import logarithms

RNG = np.random.default_rng(0)
WIDE, NEAR = np.float32(10 ** RNG.uniform(-18, 18, 4000)), np.float32(RNG.uniform(0.4, 2.5, 4000))


def test_logarithms_keep_their_relative_accuracy():
    for x in (WIDE, NEAR):
        exact = np.float64(x)
        np.testing.assert_allclose(logarithms.log(x), np.log(exact), rtol=4e-7)
        np.testing.assert_allclose(logarithms.log1p(x), np.log1p(exact), rtol=6e-7)
        quotient = logarithms.log_quotient(x, x[::-1])
        np.testing.assert_allclose(quotient, np.log(exact / exact[::-1]), rtol=6e-7)


def test_slopes_are_right_and_nan_stays():
    for function, slope in [(logarithms.log, 1 / NEAR), (logarithms.log1p, 1 / (1 + NEAR))]:
        np.testing.assert_allclose(jax.vmap(jax.grad(function))(NEAR), slope, rtol=2e-5)
        assert np.isnan(function(np.float32(np.nan)))
