import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from metajax.numerics.beta import Beta

shapes = st.floats(-2, 7).map(lambda power: np.float32(10**power))
counts = st.integers(0, 15) | st.integers(0, 10_000)


@given(shapes, shapes, counts, counts)
def test_log_predictive_matches_scipy_in_float32(alpha, beta, events, others):
    a, b = np.float64(alpha), np.float64(beta)
    exact = special.betaln(a + events, b + others) - special.betaln(a, b)
    ours = jax.jit(Beta.log_predictive)(Beta(alpha, beta), np.float32(events), np.float32(others))
    # A logarithm near 0 is off by float32's spacing at 1, once for each trial.
    np.testing.assert_allclose(ours, exact, rtol=1e-5, atol=5e-4 + 2e-7 * (events + others))


def test_log_density_ratio_matches_scipy():
    exact = stats.beta(3, 40).logpdf(0.2) - stats.beta(3, 40).logpdf(0.05)
    np.testing.assert_allclose(Beta(3.0, 40.0).log_density_ratio(0.2, 0.05), exact, rtol=1e-5)
