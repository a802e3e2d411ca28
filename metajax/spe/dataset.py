"""A user's tables, ready for the kernels."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.reader import Source
from metajax.io.trials import Sources
from metajax.spe import models, responses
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
            raise ValueError(
                f"model {model.name} needs the columns {' or '.join(RATINGS)} or, where a block "
                "has one task, rating"
            )
        self.check_order(model)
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
        """The model's free parameters, less those that nothing in the experiment depends on."""
        subjects, blocks, trials, _ = self.experiment
        feedback, choices = trials["feedback"], blocks["chosen_task"].notna().any()
        matters = {
            "k_conf": (subjects["needs_k_conf"] & self.responded(model)).any(),
            "temperature": choices,
            "feedback_bias": choices and feedback.any(),
            "feedback_asymmetry": feedback.any(),
            "confidence_asymmetry": not feedback.all(),
        }
        return tuple(name for name in model.free if matters.get(name, True))

    def for_fitting(self, model: Model) -> Model:
        """Without the parameters and the work that the likelihood does not depend on."""
        choices = self.experiment.blocks["chosen_task"].notna().any()
        choose = model.choose if choices else responses.no_choice
        return dataclasses.replace(model, free=self.free(model), choose=choose)

    def check_order(self, model: Model) -> None:
        """Beliefs can only carry over if it is clear which block came next."""
        if model.carry is None:
            return
        subjects, blocks, trials, _ = self.experiment
        same = blocks["subject"].diff() == 0
        numbered = np.isfinite(cells.to_numbers(cells.arrow(blocks["block"].astype(str)))).all()
        if not numbered and (back := same & (blocks["first_row"].diff() < 0)).any():
            raise ValueError(
                f"model {model.name} needs the blocks' order, but block "
                f"{blocks['block'][back].iloc[0]!r} sorts after one that follows it in the table: "
                "number the blocks"
            )
        if subjects["subject"].is_unique:
            return
        played = trials[["block", "task"]].drop_duplicates()
        played = played.join(blocks[["subject", "first_row"]], on="block")
        played["person"] = subjects["subject"].to_numpy()[played["subject"]]
        runs = played.sort_values("first_row").groupby(["person", "task"])["subject"]
        if (runs.agg(lambda x: (x != x.shift()).sum()) > runs.nunique()).any():
            raise ValueError(
                f"with model {model.name}, beliefs start afresh in each of a subject's conditions, "
                "so those must not take turns from block to block: leave that column out of the "
                "formula"
            )


def load(
    trials: Sources,
    subjects: Source | None = None,
    *,
    model: str | Model = "paper",
    values: Mapping[str, float] | None = None,
    by: Sequence[str] = (),
    no_feedback: bool = False,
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
        subjects: a table of `subject` and any of `accuracy`, `k_ch` and parameters.
        model: whose parameters to look for in `subjects`.
        values: parameters for every subject, in place of those in `subjects`.
        by: columns of conditions. Each of a subject's is then a subject of its own.
        no_feedback: no trial had feedback, so the table needs no such column.
        columns: your own name for any role, such as {"subject": "participant"}.
        where: keeps the rows in which a column has a value, or one of a list of values.
        confidence_scale: the values for guessing and for certain; or "probability" or "percent".
        rating_scale: the ratings that mean 0% and 100% right.
        subject_per_file: each file is one subject, named after it, whatever its columns say.
        ignore_case: whether subjects such as Ann and ANN are the same.
    """
    experiment = read_experiment(
        trials,
        by=by,
        no_feedback=no_feedback,
        columns=columns,
        where=where,
        confidence_scale=confidence_scale,
        rating_scale=rating_scale,
        subject_per_file=subject_per_file,
        ignore_case=ignore_case,
    )
    labels = experiment.subjects["subject"]
    given = read_given(subjects, labels, models.model(model), values, columns=columns)
    if "dot_difference" not in experiment.report["columns"]:
        check_units(experiment.subjects, given)
    people = with_sensitivity(experiment.subjects, given)
    if by:  # k_conf is fitted in this unit, so conditions that differ in it would seem to differ
        people["mean_level"] = people.groupby("subject")["mean_level"].transform("mean")
    people["status"] = np.where(people["usable"], "ok", "no_accuracy").astype(object)
    experiment = experiment._replace(subjects=people)
    return Dataset(experiment, given, pack(experiment))
