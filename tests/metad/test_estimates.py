import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from metajax import metad
from tests.support import SIGMAS, assert_mean


def probabilities(meta_d, boundary, gaps, sd_ratio=1.0):
    """P(stimulus, response, rating | stimulus), from the criteria on the axis of evidence."""
    below, above = np.cumsum(gaps, axis=1)
    edges = np.r_[-np.inf, boundary - below[::-1], boundary, boundary + above, np.inf]
    cdf = stats.norm.cdf(edges, [[-meta_d / 2], [meta_d / 2]], [[1], [1 / sd_ratio]])
    first, second = np.split(np.diff(cdf), 2, axis=1)
    return np.stack([first[:, ::-1], second], axis=1)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_the_maximum_is_scipys(seed):
    rng = np.random.default_rng(seed)
    shares = probabilities(
        rng.uniform(1, 2.5), rng.uniform(-0.5, 0.5), rng.uniform(0.2, 0.8, (2, 3))
    )
    counts = np.stack([rng.multinomial(60, each.ravel()).reshape(2, 4) for each in shares])
    padded = counts + 1 / 8
    z = stats.norm.ppf(padded[:, 1].sum(axis=1) / padded.sum(axis=(1, 2)))

    def loss(x):
        p = probabilities(x[0], -x[0] * z.sum() / 2 / (z[1] - z[0]), np.exp(x[1:]).reshape(2, 3))
        return -(padded * np.log(p / p.sum(axis=2, keepdims=True))).sum()

    best, ours = optimize.minimize(loss, np.r_[1, np.full(6, -0.7)]), metad.fit_counts(counts)
    assert (ours.meta_d, ours.log_likelihood) == pytest.approx((best.x[0], -best.fun), abs=5e-3)


@pytest.mark.parametrize("sd_ratio", [1.0, 0.7])
def test_an_ideal_observer_has_an_m_ratio_of_one(sd_ratio):
    counts = 1e6 * probabilities(1.6, 0.3, np.array([[0.4, 0.5], [0.7, 0.3]]), sd_ratio)
    with jax.enable_x64():
        found = jax.device_get(metad.fit_counts(counts, sd_ratio=sd_ratio))
    d_a = 1.6 / np.sqrt((1 + sd_ratio**-2) / 2)
    assert (found.d_prime, found.meta_d) == pytest.approx((d_a, d_a), abs=1e-3)


def test_each_response_is_fitted_from_its_own_trials():
    gaps, answers = np.full((2, 2), 0.6), probabilities(1.5, 0, np.full((2, 2), 0.6)).sum(axis=2)
    shares = np.stack([probabilities(d, 0, gaps)[:, r] for r, d in enumerate([0.6, 1.9])], axis=1)
    counts = np.rint(1e5 * shares * (answers / shares.sum(axis=2))[..., None])
    vectors = np.concatenate([counts[:, 0, ::-1], counts[:, 1]], axis=1)
    (row,) = metad.fit(metad.from_vectors(*vectors), response_specific=True).subjects.itertuples()
    assert (row.meta_d_s1, row.meta_d_s2) == pytest.approx((0.6, 1.9), abs=2e-3)


def test_the_other_measures_match_their_definitions():
    trials = metad.simulate(n_subjects=1, trials=200, rating_noise=0.3).trials
    assert len(trials) == 200
    (row,) = metad.fit(trials).subjects.itertuples()
    right, rating = (
        (trials["stimulus"] == trials["response"]).to_numpy(),
        trials["confidence"].to_numpy(),
    )
    signs = np.sign(rating[right][:, None] - rating[~right])
    assert row.gamma == pytest.approx(signs.sum() / abs(signs).sum())
    assert row.phi == pytest.approx(np.corrcoef(right, rating)[0, 1])
    assert row.delta_conf == pytest.approx(rating[right].mean() - rating[~right].mean())
    assert row.mean_confidence == pytest.approx(rating.mean())


def test_intervals_cover_and_pooling_lowers_the_error():
    design = {"log_m_ratio_sd": 0.3, "interval": 0.9}
    many = metad.recover(n_subjects=2000, experiments=1, **design).recovery
    assert many["coverage"].between(0.85, 0.95).all()
    result = metad.recover(experiments=2, hierarchical=True, **design)
    errors = result.recovery.query("parameter == 'meta_d'").set_index("method")["rmse"]
    assert errors["hierarchical"] < 0.8 * errors["mle"]
    pooled = result.estimates.query("parameter == 'm_ratio' and method == 'hierarchical'")
    assert_mean(pooled["true"].between(pooled["low"], pooled["high"]), 0.9)


@pytest.mark.parametrize("within", [True, False])
@pytest.mark.slow
def test_conditions_groups_and_traits(within):
    design = {
        "n_subjects": 12,
        "trials": 1000,
        "d_prime_sd": 0.1,
        "criteria": [0.7],
        "log_m_ratio_sd": 0.3,
    }
    first, second = (metad.simulate(m_ratio=m, seed=0, **design) for m in (0.6, 1.0))
    shift = 0 if within else 100
    later = second.trials.assign(drug="on", subject=second.trials["subject"] + shift)
    trials = pd.concat([first.trials.assign(drug="off"), later])
    trait = first.subjects[["subject"]].assign(age=np.log(first.subjects["m_ratio"]))
    traits = (
        {}
        if within
        else {
            "subjects": pd.concat([trait, trait.assign(subject=trait["subject"] + shift)]),
            "covariates": "age",
        }
    )
    group = metad.fit(trials, method="hierarchical", by="drug", **traits).group.set_index(
        "parameter"
    )
    expected = {"log_difference[on - off]": np.log(1 / 0.6)} | (
        {} if within else {"slope_age[on]": trait["age"].std()}
    )
    for name, value in expected.items():
        assert abs(group["mean"][name] - value) < SIGMAS * group["sd"][name] < 1.5 * value
    assert (
        group["low"].get("correlation[off, on]", np.nan) > 0
        if within
        else "correlation[off, on]" not in group.index
    )
