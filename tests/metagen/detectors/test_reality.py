"""Layer 2, against importance sampling and dense linear algebra, and the cut for `present`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from metajax import metagen
from metajax.metagen.detectors import appraisal, reality
from metajax.metagen.detectors.judgement import best_cut
from metajax.metagen.detectors.scores import LEVELS

PRIORS, CATEGORIES = metagen.Priors(), 3
NO_LESSONS = reality.no_lessons(2, CATEGORIES)


def some_cases(count, seed):
    rng = np.random.default_rng(seed)
    features = np.stack([np.full(count, 1.5), rng.normal(0, 0.7, count)], axis=1)
    odds = rng.normal([[3], [0]], 1.5, (2, count))
    return reality.Cases(
        *odds, features, rng.integers(CATEGORIES, size=count), rng.random(count) < 0.8
    )


def design(cases):
    """δ as a linear map of independent standard normals."""
    own = np.eye(CATEGORIES)[cases.category] * PRIORS.reality_category_spread
    return np.hstack([cases.features, own])


def real_given(cases, delta):
    return special.expit(cases.steady + delta * cases.detected) * special.expit(cases.real + delta)


@pytest.mark.parametrize(("answers", "bias"), [(0, 0.002), (20, 0.05)])
def test_probabilities_match_importance_sampling(answers, bias):
    """The bias is that of a Gaussian in place of the posterior, and of the quadrature."""
    cases, rng = some_cases(40, 0), np.random.default_rng(1)
    draws = real_given(cases, rng.normal(size=(100_000, 5)) @ design(cases).T)
    said = rng.random(answers) < draws[0, :answers]
    weight = (0.1 + 0.8 * np.where(said, draws[:, :answers], 1 - draws[:, :answers])).prod(axis=1)
    weight /= weight.sum()
    lessons, _ = reality.learn(NO_LESSONS, cases.take(slice(answers)), said, PRIORS)
    found = reality.probability(cases, reality.believe(lessons, PRIORS))
    error = 0.5 * np.sqrt((weight**2).sum())
    np.testing.assert_allclose(found, weight @ draws, atol=4.5 * error + bias)


def test_thousands_of_answers_converge_and_those_that_say_nothing_teach_nothing():
    cases = some_cases(6000, 0)
    cases = cases._replace(real=np.where(np.arange(6000) < 20, cases.real, -40))
    said = np.arange(6000) < 10
    many, few = (
        reality.learn(NO_LESSONS, cases.take(slice(x)), said[:x], PRIORS)[0] for x in (6000, 20)
    )
    for found, expected in zip(many, few, strict=True):
        np.testing.assert_allclose(found, expected, atol=0.01)


@given(st.integers(0, 2**32 - 1))
def test_the_belief_is_that_of_the_dense_gaussian(seed):
    cases, rng = some_cases(8, seed), np.random.default_rng(seed)
    precision, shift, rows = rng.exponential(size=8), rng.normal(size=8), design(cases)
    covariance = np.linalg.inv(np.eye(5) + rows.T @ (rows * precision[:, None]))
    mean, variance = reality.believe(NO_LESSONS.plus(cases, precision, shift), PRIORS).of(cases)
    np.testing.assert_allclose(mean, rows @ covariance @ rows.T @ shift, atol=1e-9)
    np.testing.assert_allclose(variance, np.diag(rows @ covariance @ rows.T))


def test_questions_go_to_the_doubt_that_matters_and_do_not_repeat_it():
    category = np.repeat([0, 1, 2], [50, 30, 50])
    real = np.where(category == 2, 15.0, 0)  # the last is beyond doubt
    cases = reality.Cases(np.full(130, 20.0), real, np.zeros((130, 2)), category, real < 99)
    chosen = reality.choose(cases, NO_LESSONS, PRIORS, 10)
    assert len(set(chosen)) == 10
    assert category[chosen[0]] == 0
    assert set(category[chosen]) == {0, 1}


def test_only_a_separate_lower_group_of_scores_is_doubted():
    def bump(mean, width):
        shape = np.exp(-(((LEVELS - mean) / width) ** 2) / 2)
        return np.pad(100 * shape / shape.sum(), (0, 2))

    steady = np.stack([bump(0, 0.8) + bump(5, 0.8), 2 * bump(2, 2)])
    census = appraisal.Census(steady, np.zeros(appraisal.KINDS), np.full(2, 100))
    two, one = appraisal.appraise(census, 200, True, PRIORS).lower_group[:, : len(LEVELS)]
    assert two[np.abs(LEVELS) < 1].min() > 0.9
    assert two[LEVELS > 4].max() < 0.05
    assert one.max() < 0.1


@given(st.lists(st.floats(0, 1, width=32), max_size=30), st.floats(0.5, 1, width=32))
def test_no_cut_has_a_better_expected_f1(others, likely):
    probability = np.array([*others, likely], np.float32)

    def f1(cut):
        return (
            2
            * probability[probability >= cut].sum()
            / ((probability >= cut).sum() + probability.sum())
        )

    assert f1(best_cut(probability)) == pytest.approx(max(map(f1, probability)), abs=1e-5)


def test_nothing_is_reported_where_probably_nothing_is():
    assert best_cut(np.array([0.2, 0.05, 0.01])) > 0.2
