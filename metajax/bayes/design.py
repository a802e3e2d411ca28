"""A formula over a table of subjects and their conditions, as matrices.

Every column of the matrix is centred, so each effect is averaged over the other factors. A factor's
columns are the differences of its levels from the first, and a covariate is standardised.
"""

import dataclasses
import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from metajax import batch
from metajax.bayes.formula import Formula, crossing, parse
from metajax.io import cells
from metajax.io.reader import Source, read_subjects

MOST_CELLS, MOST_WITHIN_SUBJECTS = 64, 12
_FEWEST_SUBJECTS_FOR_A_SPREAD = 5


class Factor(NamedTuple):
    levels: list[str]

    def columns(self, name: str, values: pd.Series) -> dict[str, np.ndarray]:
        first, *others = self.levels
        titles = [f"{name}[{x} - {first}]" if others[1:] else name for x in others]
        coded = ((values == x).to_numpy() - 1 / len(self.levels) for x in others)
        return dict(zip(titles, coded, strict=True))


class Covariate(NamedTuple):
    mean: float
    sd: float

    def columns(self, name: str, values: pd.Series) -> dict[str, np.ndarray]:
        return {name: (values.to_numpy(float) - self.mean) / self.sd}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Regressors:
    """What the sampler needs. Rows and subjects are padded, so that similar data compile once."""

    fixed: np.ndarray
    """`[effect, row]`, with the intercept first."""
    varying: np.ndarray
    """The rows of `fixed` for which each subject has a coefficient of their own."""
    subject: np.ndarray
    groups: np.ndarray
    """`[group, subject]`: 1 where the subject is in the group, which has spreads of its own."""
    residual: bool = dataclasses.field(metadata={"static": True})
    """Whether a subject has more rows than coefficients, so that rows vary about them."""


@dataclasses.dataclass(frozen=True)
class Design:
    formula: Formula
    rows: pd.DataFrame
    """`subject` and the formula's columns, for each unit that has a value of its own."""
    variables: Mapping[str, Factor | Covariate]
    within: frozenset[str]
    """The columns that vary within some subject."""

    @property
    def factors(self) -> dict[str, list[str]]:
        """Their levels, by name."""
        return {name: x.levels for name, x in self.variables.items() if isinstance(x, Factor)}

    @property
    def covariates(self) -> dict[str, Covariate]:
        return {name: x for name, x in self.variables.items() if isinstance(x, Covariate)}

    def matrix(self, rows: pd.DataFrame, *, within: bool = False) -> pd.DataFrame:
        """`[row, effect]`; or just the intercept and the effects that lie `within` subjects."""
        coded = {name: x.columns(name, rows[name]) for name, x in self.variables.items()}
        columns: dict[str, np.ndarray] = {"intercept": np.ones(len(rows))}
        for term in self.formula.terms:
            if not within or self.within.issuperset(term):
                for parts in itertools.product(*(coded[name].items() for name in term)):
                    titles, values = zip(*parts, strict=True)
                    columns[":".join(titles)] = np.prod(values, axis=0)
        return pd.DataFrame(columns)

    def cells(self) -> pd.DataFrame:
        """Each combination of levels that occurs, at the covariates' means, indexed by its name."""
        codes = {name: pd.Categorical(self.rows[name], x) for name, x in self.factors.items()}
        found = pd.DataFrame(codes, range(len(self.rows) if codes else 1))
        found = found.drop_duplicates().sort_values(list(codes)).astype(str)
        found.index = pd.Index(label(found, self.factors))
        means = {name: x.mean for name, x in self.covariates.items()}
        return pd.concat([found, pd.DataFrame(means, found.index)], axis=1)

    def group_of(self, rows: pd.DataFrame) -> np.ndarray:
        """Cells of the factors between subjects, unless some are too small to have a spread."""
        between = [name for name in self.factors if name not in self.within]
        sizes = pd.Series(label(self.rows.drop_duplicates("subject"), between)).value_counts()
        if sizes.min() < _FEWEST_SUBJECTS_FOR_A_SPREAD:
            return np.zeros(len(rows), int)
        return sizes.index.sort_values().get_indexer(pd.Index(label(rows, between)))

    def regressors(self, *, rows: int = 0, subjects: int = 0) -> Regressors:
        """Padded to at least this many `rows` and `subjects`."""
        subject, names = pd.factorize(self.rows["subject"])
        spare = batch.padded_length(max(rows, len(subject))) - len(subject)
        fixed, varying = (
            np.pad(self.matrix(self.rows, within=x).to_numpy().T, [(0, 0), (0, spare)])
            for x in (False, True)
        )
        group = self.group_of(self.rows)
        groups = np.zeros((group.max() + 1, batch.padded_length(max(subjects, len(names)))))
        groups[group, subject] = 1
        residual = bool(np.bincount(subject).max() > len(varying))
        return Regressors(fixed, varying, np.pad(subject, (0, spare)), groups, residual)

    def describe(self) -> dict[str, object]:
        """For a summary: what each effect's sign and unit mean."""
        return {
            "formula": str(self.formula),
            "levels": self.factors,
            "covariates": {name: x._asdict() for name, x in self.covariates.items()},
            "within_subjects": [name for name in self.variables if name in self.within],
        }


def label(rows: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    return [" ".join(map(str, x)) for x in rows[list(columns)].to_numpy()]


def design_of(formula: Formula, rows: pd.DataFrame, *, or_cells: bool = False) -> Design:
    """From `subject` and the formula's columns, as text or numbers.

    With `or_cells`, factors that are not fully crossed become one factor of their cells, and a
    factor may have a single level.
    """
    rows = rows[["subject", *formula.columns]].reset_index(drop=True)
    if (subjects := rows["subject"].nunique()) < 2:
        raise ValueError(f"a hierarchical fit needs two subjects that it can use, not {subjects}")
    variables, within = {}, set()
    for name in formula.columns:
        if rows.groupby("subject")[name].nunique().max() > 1:
            within.add(name)
        rows[name], variables[name] = _variable(formula, rows, name, within=name in within)
        if rows[name].nunique() < 2 and not (or_cells and name in formula.factors):
            raise ValueError(f"{name!r} is the same for every subject that the fit can use")
    design = Design(formula, rows, variables, frozenset(within))
    crossed = math.prod(map(len, design.factors.values()))
    if or_cells and len(design.cells()) < crossed:
        joined = " ".join(design.factors)
        rows[joined] = label(rows, design.factors)
        terms = (
            tuple(dict.fromkeys(joined if x in design.factors else x for x in term))
            for term in formula.terms
        )
        one = formula._replace(terms=tuple(dict.fromkeys(terms)), factors=frozenset([joined]))
        return design_of(one, rows)
    _check(design)
    return design


def _variable(
    formula: Formula, rows: pd.DataFrame, name: str, *, within: bool
) -> tuple[pd.Series, Factor | Covariate]:
    texts = rows[name].astype(str).fillna("")
    absent = texts.str.lower().isin(["", *cells.NOT_AVAILABLE])
    numbers = pd.Series(cells.to_numbers(cells.arrow(texts)))
    # A word among numbers, such as "unknown", must not turn a covariate into a factor.
    numeric = name not in formula.factors and (numbers.notna().all() or numbers.nunique() > 2)
    if numeric or name in formula.slopes:
        absent = ~np.isfinite(numbers)
    if absent.any():
        found = f" (found {text!r})" if (text := texts[absent].iloc[0]) else ""
        raise ValueError(
            f"{name!r} has no value for subject {rows['subject'][absent].iloc[0]!r}{found}"
        )
    if name in formula.slopes or (numeric and numbers.nunique() > 2):
        if (doubtful := cells.has_doubtful_comma(cells.arrow(texts))).any():
            raise ValueError(
                f"{name!r} is {texts[doubtful].iloc[0]!r} for subject "
                f"{rows['subject'][doubtful].iloc[0]!r}: expected a number whose comma cannot mean "
                "thousands"
            )
        each = numbers if within else numbers[~rows["subject"].duplicated()]
        return numbers, Covariate(float(each.mean()), float(each.std()))
    if numeric:
        texts = texts.groupby(numbers).transform("first")
    levels = cells.natural_order(texts.unique())
    # Numbers go by their values, also where they have a decimal comma.
    return texts, Factor(sorted(levels, key=cells.to_number) if numbers.notna().all() else levels)


def check_conditions(rows: pd.DataFrame) -> None:
    if (count := rows["subject"].value_counts().max()) > MOST_WITHIN_SUBJECTS:
        raise ValueError(
            f"a hierarchical fit takes up to {MOST_WITHIN_SUBJECTS} conditions within a subject, "
            f"not {count:,}. Cut a variable that changes with every trial into a few levels"
        )


def _check(design: Design) -> None:
    if (count := len(design.cells())) > MOST_CELLS:
        raise ValueError(f"a hierarchical fit takes up to {MOST_CELLS} conditions, not {count:,}")
    check_conditions(design.rows)
    matrix = design.matrix(design.rows)
    for count, name in enumerate(matrix, start=1):
        if np.linalg.matrix_rank(matrix.iloc[:, :count].to_numpy()) < count:
            raise ValueError(
                f"the data cannot tell the effect {name} from those before it in {design.formula}: "
                "a combination of levels has no usable subject, or two columns say the same"
            )


def read_terms(
    formula: str | None,
    by: Sequence[str],
    covariates: Sequence[str],
    subjects: Source | None,
    columns: Mapping[str, str] | None,
    outcomes: Collection[str],
) -> tuple[Formula, list[str], pd.DataFrame]:
    """The formula, the columns to read from the trials, and the traits as text, by subject.

    Without a formula, `by` and `covariates` are crossed. A formula's columns come from the table of
    `subjects` if it has them, and otherwise from the trials. `outcomes` is as for `parse`.
    """
    if formula is not None and covariates:
        raise ValueError("give --formula or --covariate, not both: a formula can name covariates")
    terms = crossing(by, covariates) if formula is None else parse(formula, outcomes)
    spelling = {cells.simplify(name): name for name in terms.columns}
    by = [spelling.get(cells.simplify(name), name) for name in by]
    others, traits = [name for name in terms.columns if name not in by], pd.DataFrame()
    if subjects is not None and others:
        table, subject = read_subjects(subjects, covariates, others, columns)
        for name in covariates:
            table.numbers(name)  # an error that names the row, if a covariate holds words
        found = {x: np.asarray(table.texts(x, required=False)) for x in others if x in table}
        traits = pd.DataFrame(found, subject)
    return terms, [*by, *(name for name in others if name not in traits)], traits


def with_traits(keys: pd.DataFrame, traits: pd.DataFrame) -> pd.DataFrame:
    return keys.join(traits, on="subject") if len(traits.columns) else keys
