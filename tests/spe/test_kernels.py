import jax
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from metajax import spe
from tests.support import assert_mean


def first_subject(trials, **options):
    return jax.tree.map(lambda x: x[0], spe.load(trials, **options).groups[0].blocks)


def test_a_trajectory_counts_evidence_and_does_not_drift():
    evidence = np.full((5000, 2), [0.7, 1.0], np.float32)
    alpha, beta = spe.trajectory(evidence, prior=spe.Belief(1.0, 2.0))
    np.testing.assert_allclose(alpha, 1 + np.cumsum(evidence, axis=0, dtype=float), rtol=2e-7)
    np.testing.assert_allclose(beta, 2 + np.cumsum(1 - evidence, axis=0, dtype=float), rtol=2e-7)


@pytest.mark.parametrize("name", ["paper", "asymmetric"])
def test_sampled_beliefs_average_to_the_exact_expectation(trials, name):
    ragged = trials.drop(columns="correct").iloc[3:]
    blocks = first_subject(ragged, values={"accuracy": 0.75})
    model = spe.model(name)
    parameters = dict(zip(model.free, [0.012, 0.8, -0.5], strict=False))
    sampled = spe.sample_beliefs(jax.random.key(0), model, parameters, blocks, runs=5001)
    exact = spe.predict_blocks(model, parameters, blocks).beliefs
    for runs, expected in zip(sampled, exact, strict=True):
        assert_mean(np.moveaxis(runs, -1, 0), expected, bias=1e-5)
    # Block 7 is 4 trials of each task with feedback, so alpha is binomial.
    chance = stats.norm.cdf(blocks.k_ch * 24)
    spread = (sampled.alpha[0, 6] - exact.alpha[0, 6]) / (1 if name == "paper" else 1.4)
    assert_mean(spread**2, 4 * chance * (1 - chance))


def test_the_extensions_follow_their_formulas():
    rows = [(1, 1, 1, np.nan), (1, 1, 0, np.nan), (1, 1, 1, np.nan), (2, 0, 1, 0.9), (2, 0, 0, 0.6)]
    table = pd.DataFrame(rows, columns=["task", "feedback", "correct", "confidence"])
    table = table.assign(subject=1, block=1, chosen_task=2, rating_task1=0.7)
    values = {
        "feedback_bias": 0.4,
        "temperature": 1.5,
        "feedback_asymmetry": 1.0,
        "confidence_asymmetry": -0.4,
        "prior_mean": 0.25,
        "prior_strength": 4,
        "rating_precision": 30,
    }
    model = "feedback+temperature+asymmetric+prior+ratings"
    (block,) = spe.predict(table, model=model, values=values).blocks.itertuples()

    first, second = stats.beta(1 + 1.5 * 2, 3 + 0.5 * 1), stats.beta(1 + 0.8 * 1.5, 3 + 1.2 * 0.5)
    p = stats.norm.cdf(1.5 * stats.norm.ppf(first.expect(second.cdf)) + 0.4)
    rating = stats.beta(30 * first.mean(), 30 * (1 - first.mean())).logpdf(0.7)
    assert (block.p_task1, block.log_likelihood) == pytest.approx((p, np.log(1 - p) + rating))


def test_a_users_own_update_sees_the_trials_in_order():
    def forgetting(parameters, belief, evidence, feedback):
        lost = parameters["forgetting"]
        return spe.Belief(evidence - lost * belief.alpha, 1 - evidence - lost * belief.beta)

    model = spe.model().replace("mine", spe.Parameter("forgetting", 0, 0.9, 0), update=forgetting)
    table = pd.DataFrame({"trial": [10, 9], "correct": [1, 0]}).assign(
        subject=1, block=1, task=1, feedback=1
    )
    (block,) = spe.predict(table, model=model, values={"forgetting": 0.5}).blocks.itertuples()
    assert (block.alpha1, block.beta1, block.alpha2) == pytest.approx((2.5, 1.25, 6))
