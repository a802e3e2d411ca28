"""Beta-SPE on the data of Rouault et al. (2019), against values computed with SciPy."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

from metajax import spe

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture(scope="module")
def tables(data, tmp_path_factory):
    """As a stranger would make them, from the authors' own files."""
    out = tmp_path_factory.mktemp("tables")
    subprocess.run(
        [sys.executable, SCRIPTS / "spe_tables.py", data / "spe/raw", "--out", out], check=True
    )
    return out


def test_the_script_rebuilds_the_reference_tables(data, tables):
    for name in ("exp1_recency", "exp2_trials", "exp2_subjects", "exp3_trials"):
        ours = pd.read_csv(tables / f"{name}.csv")
        pd.testing.assert_frame_equal(ours, pd.read_csv(data / f"spe/{name}.csv")[ours.columns])


@pytest.mark.parametrize(
    ("trials", "subjects", "reference"),
    [
        ("exp2_trials", "exp2_subjects", "exp2_model_reference"),
        ("exp2_trials_with_correctness", "exp2_subjects", "exp2_model_reference_conditioned"),
        ("exp3_trials", None, "exp3_model_reference"),
    ],
)
def test_choice_probabilities(data, tables, trials, subjects, reference):
    expected = pd.read_csv(data / f"spe/{reference}.csv")["p_task1"]
    sources = tables / f"{trials}.csv", subjects and tables / f"{subjects}.csv"
    np.testing.assert_allclose(spe.predict(*sources).blocks["p_task1"], expected, rtol=0, atol=1e-8)

    loaded = spe.load(*sources)
    k_conf = {"k_conf": loaded.given["k_conf"].fillna(0.01).to_numpy()}
    single = jax.vmap(spe.predict_blocks, (None, 0, 0))(
        spe.model(), k_conf, loaded.groups[0].blocks
    )
    assert single.p_task1.dtype == np.float32
    np.testing.assert_allclose(single.p_task1[:, :30].ravel(), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("trials", "expected"),
    [("exp2_trials", -469.37), ("exp2_trials_with_correctness", -402.65), ("exp3_trials", -761.20)],
)
def test_refits(tables, trials, expected):
    fit = spe.fit(tables / f"{trials}.csv", tables / "exp2_subjects.csv" if "2" in trials else None)
    assert fit.subjects["log_likelihood"].sum() == pytest.approx(expected, abs=0.006)
    assert fit.subjects["k_conf"].isna().all() == (trials == "exp3_trials")


def test_the_recency_regression(data):
    expected = pd.read_csv(data / "spe/exp1_recency_reference.csv")
    pd.testing.assert_frame_equal(spe.recency(data / "spe/exp1_recency.csv").coefficients, expected)


@pytest.mark.slow
def test_the_best_extension_predicts_held_out_subjects_far_better(data):
    models = ["paper", "feedback+temperature+asymmetric+prior"]
    ranking = spe.compare(data / "spe/exp3_trials.csv", models=models).models
    best, paper = ranking.itertuples()
    assert paper.held_out_log_likelihood == pytest.approx(-761.20, abs=0.006)
    assert 90 < best.gain < best.log_likelihood - paper.log_likelihood - 1


def test_the_hierarchical_fit_converges(data):
    fit = spe.fit(data / "spe/exp2_trials.csv", data / "spe/exp2_subjects.csv", hierarchical=True)
    assert fit.summary["diagnostics"]["r_hat"] < 1.01
    assert fit.summary["diagnostics"]["divergences"] == 0


@pytest.mark.slow
def test_the_script_draws_the_figures(tables, tmp_path):
    line = [sys.executable, SCRIPTS / "spe_figures.py", tables, "--out", tmp_path]
    assert "authors' k_conf: r = 0.715" in subprocess.check_output(line, text=True)
    assert len(list(tmp_path.glob("*.png"))) == 10
