import jax
import jax.numpy as jnp
import numpy as np
import pytest

from metajax.numerics import layout


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only a CPU needs stages")
def test_settling_keeps_stages_apart_on_the_installed_xla():
    def hash_runs_inside_the_gather(between):
        gather = jax.jit(lambda x, index: between(x * 3 ^ x)[index])
        program = gather.lower(np.arange(4096), np.arange(512)).compile().as_text()
        return any(" gather(" in body and " xor(" in body for body in program.split("\n}\n"))

    assert hash_runs_inside_the_gather(lambda x: x)
    assert not hash_runs_inside_the_gather(layout.settle)


@pytest.mark.parametrize("length", [1, 5, 14, 83, 100, 1009])
def test_the_quick_forms_are_numpys(length):
    rng = np.random.default_rng(length)
    values, index = rng.integers(-9, 9, (length, 3)), rng.integers(length, size=3)

    @jax.jit
    def quick(values):
        sums = layout.add_up(values.T, axis=-1), layout.running_sum(values)
        chosen = layout.choose(values, index), layout.first_largest(values)
        return *sums, layout.fold(jnp.minimum, values), *chosen

    first_largest = np.arange(length)[:, None] == values.argmax(axis=0)
    expected = (
        values.sum(0),
        values.cumsum(0),
        values.min(0),
        values[index, range(3)],
        first_largest,
    )
    for found, exact in zip(quick(values), expected, strict=True):
        np.testing.assert_array_equal(found, exact)
