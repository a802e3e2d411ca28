"""`recency`: do a block's last trials weigh more in the choice? (Supplementary Fig. 1.)"""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.io.trials import Sources, read_trials
from metajax.provenance import provenance
from metajax.spe import experiment

QUARTERS = [f"accuracy_diff_q{quarter}" for quarter in range(1, 5)]


class Recency(NamedTuple):
    """What `metajax spe recency` writes."""

    summary: dict[str, Any]
    coefficients: pd.DataFrame


def recency(table: Sources, *, seed: int = 0, **reading: Any) -> Recency:
    """One logistic regression of the choice on each quarter's z-scored difference in accuracy.

    `table` holds trials, or else blocks with `chose_task1` and `accuracy_diff_q1` to `_q4`.
    `reading` is as for `load`. Nothing is random: `seed` is only recorded.
    """
    settings = dict(locals())
    selection: Any = {name: reading.get(name) for name in ("columns", "where")}
    layouts = [["chose_task1", *QUARTERS], experiment.REQUIRED]
    # Blocks are pooled, so whose they are does not matter here.
    blocks, notes = read_trials(
        table, layouts, experiment.OPTIONAL, subject_per_file=True, **selection
    )
    if all(role in blocks for role in layouts[0]):
        frame = pd.DataFrame({name: blocks.numbers(name) for name in QUARTERS})
        frame["chose_task1"] = blocks.one_of("chose_task1", (0, 1), required=False)
    else:
        trials = experiment.read_experiment(table, **reading)
        frame, notes = _quarters(trials), trials.report["warnings"]
    complete = frame.dropna()
    if len(complete) < 10 or (complete.nunique() < 2).any():
        raise ValueError(
            f"{len(complete)} of {len(frame)} blocks have a choice and `correct` for both tasks in "
            "each quarter: the regression needs at least 10, which vary in all of these"
        )
    regressors = (complete[QUARTERS] - complete[QUARTERS].mean()) / complete[QUARTERS].std()
    design = np.column_stack([np.ones(len(complete)), regressors])
    estimate, error = _logistic_regression(design, complete["chose_task1"].to_numpy())
    terms = ["intercept", "q1", "q2", "q3", "q4"]
    found = pd.DataFrame(
        {"term": terms, "coefficient": estimate, "se": error, "z": estimate / error}
    )
    found["p"] = [2 * NormalDist().cdf(-abs(z)) for z in found["z"]]
    counts = {"blocks": len(complete), "blocks_left_out": len(frame) - len(complete)}
    return Recency(
        provenance("spe recency", settings, estimates="float64") | counts | {"warnings": notes},
        found,
    )


def _quarters(data: experiment.Experiment) -> pd.DataFrame:
    """Each task's own trials are cut in four."""
    trials = data.trials
    each = trials.groupby(["block", "task"])
    quarter = (4 * each.cumcount() // each["block"].transform("size")).rename("quarter")
    accuracy = (
        trials["correct"].astype(float).groupby([trials["block"], trials["task"], quarter]).mean()
    )
    cells = pd.MultiIndex.from_product([data.blocks.index, [1, 2], range(4)])
    first, second = accuracy.reindex(cells).to_numpy().reshape(-1, 2, 4).swapaxes(0, 1)
    frame = pd.DataFrame(first - second, columns=QUARTERS)
    return frame.assign(chose_task1=2 - data.blocks["chosen_task"])


def _logistic_regression(design: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and their standard errors, by Newton's method."""
    estimate = np.zeros(design.shape[1])
    for _ in range(25):
        chance = 0.5 + 0.5 * np.tanh(design @ estimate / 2)
        information = design.T * (chance * (1 - chance)) @ design
        if np.linalg.cond(information) > 1e10:
            break
        step = np.linalg.solve(information, design.T @ (outcome - chance))
        estimate += step
        if np.abs(step).max() < 1e-10:
            return estimate, np.sqrt(np.diag(np.linalg.inv(information)))
    raise ValueError("no estimate exists: the quarters repeat each other, or predict every choice")
