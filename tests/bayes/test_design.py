import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metajax.bayes.design import design_of
from metajax.bayes.formula import parse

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
        ("group + copy", "cannot tell the effect copy"),
        ("worded", r"no value for subject .*3.* \(found 'unknown'\)"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, cause):
    worded = ROWS["age"].astype(str).mask(ROWS["subject"] == 3, "unknown")
    with pytest.raises(ValueError, match=cause):
        design_of(parse(formula), ROWS.assign(copy=ROWS["group"], worded=worded))
