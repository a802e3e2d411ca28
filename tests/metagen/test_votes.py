import collections

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metajax.metagen.engines.votes import vote


@pytest.mark.parametrize("categories", [3, 9, 70])
@given(st.integers(0, 2**32))
def test_the_winner_has_the_most_votes(categories, seed):
    rng = np.random.default_rng(seed)
    worlds, voters = rng.random((categories, 20, 2)) < 0.1, rng.integers(6, size=(20, 2))
    judgement = jax.device_get(jax.jit(vote)(worlds, voters))
    for system in range(2):
        sample = worlds[:, voters[:, system], system]
        votes = collections.Counter(map(tuple, sample.T))
        assert votes[tuple(judgement.world[:, 0, system])] == max(votes.values())
        np.testing.assert_allclose(judgement.presence[:, 0, system], sample.mean(axis=1), atol=1e-6)
