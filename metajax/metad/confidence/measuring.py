"""`measures`: from trials to every standard measure of each subject's metacognition."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_choice, check_count, check_level, check_seed
from metajax.io.trials import Sources
from metajax.metad import status
from metajax.metad.confidence import association, battery, flags
from metajax.metad.confidence.bootstrap import intervals
from metajax.metad.counting import load
from metajax.numerics.precision import best_float
from metajax.provenance import provenance

_FEWEST_RESAMPLES, _MOST_RESAMPLES = 20, 10_000
_FEW_TRIALS_IN_A_LEVEL = 30


class Measures(NamedTuple):
    """What `metajax metad measures` writes."""

    summary: dict[str, Any]
    measures: pd.DataFrame
    """A row for each subject and condition."""
    levels: pd.DataFrame | None
    """With several difficulties: the same for each of them."""
    bins: pd.DataFrame | None
    """Where confidence was cut into quantiles: the values in each subject's bins."""


def measures(
    trials: Sources,
    *,
    only: Sequence[str] = (),
    bootstrap: int = 0,
    interval: float = 0.95,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Measures:
    """Compute the 17 measures of Rahnev (2025) and the meta-I family.

    Args:
        trials: trials or counts: a file, a DataFrame, or a folder or list of subjects' files.
        only: the measures to compute, if not all.
        bootstrap: how many resamples give each measure an interval.
        interval: the probability that intervals hold.
        seed: for the resamples.
        progress: called with the percentage of the resamples that are done.
        reading: `by`, `difficulty` and the other arguments of `load`.
    """
    settings: dict[str, object] = {
        "trials": trials,
        "only": only,
        "bootstrap": bootstrap,
        "interval": interval,
    }
    settings |= {"seed": check_seed(seed), "reading": reading}
    names = [only] if isinstance(only, str) else list(dict.fromkeys(only or battery.MEASURES))
    for name in names:
        check_choice("measure", name, battery.MEASURES)
    if bootstrap != 0:
        check_count("bootstrap", bootstrap, least=_FEWEST_RESAMPLES, most=_MOST_RESAMPLES)
    level, data = check_level(interval), load(trials, **reading)
    keys, counts = data.tables[data.keys], data.by_level

    scores = battery.score(counts, names)
    ends = intervals(counts, scores.values, bootstrap, level, seed, progress) if bootstrap else {}
    table, levels = _table(keys, counts, scores, ends, data.reversed), None
    on_own_scale = data.tables["mean_confidence"].to_numpy()
    table.insert(list(table).index("mean_rating"), "mean_confidence", on_own_scale)
    if counts.shape[1] > 1 and counts.any():
        flags.refuse_taken_names(data.keys, ["level"])
        owner, index = np.nonzero(counts.sum(axis=(2, 3, 4)))
        named = keys.take(owner).assign(level=np.array(data.difficulties)[index])
        alone = counts[owner, index, None]
        levels = _table(named, alone, battery.score(alone, names), {}, data.reversed[owner])
    summary = {
        **provenance("metad measures", settings, estimates=best_float()),
        **data.report,
        "subjects": int(table["subject"].nunique()),
        "status": table["status"].value_counts().to_dict(),
    }
    return Measures(summary, table, levels, data.bins)


@np.errstate(invalid="ignore")
def _table(
    keys: pd.DataFrame,
    counts: np.ndarray,
    scores: battery.Scores,
    ends: Mapping[str, np.ndarray],
    backwards: np.ndarray,
) -> pd.DataFrame:
    marks = flags.flags_of(counts).assign(reversed=backwards, level_left_out=False)
    trials, (d_prime, criterion) = counts.sum(axis=(2, 3, 4)), flags.type_one(counts)
    several = (trials > 0).sum(axis=1) > 1
    marks["level_near_chance"] = several & (d_prime < battery.LEAST_D_PRIME).any(axis=1)
    marks["few_trials"] |= ((trials > 0) & (trials < _FEW_TRIALS_IN_A_LEVEL)).any(axis=1)
    blanks: list[dict[str, list[str]]] = [{} for _ in range(len(keys))]
    for name, own in scores.reasons.items():
        masks, words = np.array(list(own.values())), list(own)
        defined = ~np.isnan(scores.values[name])
        marks["level_left_out"] |= defined & masks.any(axis=0)
        for table in np.flatnonzero(~defined):
            blanks[table].setdefault(words[masks[:, table].argmax()], []).append(name)
        for table in np.flatnonzero(defined & np.isnan(ends.get(f"{name}_low", 0))):
            blanks[table].setdefault("undefined_in_resamples", []).append(f"{name}'s interval")
    for why in sorted({why for each in blanks for why in each}):
        marks[why] = np.array([why in each for each in blanks]) | marks.get(why, False)
    for name, mask in scores.on_bound.items():
        marks[f"{name}_on_bound"] = mask

    total, rating = trials.sum(axis=1), np.arange(1, counts.shape[-1] + 1)
    columns = {
        **scores.values,
        "d_prime": flags.mean_over_levels(d_prime, trials),
        "criterion": flags.mean_over_levels(criterion, trials),
        "mean_rating": counts.sum(axis=(1, 2, 3)) @ rating / total,
        "accuracy": association.right_and_wrong(counts)[0].sum(axis=(1, 2)) / total,
        "trials": total.astype(int),
        **ends,
        "status": status.words(marks),
        "undefined": [
            "; ".join(f"{why}: {', '.join(x)}" for why, x in each.items()) for each in blanks
        ],
    }
    flags.refuse_taken_names(keys.columns, columns)
    return pd.concat([keys.reset_index(drop=True), pd.DataFrame(columns)], axis=1)
