"""A user's tables, ready for the kernels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io.reader import Source
from metajax.io.trials import Sources
from metajax.spe import models
from metajax.spe.experiment import RATINGS, Experiment, read_experiment
from metajax.spe.models import Model
from metajax.spe.packing import Group, pack
from metajax.spe.subjects import check_units, read_given, with_sensitivity


class Dataset(NamedTuple):
    experiment: Experiment
    given: pd.DataFrame
    """What the subjects' table says of each of them."""
    groups: list[Group]
    """The arrays: `groups[0].blocks` stacks every subject, unless their sizes differ widely."""

    def responses(self, model: Model) -> np.ndarray:
        """How many choices and ratings of each block the model explains."""
        roles = ["chosen_task", *(RATINGS if model.rate else ())]
        return np.sum([~np.isnan(self.experiment.blocks[x].to_numpy()) for x in roles], axis=0)

    def responded(self, model: Model) -> np.ndarray:
        return np.bincount(self.experiment.blocks["subject"], self.responses(model)) > 0

    def observed(self, model: Model) -> list[Group]:
        """The groups, without the subjects who left nothing to fit."""
        if model.rate and self.experiment.blocks[list(RATINGS)].isna().all(axis=None):
            raise ValueError(f"model {model.name} needs the columns {' or '.join(RATINGS)}")
        responded = self.responded(model)
        groups = [group.select(responded[group.subjects]) for group in self.groups]
        groups = [group for group in groups if len(group.subjects)]
        if not groups:
            raise ValueError(
                "the trials have no `chosen_task` to fit: add that column, name it with --column "
                "chosen_task=NAME, or fit ratings with --model ratings"
            )
        return groups

    def free(self, model: Model) -> tuple[str, ...]:
        """The model's free parameters, less k_conf if confidence was always reported."""
        perceived = (self.experiment.subjects["needs_k_conf"] & self.responded(model)).any()
        return tuple(name for name in model.free if perceived or name != "k_conf")


def load(
    trials: Sources,
    subjects: Source | None = None,
    *,
    model: str | Model = "paper",
    values: Mapping[str, float] | None = None,
    covariates: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    confidence_scale: str | tuple[float, float] | None = None,
    rating_scale: str | tuple[float, float] | None = None,
    subject_per_file: bool = False,
    ignore_case: bool | None = None,
) -> Dataset:
    """Read and check a trial table.

    Args:
        trials: a file, a DataFrame, or a folder or list of subjects' files.
        subjects: a table of `subject` and any of `accuracy`, `k_ch`, parameters and covariates.
        model: whose parameters to look for in `subjects`.
        values: parameters for every subject, in place of those in `subjects`.
        covariates: other columns of `subjects` to read.
        columns: your own name for any role, such as {"subject": "participant"}.
        where: keeps the rows in which a column has a value, or one of a list of values.
        confidence_scale: the values for guessing and for certain; or "probability" or "percent".
        rating_scale: the ratings that mean 0% and 100% right.
        subject_per_file: each file is one subject, named after it, whatever its columns say.
        ignore_case: whether subjects such as Ann and ANN are the same.
    """
    experiment = read_experiment(
        trials,
        columns=columns,
        where=where,
        confidence_scale=confidence_scale,
        rating_scale=rating_scale,
        subject_per_file=subject_per_file,
        ignore_case=ignore_case,
    )
    labels = experiment.subjects["subject"]
    given = read_given(
        subjects, labels, models.model(model), values, covariates=covariates, columns=columns
    )
    if "dot_difference" not in experiment.report["columns"]:
        check_units(experiment.subjects, given)
    people = with_sensitivity(experiment.subjects, given)
    people["status"] = np.where(people["usable"], "ok", "no_accuracy").astype(object)
    experiment = experiment._replace(subjects=people)
    return Dataset(experiment, given, pack(experiment))
