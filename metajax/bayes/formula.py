"""A formula such as "group * load + anxiety", as terms over a user's columns."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from metajax.io.cells import simplify

_AS_FACTOR = re.compile(r"C\(\s*(?:`([^`]+)`|([\w.]+))\s*\)").fullmatch
_QUOTED = re.compile(r"`[^`]*`")
# Any power but that of a bracket, up to the sixth: the work of expanding one grows exponentially.
_ODD_POWER = re.compile(r"[^)\s]\s*(\*\*|\^)|(\*\*|\^)(?!\s*[1-6](?!\d))").search
_EXAMPLE = 'as in "group * load + anxiety"'


class Formula(NamedTuple):
    terms: tuple[tuple[str, ...], ...] = ()
    """The columns in each main effect and interaction. The intercept is implied."""
    factors: frozenset[str] = frozenset()
    """The columns that are factors even if they hold numbers."""
    slopes: frozenset[str] = frozenset()
    """Those that have a slope even if they hold only two numbers."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(itertools.chain(*self.terms)))

    def __str__(self) -> str:
        return " + ".join(map(":".join, self.terms)) or "1"


def parse(text: str, outcomes: Collection[str] = ()) -> Formula:
    """Only names of columns are taken, so nothing in a formula is ever evaluated as code.

    One of `outcomes` may stand before a tilde, as it would in R.
    """
    import formulaic  # only fits with a formula should pay for this import

    right = _right_side(text, outcomes)
    try:
        parsed = formulaic.SimpleFormula(formulaic.Formula(right))
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise ValueError(
            f"cannot read the formula {text!r}: {cause}. Write it {_EXAMPLE}"
        ) from None
    terms, factors = [], set()
    for term in parsed:
        names = []
        for factor in term.factors:
            if match := _AS_FACTOR(factor.expr):
                names.append(match[1] or match[2])
                factors.add(names[-1])
            elif factor.eval_method.value == "lookup":
                names.append(factor.expr)
            elif factor.expr != "1":
                raise ValueError(
                    f"a formula takes columns and C(column), not {factor.expr!r}: put a "
                    "transformed variable in a column of its own"
                )
        terms.append(tuple(dict.fromkeys(names)))
    if () not in terms:
        raise ValueError(f"the formula {text!r} must keep its intercept")
    return _checked(Formula(tuple(dict.fromkeys(filter(None, terms))), frozenset(factors)))


def crossing(factors: Sequence[str], covariates: Sequence[str]) -> Formula:
    """Every interaction of the factors, and each covariate's slope in each of their cells."""
    sizes = range(len(factors) + 1)
    cells = [x for size in sizes for x in itertools.combinations(factors, size)]
    terms = [*cells[1:], *((*cell, name) for cell in cells for name in covariates)]
    return Formula(tuple(sorted(terms, key=len)), frozenset(factors), frozenset(covariates))


def _right_side(text: str, outcomes: Collection[str]) -> str:
    """The terms, unless the text asks for something that the fit would silently not do."""
    bare = _QUOTED.sub(lambda x: "_" * len(x[0]), text) if isinstance(text, str) else ""
    start = bare.rfind("~") + 1
    if not bare[start:].strip():
        raise ValueError(f"a formula names columns, {_EXAMPLE}, not {text!r}")
    if simplify(text[:start]) not in {"", *map(simplify, outcomes)}:
        raise ValueError(
            f"a formula cannot choose its outcome, as {text!r} does: the fit regresses its own "
            f"parameters. Give only the terms, {_EXAMPLE}"
        )
    if "|" in bare:
        raise ValueError(
            f"leave terms such as (1 | subject) out of the formula {text!r}: every subject has an "
            "intercept, and a slope for whatever varies within subjects"
        )
    if _ODD_POWER(bare):
        raise ValueError(
            f"a power in the formula {text!r} gives the interactions of up to six columns, as in "
            "(a + b + c) ** 2: put a squared variable in a column of its own"
        )
    return text[start:].strip()


def _checked(formula: Formula) -> Formula:
    if "intercept" in formula.columns:
        raise ValueError("a formula cannot name a column `intercept`, which is a term's name")
    names = list(map(simplify, formula.columns))
    if "subject" in names or len(set(names)) < len(names):
        raise ValueError("a formula names each column in one spelling, and does not name `subject`")
    present = set(map(frozenset, formula.terms))
    for term in formula.terms:
        if len(term) > 1 and not all(frozenset(term) - {name} in present for name in term):
            raise ValueError(
                f"the interaction {':'.join(term)} needs its lower terms: write {' * '.join(term)}"
            )
    return formula
