import numpy as np
import numpyro
import pytest
from numpyro import distributions

from metajax import bayes
from tests.support import SIGMAS


def describe(sites, statistics):
    return bayes.Posterior(sites, {}, [], statistics)


def two_wells(distance):
    x = numpyro.sample("x", distributions.Normal().expand([]))
    numpyro.factor("wells", -0.5 * (distance * (abs(x) - 0.5)) ** 2)


def test_a_normal_is_recovered_and_chains_that_disagree_are_no_result():
    (row,) = bayes.sample(two_wells, 0.0, 0, 1000, describe).group_table(0.9).itertuples()
    assert abs(row.mean) < SIGMAS / np.sqrt(row.ess)
    assert row.high == pytest.approx(1.645, abs=SIGMAS * 2.1 / np.sqrt(row.ess))
    with pytest.raises(ValueError, match="did not converge"):
        bayes.sample(two_wells, 1000.0, 0, 1000, describe)
