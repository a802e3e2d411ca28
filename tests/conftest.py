import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

# Tracing makes millions of objects and little garbage.
gc.set_threshold(200_000)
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
    """Shared by the workers and the commands under test, which would fill the user's own."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compile_cache"
    folder.mkdir(exist_ok=True)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The published data, which are not part of the repository."""
    folder = Path(os.environ.get("METAJAX_DATA", ""))
    if not (folder / "spe").is_dir():
        pytest.skip("METAJAX_DATA does not name the folder of reference data")
    return folder
