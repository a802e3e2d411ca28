import jax
import numpy as np
import pytest

from metajax import batch
from metajax.batch import programs


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Calls a kept function, and says whether that traced it."""
    monkeypatch.setattr(programs, "folder", tmp_path)

    def call(scale, values):
        traced = []

        def function(values):
            traced.append(True)
            return batch.Best(scale * values, None)

        result = programs.kept(function, f"times {scale}", (values,))(values)
        np.testing.assert_array_equal(result.score, scale * values)
        return bool(traced)

    return call


def test_a_program_is_traced_again_only_if_something_differs(run, monkeypatch, tmp_path):
    values = np.ones(3, np.float32)
    assert [run(2, values), run(2, values + 1), run(3, values), run(2, values[:2])] == [1, 0, 1, 1]
    with jax.enable_x64():
        assert run(2, values)
    (tmp_path / "edited.py").write_text("# another version of the package")
    monkeypatch.setattr(programs.metajax, "__file__", str(tmp_path / "__init__.py"))
    assert run(2, values)


def test_a_damaged_program_is_replaced(run, tmp_path):
    run(2, np.ones(3, np.float32))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert [run(2, np.ones(3, np.float32)) for _ in range(2)] == [True, False]
