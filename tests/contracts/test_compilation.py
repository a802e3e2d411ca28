import jax
import pytest

from metajax import metad, spe


@pytest.mark.parametrize("package", [spe, metad], ids=["spe", "metad"])
def test_a_similar_table_of_another_size_compiles_nothing(package, caplog):
    trials = package.simulate(n_subjects=75).trials
    position = trials.groupby("subject", observed=True).cumcount()
    smaller = trials[(trials["subject"].astype(int) <= 20) & (position < 0.6 * position.max())]
    package.fit(smaller)
    with jax.log_compiles():
        package.fit(trials)
        jax.jit(lambda: 1.0)()  # shows that the log would tell
    compiled = [line for line in caplog.messages if line.startswith("Compiling")]
    assert len(compiled) == 1
    assert "lambda" in compiled[0]
