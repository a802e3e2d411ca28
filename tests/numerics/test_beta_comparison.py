import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.test_util import check_grads
from scipy import integrate, special, stats

from metajax.numerics.beta import Beta
from metajax.numerics.beta_comparison import log_exceedance

shapes = st.floats(-0.5, 3.7).map(lambda power: float(np.float32(10**power)))


def by_quadrature(a, b, c, d):
    """Over the logit, where both variables are smooth and have thin tails."""
    centres = np.log([a / b, c / d])
    spreads = np.sqrt([1 / a + 1 / b, 1 / c + 1 / d])

    def integrand(logit):
        log_density = a * special.log_expit(logit) + b * special.log_expit(-logit)
        rate, rest = special.expit([logit, -logit])
        below = special.betainc(c, d, rate) if logit < 0 else special.betaincc(d, c, rest)
        return np.exp(log_density - special.betaln(a, b)) * below

    breaks = (centres[:, None] + spreads[:, None] * [-8, -3, 0, 3, 8]).ravel()
    return integrate.quad(integrand, -120, 120, points=breaks, epsabs=1e-12, limit=400)[0]


@given(shapes, shapes, shapes, shapes)
def test_matches_quadrature(a, b, c, d):
    exact = by_quadrature(a, b, c, d)
    first, second = np.exp(log_exceedance(Beta(a, b), Beta(c, d)))
    assert (first, second) == pytest.approx((exact, 1 - exact), abs=1e-5)
    with jax.enable_x64():
        assert np.exp(log_exceedance(Beta(a, b), Beta(c, d))[0]) == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("lead", [0, 10, 60, 150])
def test_close_contests_of_five_thousand_trials(lead):
    cells = 3756.25 + lead, 1252.75 - lead, 3756.0, 1253.0
    ours = np.exp(log_exceedance(Beta(*cells[:2]), Beta(*cells[2:]))[0])
    assert ours == pytest.approx(by_quadrature(*cells), abs=1e-5)


@pytest.mark.parametrize("cells", [(6, 53, 56, 3), (500, 4500, 4500, 500), (1, 1, 5000, 1)])
def test_far_tails_keep_their_relative_accuracy(cells):
    a, b, c, d = cells  # for whole numbers, the probability is a hypergeometric tail
    exact = stats.hypergeom.logcdf(a - 1, a + b + c + d - 2, a + c - 1, a + b - 1)
    assert log_exceedance(Beta(a, b), Beta(c, d))[0] == pytest.approx(exact, rel=1e-5)


@pytest.mark.usefixtures("float64")
def test_gradients_match_differences():
    cells = jnp.array([[6, 6.5, 0.4, 900], [3, 9, 2, 310], [6, 12, 30, 870], [3, 4.2, 7, 335]])
    check_grads(lambda x: log_exceedance(Beta(*x[:2]), Beta(*x[2:])), (cells,), order=1)
