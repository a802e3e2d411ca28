"""`compare` and model recovery. Three difficulties and ratings throughout compile one program."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import special

from metajax import metad, plots
from metajax.metad import confidence
from metajax.metad.confidence import ranking
from metajax.metad.confidence.ordering import hardest_first
from tests.metad.confidence.tables import drawn, frame, ideal, without
from tests.support import assert_mean

EXPECTED = ideal([0.6, 1.2, 2.0], 3)
TABLE, EVERY = drawn(EXPECTED, 0), slice(None)
NESTED = [
    *((x, "SDT") for x in ("ITGc", "ITGcm", "GN", "PDA", "logN")),
    ("WEV", "GN"),
    ("WEV", "RCE"),
]
FLAGGED = {
    "empty_cells": without(TABLE, (0, 0, 1, 2)),
    "unused_ratings": without(TABLE, (..., 1)),
    "two_ratings": without(TABLE, (..., 2)),
    "errorless_level": without(TABLE, (2, 0, 1), (2, 1, 0)),
    "one_stimulus_level": without(TABLE, (0, 0)),
    "few_trials": drawn(EXPECTED, 1, trials=4),
    "reversed": TABLE[..., ::-1],
    "below_chance": TABLE[:, ::-1],
}
BLANK = {
    "no_trials": 0 * TABLE,
    "one_stimulus": without(TABLE, (EVERY, 0)),
    "one_response": without(TABLE, (EVERY, EVERY, 0)),
    "one_rating": without(TABLE, (..., slice(1, None))),
    "too_few_trials": drawn(EXPECTED, 1, trials=1),
}


@pytest.mark.parametrize(
    ("name", "ratings"), [("shekhar3", 3), pytest.param("rausch", 5, marks=pytest.mark.slow)]
)
def test_fits_reach_the_best_known_maxima(name, ratings, data):
    result = metad.compare(data / f"confidence/{name}_counts.csv", padding=0.5 / ratings)
    fits = result.fits.astype({"subject": int})
    best = fits[["subject", "model"]].merge(pd.read_csv(data / f"confidence/{name}_best.csv"))
    np.testing.assert_allclose(fits["log_likelihood"], best["log_likelihood"], atol=0.001)
    assert fits["parameters"].tolist() == best["k"].tolist()
    without_noise = (best["sigma"] < 0.002) | (best["b"] < 1e-5)
    assert fits["status"][without_noise].str.contains("(?:sigma|w|b)_on_bound").all()


def test_scores_are_statconfrs(data):
    result = metad.compare(data / "confidence/shekhar3_counts.csv", padding=1 / 6)
    fits = result.fits.query("subject == '1'")
    theirs = fits[["model"]].merge(pd.read_csv(data / "confidence/shekhar3_statconfr.csv"))
    gain = theirs[["aic", "bic"]].to_numpy() - fits[["aic", "bic"]].to_numpy()
    assert ((gain > -1e-4) & (gain < 0.03)).all()  # its PDA stops short of the bound
    estimates = list(fits.columns[fits.columns.get_loc("d_1") :])
    np.testing.assert_allclose(fits[estimates], theirs[estimates], atol=0.01)


@pytest.mark.parametrize(
    "model",
    [pytest.param(x, marks=[] if x == "WEV" else pytest.mark.slow) for x in confidence.MODELS],
)
def test_a_model_finds_its_own_parameters(model):
    design = {"model": model, "n_subjects": 1, "n_ratings": 3, "trials": 300_000}
    _, trials, truth = metad.simulate_model(**design)
    counts = trials.rename(columns={"confidence": "rating"}).value_counts().reset_index()
    result = metad.compare(counts)
    fit, names = result.fits.query("model == @model"), list(truth.columns[2:])
    np.testing.assert_allclose(fit[names], truth[names], atol=0.06)  # standard errors reach 0.015
    np.testing.assert_allclose(trials["confidence"].value_counts(normalize=True), 1 / 3, atol=0.005)
    assert result.summary["best"] == model
    own = result.predictions.query("model == @model")
    np.testing.assert_allclose(own["predicted"], own["observed"], atol=0.03)


@pytest.mark.parametrize("padding", [1 / 6, 0])
def test_awkward_subjects_are_flagged_and_stop_nobody(padding):
    usual = {f"usual {seed}": drawn(EXPECTED, seed) for seed in range(8)}
    result = metad.compare(frame(usual | FLAGGED | BLANK), padding=padding)
    fits = result.fits.set_index("subject")
    for flag in FLAGGED | BLANK:
        assert all(flag in status.split("+") for status in fits.loc[flag, "status"]), flag
        assert (fits.loc[flag, ["log_likelihood", "bic", "c"]].isna() == (flag in BLANK)).all(
            axis=None
        )
    assert not fits["status"].str.contains("not_converged").any()
    assert result.summary["subjects_ranked"] == len(usual) + len(FLAGGED) - 2
    heights = result.fits.pivot(index="subject", columns="model", values="log_likelihood").dropna()
    for model, simpler in NESTED:
        assert (heights[model] > heights[simpler] - 1e-6).all()
    alone = metad.compare(frame({"usual 0": TABLE}), padding=padding).fits
    np.testing.assert_allclose(alone["bic"], fits.loc["usual 0", "bic"])


@pytest.mark.parametrize("model", ["SDT", "RCE"])
def test_the_true_model_wins_a_short_study_with_an_easy_level(model):
    design = {"d_prime": [1, 2.5, 4], "n_ratings": 3, "trials": 100, "n_subjects": 30}
    trials = metad.simulate_model(model=model, **design).trials
    best = metad.compare(trials, models=["SDT", "RCE"]).models.iloc[0]
    assert best["model"] == model
    assert best["exceedance"] > 0.95


def test_bounds_are_reported():
    fits = metad.compare(frame({"a": ideal([1.2, 1.0, 2.0], 3)}), models="SDT").fits.iloc[0]
    assert (fits["status"], fits["d_1"]) == ("d_on_bound", fits["d_2"])
    sharper = TABLE.copy()
    sharper[:, [0, 1], [1, 0], 1:] //= 3
    fits = metad.compare(frame({"a": sharper}), models=["GN", "logN", "ITGcm"]).fits
    assert ["sigma_on_bound" in status for status in fits["status"]] == [True, True, False]


def test_a_missing_level_gets_no_padding_and_no_parameter():
    result = metad.compare(frame({"a": without(TABLE, 0, 1)}), padding=1 / 6)
    fits = result.fits.set_index("model")
    assert fits.loc[["SDT", "GN", "WEV"], "parameters"].tolist() == [6, 7, 7]
    assert fits[["d_1", "d_2", "w"]].isna().all(axis=None)
    padded = TABLE[2] + 1 / 6
    saturated = (padded * np.log(padded / padded.sum(axis=(1, 2), keepdims=True))).sum()
    assert saturated - 8 < fits.loc["GN", "log_likelihood"] <= saturated
    assert result.models.set_index("model")["frequency"].isna().idxmax() == "WEV"


@pytest.mark.parametrize("levels", [[9, 5, 1], ["hard", "medium", "easy"], [2, 3, 1]])
def test_the_names_of_the_difficulties_change_no_fit(levels):
    plain, renamed = (metad.compare(frame({"a": 2 * EXPECTED}, x)) for x in (None, levels))
    np.testing.assert_allclose(renamed.fits["bic"], plain.fits["bic"])
    assert renamed.summary["hardest_first"] == list(map(str, levels))
    d = renamed.fits[[f"d_{sorted(levels).index(level) + 1}" for level in levels]]
    np.testing.assert_allclose(d, plain.fits[["d_1", "d_2", "d_3"]])


@pytest.mark.parametrize("direction", [1, -1])
def test_subjects_with_their_own_levels_keep_them_in_order(direction):
    own = ideal([0.5, 1.2, 2.4][::direction], 3)
    tables = np.zeros((12, 5, *own.shape[1:]))
    tables[:3, :3] = tables[3:, 2:] = own
    order, reordered = hardest_first(tables, list("12345"))
    assert (order.tolist(), reordered) == ([0, 1, 2, 3, 4][::direction], False)


def test_a_level_without_a_number_leaves_the_numbers_in_order():
    table = ideal([0.5, 0.45, 2, 1], 3)
    assert hardest_first(table[None], ["1", "2", "3", "missing"])[0].tolist() == [0, 1, 3, 2]


def test_the_figure_shows_the_table_and_keeps_text_as_text():
    result = metad.compare(frame({"a": TABLE}, ["$a", r"$\b$", "c"]), models=["SDT", "RCE"])
    figure = plots.confidence(result)
    figure.draw_without_rendering()
    right = TABLE[:, 0, 0] + TABLE[:, 1, 1]
    np.testing.assert_allclose(
        figure.axes[0].lines[0].get_ydata(), right @ [1, 2, 3] / right.sum(1)
    )
    nobody = metad.compare(frame({"a": BLANK["one_rating"]}))
    assert (nobody.summary["best"], plots.confidence(nobody)) == (None, None)


def test_the_figure_keeps_long_labels_apart_and_skips_an_errorless_level():
    table, levels = without(TABLE, (0, 0, 1), (0, 1, 0)), [f"WWWWWWW {x}" for x in "abc"]
    result = metad.compare(frame({"a": table}, levels), models=["SDT", "RCE", "GN"])
    figure = plots.confidence(result)
    figure.draw_without_rendering()
    first, *others = (x.get_window_extent() for x in figure.axes[0].get_xticklabels())
    assert not first.count_overlaps(others)
    assert np.isfinite(figure.axes[0].lines[-1].get_ydata()).tolist() == [True, True]


@pytest.mark.parametrize("wins", [(7, 2, 0), (1, 1, 1), (5000, 4900, 3)])
def test_selection_is_exact_when_each_subject_is_certain(wins):
    evidence = -1e3 * (1 - np.repeat(np.eye(3), wins, axis=0)) - 1e4
    found, counts = ranking.select(evidence), np.add(wins, 1)
    np.testing.assert_allclose(found.frequency, counts / counts.sum())
    draws = np.random.default_rng(0).dirichlet(counts, 100_000)
    assert_mean(np.eye(3)[draws.argmax(axis=1)], found.exceedance, bias=1e-6)
    varied = special.gammaln(counts).sum() - special.gammaln(counts.sum()) + np.log(2)
    assert found.omnibus_risk == pytest.approx(special.expit(-sum(wins) * np.log(3) - varied))


def test_recovery_tells_models_apart_and_resumes(tmp_path):
    design = {"models": ["SDT", "WEV"], "n_ratings": 3, "n_subjects": 5, "experiments": 3}
    design |= {"trials": [6, 3000], "checkpoint": tmp_path / "kept"}
    result, shown = metad.recover_models(**design), []
    confusion = result.confusion.set_index(["unit", "trials"])[design["models"]].sort_index()
    np.testing.assert_array_equal(confusion.loc["group", 3000], np.eye(2))
    assert (confusion.loc["subject", 6] == 0).all(axis=None)
    assert "30 simulated subjects could not be fitted" in result.summary["warnings"][0]
    again = metad.recover_models(**design, progress=shown.append)
    assert (shown, again.experiments.equals(result.experiments)) == ([100], True)


def test_a_pilot_gives_the_design_and_the_parameters():
    pilot = frame({"a": without(TABLE, 1), "b": 2 * TABLE, "c": 0 * TABLE}, [30, 20, 10])
    _, trials, truth = metad.simulate_model(pilot, model="GN")
    sizes = trials.groupby(["subject", "difficulty"]).size()
    assert sizes.tolist() == [1000, 1000, 2000, 2000, 2000]
    fits = metad.compare(pilot, models="GN").fits[:2]
    np.testing.assert_allclose(truth.iloc[:, 2:], fits[truth.columns[2:]])
    assert len(metad.simulate_model(pilot, n_subjects=5, trials=101).trials) == 505


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["SDT"]}, "two different models"),
        ({"models": ["logWEV"]}, "logWEV is WEV"),
        ({"d_prime": [2, 1]}, "rising"),
        ({"values": {"SDT.m": 1}}, "is named 'SDT.m'"),
        ({"padding": -1}, "padding must be"),
        ({"by": "task"}, "none is given"),
        ({"pilot": frame({"a": TABLE}), "n_ratings": 3}, "leave out either"),
    ],
)
def test_bad_designs_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        metad.recover_models(**{"n_ratings": 3, **options})


@pytest.mark.slow
def test_the_kernel_batches_and_runs_in_float32():
    tables = {seed: drawn(EXPECTED, seed) for seed in range(6)}
    fits = jax.jit(jax.vmap(confidence.fit_models))(np.float32(list(tables.values())) + 1 / 6)
    expected = metad.compare(frame(tables), padding=1 / 6).fits.groupby("model")["log_likelihood"]
    for model, heights in expected:
        np.testing.assert_allclose(fits[model].log_likelihood, heights, atol=0.02)
        assert fits[model].converged.all()
