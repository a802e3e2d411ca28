import pytest

from metajax import spe


@pytest.fixture(scope="session")
def simulated():
    return spe.simulate(n_subjects=8, seed=3)


@pytest.fixture
def trials(simulated):
    return simulated.trials.astype({"subject": str, "correct": float, "chosen_task": float})
