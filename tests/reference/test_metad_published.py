"""meta-d' on the tables of Rouault et al. (2019), and on six files of the Confidence Database."""

import jax
import numpy as np
import pandas as pd
import pytest

from metajax import metad


def reference(data, name):
    return pd.read_csv(data / f"metad/{name}.csv", dtype={"subject": str})


def test_the_92_tables(data):
    path = data / "metad/exp3_counts.csv"
    ours = metad.fit(path, by="difficulty").subjects
    expected = ours[["subject", "difficulty"]].merge(reference(data, "mle_reference"))
    for column, name in {
        "meta_d": "meta_d",
        "d_prime": "d_prime",
        "criterion": "c",
        "log_likelihood": "log_likelihood",
    }.items():
        np.testing.assert_allclose(ours[column], expected[name], rtol=0, atol=1e-5)
    authors = reference(data, "exp3_subjects")[["authors_auroc2_difficult", "authors_auroc2_easy"]]
    np.testing.assert_allclose(ours["auroc2"], authors.to_numpy().ravel(), atol=1e-11)
    single = jax.vmap(metad.fit_counts)(np.float32(metad.load(path, by="difficulty").counts))
    np.testing.assert_allclose(single.meta_d, expected["meta_d"], rtol=0, atol=5e-3)


@pytest.mark.parametrize("difficulty", ["easy", "difficult"])
def test_the_hierarchical_default_agrees_with_jags(data, difficulty):
    fit = metad.fit(
        data / "metad/exp3_counts.csv", method="hierarchical", where={"difficulty": difficulty}
    )
    jags = reference(data, "hierarchical_reference").query(
        "model == 'current' and difficulty == @difficulty"
    )
    mu = fit.group.set_index("parameter")["mean"]["mu_log_m_ratio"]
    assert mu == pytest.approx(jags["mean"].iloc[0], abs=0.03)
    people = jags.query("parameter == 'm_ratio'").merge(fit.subjects, on="subject")
    assert len(people) == 46
    assert (abs(people["m_ratio"] - people["mean"]) / people["sd"]).mean() < 0.25


@pytest.mark.parametrize(
    ("name", "options", "left_out", "ratings"),
    [
        ("Rouault_2019", {}, {"no confidence": 5580}, 4),
        ("Maniscalco_2017_expt1", {}, {"no response": 9, "no confidence": 8}, 4),
        ("Clark_unpub", {}, {"no response": 5}, 11),
        ("Siedlecka_2016", {}, {"no response": 199}, 4),
        ("Desender_2016", {"levels": ["diff", "easy"]}, {"practice": 240}, 2),
        ("Faivre_2018_bioRxiv", {}, {}, 6),
    ],
)
def test_wild_files(data, name, options, left_out, ratings):
    path = data / f"metad/wild/data_{name}.csv"
    fit, raw = metad.fit(path, **options), pd.read_csv(path)
    assert fit.summary["rows_left_out"].items() >= left_out.items()
    assert fit.summary["ratings"]["count"] == ratings
    kept = raw[raw.get("Training", "main") == pd.Series("main", raw.index)].dropna(
        subset=["Response", "Confidence"]
    )
    right = kept["Accuracy"] if "Accuracy" in kept else kept["Stimulus"] == kept["Response"]
    expected = right.groupby(kept["Subj_idx"]).mean().reindex(sorted(set(raw["Subj_idx"])))
    np.testing.assert_allclose(fit.subjects["accuracy"], expected)
    assert (
        fit.subjects.query("status == 'ok'")[["meta_d", "m_ratio", "auroc2"]].notna().all(axis=None)
    )
    assert not fit.subjects["status"].str.contains("no_maximum").any()
    odd = {
        "Rouault_2019": ("24", "no_trials"),
        "Maniscalco_2017_expt1": ("3", "no_errors"),
        "Faivre_2018_bioRxiv": ("20", "below_chance"),
    }
    if name in odd:
        assert odd[name][1] in fit.subjects.set_index("subject")["status"][odd[name][0]]
    if options:
        with pytest.raises(ValueError, match=r"words \(diff, easy\). Give --ratings"):
            metad.fit(path)
