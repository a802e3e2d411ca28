import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metajax.bayes.design import design_of
from metajax.bayes.formula import crossing, parse

ROWS = pd.DataFrame(
    itertools.product(range(12), ["high", "low"], ["10", "2", "5"]),
    columns=["subject", "load", "dose"],
).assign(group=lambda x: np.where(x["subject"] < 5, "b", "a"), age=lambda x: x["subject"] ** 2)


@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_effects_are_differences_of_means_even_in_unequal_groups(seed):
    means = np.random.default_rng(seed).normal(size=(2, 2))
    design = design_of(parse("group * load + age"), ROWS)
    y = means[(ROWS["group"] == "b") * 1, (ROWS["load"] == "low") * 1] + 0.1 * ROWS["age"]
    matrix = design.matrix(design.rows)
    found = dict(zip(matrix, np.linalg.lstsq(matrix, y)[0], strict=True))
    ages = pd.Series(np.arange(12) ** 2)
    assert found == pytest.approx(
        {
            "intercept": means.mean() + 0.1 * ages.mean(),
            "group": np.diff(means, axis=0).mean(),
            "load": np.diff(means, axis=1).mean(),
            "age": 0.1 * ages.std(),
            "group:load": np.diff(np.diff(means, axis=0)).item(),
        }
    )
    assert list(design.matrix(design.rows, within=True)) == ["intercept", "load"]


def test_numbers_have_a_slope_unless_they_are_called_a_factor():
    for formula, terms in {"dose": ["dose"], "C(dose)": ["dose[5 - 2]", "dose[10 - 2]"]}.items():
        design = design_of(parse(formula), ROWS)
        assert list(design.matrix(design.rows))[1:] == terms


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("load +", "cannot read"),
        ("load + (1 | subject)", "leave terms"),
        ("load - 1", "intercept"),
        ("group:load", "lower terms"),
        ("log(age)", "a column of its own"),
        ("d_prime ~ load", "cannot choose its outcome"),
        ("group ~ load ~ age", "cannot choose its outcome"),
        ("age + age^2", "squared variable"),
        ("(group + load + age) ** 22", "up to six"),
        ("intercept", "a term's name"),
        ("income", "'1,000' for subject .* cannot mean thousands"),
        ("site", "the same for every subject"),
        ("group + copy", "cannot tell the effect copy"),
        ("worded", r"no value for subject .*3.* \(found 'unknown'\)"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, cause):
    worded = ROWS["age"].astype(str).mask(ROWS["subject"] == 3, "unknown")
    income = (900 + 100 * ROWS["subject"]).map("{:,}".format)
    rows = ROWS.assign(copy=ROWS["group"], worded=worded, income=income, site="here")
    with pytest.raises(ValueError, match=cause):
        design_of(parse(formula), rows)


def test_a_formula_may_start_with_its_outcome_and_quote_any_name():
    assert parse("log(M) ~ (`a|b` + `c~d^2`) ** 2", ["log M"]).columns == ["a|b", "c~d^2"]


def test_levels_with_a_decimal_comma_are_in_the_order_of_their_values():
    rows = ROWS.assign(dose=np.where(ROWS["subject"] < 5, "0,5", "0,25"))
    assert design_of(parse("dose"), rows).factors == {"dose": ["0,25", "0,5"]}


def test_a_condition_with_one_level_is_a_cell_without_an_effect():
    rows = ROWS.query("load == 'low' and dose == '2'")
    design = design_of(crossing(["load"], ["age"]), rows, or_cells=True)
    assert list(design.matrix(design.rows)) == ["intercept", "age"]
    assert list(design.cells().index) == ["low"]
