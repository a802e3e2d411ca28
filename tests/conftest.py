import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

# Kernels must not rely on silent broadcasting.
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_num_cpu_devices", 2)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session", autouse=True)
def compile_cache(tmp_path_factory):
    """Shared with the commands under test, which would otherwise fill the user's own."""
    folder = tmp_path_factory.mktemp("compile_cache")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The published data, which are not part of the repository."""
    folder = Path(os.environ.get("METAJAX_DATA", ""))
    if not (folder / "spe").is_dir():
        pytest.skip("METAJAX_DATA does not name the folder of reference data")
    return folder
