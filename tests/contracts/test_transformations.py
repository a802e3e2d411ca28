"""`infer` is a pure function that JAX's transformations can be trusted with."""

import subprocess
import sys

import jax
import numpy as np
import pytest

from metajax import metagen
from tests.support import METHODS, assert_same, keys, simulate_many

MODEL = metagen.paper_model()


def test_batching_changes_no_result():
    truth = simulate_many(MODEL, 6, scenes=8, categories=3)
    systems = (keys(6), truth.detected, truth.frames)

    def infer(system):
        return metagen.infer(system[0], MODEL, *system[1:])

    each = jax.tree.map(lambda *x: np.stack(x), *map(infer, zip(*systems, strict=True)))
    assert_same(jax.jit(jax.vmap(infer))(systems), each)
    assert_same(jax.lax.map(infer, systems, batch_size=4), each)
    grid = jax.vmap(jax.vmap(infer))(jax.tree.map(lambda x: x.reshape(2, 3, *x.shape[1:]), systems))
    assert_same(jax.tree.map(lambda x: x.reshape(6, *x.shape[2:]), grid), each)


def test_priors_can_be_batched():
    def miss(alpha):
        model = metagen.paper_model(miss=(alpha, 10.0))
        return metagen.infer(jax.random.key(0), model, [[3]], [5]).miss[0]

    alphas = np.array([1.0, 4.0])
    np.testing.assert_allclose(jax.vmap(miss)(alphas), (alphas + 2) / (alphas + 15), rtol=1e-5)


@pytest.mark.parametrize(
    "key",
    [jax.random.PRNGKey(0), jax.random.key(0, impl="rbg"), jax.random.key(0, impl="philox4x32")],
)
def test_any_key_works(key):
    assert metagen.infer(key, MODEL, [[5, 0]], [5], "em").worlds.tolist() == [[True, False]]


@pytest.mark.parametrize("method", METHODS)
def test_the_program_does_not_grow_with_scenes(method):
    def operations(scenes):
        infer = jax.jit(lambda *counts: metagen.infer(jax.random.key(0), MODEL, *counts, method))
        return infer.lower(np.zeros((scenes, 2)), np.zeros(scenes)).as_text().count("stablehlo.")

    assert operations(100_000) < 1.1 * operations(1000)


def test_importing_changes_no_setting_and_starts_no_backend():
    program = """
import sys, jax
before = dict(jax.config.values)
import metajax.metagen
assert {name: jax.config.values[name] for name in before} == before
assert not {"pandas", "matplotlib"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 2)  # an error once a backend has started
"""
    subprocess.run([sys.executable, "-c", program], check=True)
