import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from metajax import sdt
from tests.support import assert_mean


@given(st.floats(0, 12), st.floats(0, 15), st.booleans())
def test_expected_confidence_matches_quadrature(signal, assumed, correct):
    mean = signal if correct else -signal

    def integrand(x):
        log_density = stats.norm.logpdf(x, mean) - special.log_ndtr(mean)
        return special.expit(2 * assumed * x) * np.exp(log_density)

    exact = integrate.quad(integrand, 0, 25, points=[0.1, 1, signal], epsabs=1e-10)[0]
    assert sdt.expected_confidence(signal, assumed, 1.0, correct) == pytest.approx(exact, abs=1e-5)


def test_sampled_trials_have_those_expectations():
    correct, confidence = sdt.perceive(jax.random.key(0), 0.02, 0.01, np.full(200_000, 24))
    assert_mean(correct, stats.norm.cdf(0.48))
    for outcome in (True, False):
        assert_mean(
            confidence[correct == outcome], sdt.expected_confidence(0.02, 0.01, 24, outcome)
        )
    assert sdt.k_ch_from_accuracy(stats.norm.cdf(0.48), 24) == pytest.approx(0.02, rel=1e-5)
