import numpy as np
import pytest

from metajax import metagen, plots
from metajax.metagen.evaluation.scoring import Scorer


def test_a_sweep_compiles_once_and_has_the_errors_of_its_systems(monkeypatch):
    traces, call = [], Scorer.__call__
    monkeypatch.setattr(Scorer, "__call__", lambda *given: traces.append(1) or call(*given))
    shape = {"systems": 500, "method": "em", "scenes": 11, "categories": 3}
    result = metagen.sweep(
        **shape, frames=[(2, 2), (40, 90)], prior=[(2, 10), (10, 2)], per_system=True
    )
    assert len(traces) == 1

    table = result.sweep.set_index(["frames", "prior", "measure"])
    for (frames, prior), rows in result.systems.groupby(["frames", "prior"]):
        for measure in ("retrospective", "mse_miss"):
            expected = rows[measure].mean(), rows[measure].sem()
            assert tuple(table.loc[(frames, prior, measure), ["mean", "se"]]) == pytest.approx(
                expected, rel=1e-3
            )
    accuracy = table["mean"].unstack()
    right, wrong = (accuracy.xs(prior, level="prior") for prior in ("(2, 10)", "(10, 2)"))
    np.testing.assert_array_equal(right["oracle"], wrong["oracle"])
    assert (wrong["retrospective"] < right["retrospective"] - 0.3).all()
    alone = metagen.study(**shape, model=metagen.paper_model(frames=(2, 2)))
    assert right["retrospective"]["(2, 2)"] == pytest.approx(
        alone.summary["accuracy"]["retrospective"]
    )
    assert len(plots.sweep(result).legends[0].texts) == 2


def test_what_cannot_fit_in_memory_is_refused_before_any_work():
    with pytest.raises(ValueError, match=r"GiB of memory.*reduce the particles"):
        metagen.sweep(systems=10**6, particles=[8, 10**6], chunk=10**5, progress=pytest.fail)
