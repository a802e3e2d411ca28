"""`simulate_model` and `recover_models`: data from known models, and which model then wins."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from metajax import batch
from metajax.checks import check_choice, check_count, check_seed
from metajax.defaults import CONFIDENCE_DESIGN
from metajax.io.trials import Sources
from metajax.metad.confidence import ranking, scoring
from metajax.metad.confidence.models import MODELS, check_models
from metajax.metad.confidence.observers import Observers, observers
from metajax.metad.simulation import MOST_TRIALS, Simulation
from metajax.numerics.precision import best_float
from metajax.provenance import provenance

_MOST_SUBJECTS, _MOST_EXPERIMENTS, _MOST_LENGTHS = 100_000, 100_000, 6


class ModelRecovery(NamedTuple):
    """What `metajax metad recover-models` writes."""

    summary: dict[str, Any]
    confusion: pd.DataFrame
    """For each true model: the share of subjects, and of groups, in which each model won."""
    experiments: pd.DataFrame
    """Each experiment's winner, and for how many of its subjects each model was best."""


def simulate_model(
    pilot: Sources | None = None,
    *,
    model: str = "SDT",
    n_subjects: int | None = None,
    trials: int | None = None,
    d_prime: Sequence[float] | None = None,
    criterion: float | None = None,
    n_ratings: int | None = None,
    values: Mapping[str, float] | None = None,
    seed: int = 0,
    **reading: Any,
) -> Simulation:
    """Sample trials from one process model of confidence.

    Args:
        pilot: trials or counts. The model's fit to each of its subjects is simulated, with that
            subject's numbers of trials. Without one, all subjects are the observer set below.
        model: one of `confidence.MODELS`.
        n_subjects: by default the pilot's, or 20.
        trials: for each subject; by default the pilot's, or 600.
        d_prime: of each difficulty, rising; 0.7, 1.4 and 2.4 by default.
        criterion: c; 0.3 by default.
        n_ratings: 4 by default. The confidence criteria make them equally frequent.
        values: sigma, w, b or m, in place of their defaults.
        seed: the same seed gives the same trials.
        reading: the arguments of `load`, for the pilot.
    """
    design: dict[str, Any] = {"d_prime": d_prime, "criterion": criterion, "n_ratings": n_ratings}
    design |= {"values": values, "reading": reading}
    settings = {"pilot": pilot, "model": model, "n_subjects": n_subjects, "trials": trials}
    settings |= {**design, "seed": check_seed(seed)}
    source = observers(pilot, check_models([model]), padding=0.0, **design)
    count = _subjects(n_subjects, source, pilot)
    check_count("trials", _length(trials, source), least=2, most=MOST_TRIALS // count)

    random = np.random.default_rng(seed)
    who, counts = source.draw(0, count, trials, random)
    cells = random.permutation(np.repeat(np.arange(counts.size), counts.ravel()))
    cells = cells[np.argsort(cells // counts[0].size, kind="stable")]
    subject, level, stimulus, response, rating = np.unravel_index(cells, counts.shape)
    graded = {"difficulty": np.array(source.levels, object)[level]} if source.levels[1:] else {}
    answers = {"stimulus": stimulus, "response": response, "confidence": rating + 1}
    table = pd.DataFrame({"subject": subject + 1, **graded, **answers})
    own = scoring.parameter_columns(jax.tree.map(lambda x: x[who], source.parameters), source.order)
    truth = pd.DataFrame({"subject": np.arange(count) + 1, "model": model, **own})
    header = provenance("metad simulate-model", settings, estimates=best_float())
    summary = {**header, **source.report, "subjects": count, "trials": len(table)}
    return Simulation(summary, table, truth.dropna(axis="columns", how="all"))


def recover_models(
    pilot: Sources | None = None,
    *,
    models: Sequence[str] = MODELS,
    n_subjects: int | None = None,
    trials: Sequence[int] = (),
    experiments: int = 10,
    d_prime: Sequence[float] | None = None,
    criterion: float | None = None,
    n_ratings: int | None = None,
    values: Mapping[str, float] | None = None,
    padding: float = 0.0,
    rank_by: str = "bic",
    seed: int = 0,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> ModelRecovery:
    """Simulate `experiments` from each model at each number of `trials`, and compare the models.

    The other arguments are those of `simulate_model` and `compare`. A name in `values` may be one
    model's, as in "GN.sigma". `progress` is called with the percentage of the experiments that are
    done, which `checkpoint`, a folder, keeps.
    """
    design: dict[str, Any] = {"d_prime": d_prime, "criterion": criterion, "n_ratings": n_ratings}
    design |= {"values": values, "padding": scoring.check_padding(padding), "reading": reading}
    settings = {"pilot": pilot, "models": models, "n_subjects": n_subjects, "trials": trials}
    settings |= {"experiments": experiments, "rank_by": rank_by, **design, "seed": check_seed(seed)}
    header = provenance("metad recover-models", settings, estimates=best_float())
    check_choice("rank_by", rank_by, scoring.RANK_BY)
    repeats = check_count("experiments", experiments, most=_MOST_EXPERIMENTS)
    lengths: list[int | None] = [
        check_count("trials", x, least=2, most=MOST_TRIALS)
        for x in dict.fromkeys(np.ravel(trials).tolist())
    ]
    if len(lengths) > _MOST_LENGTHS:
        raise ValueError(f"give up to {_MOST_LENGTHS} numbers of trials, not {len(lengths)}")
    listed = check_models(models)
    source = observers(pilot, listed, **design)
    count = _subjects(n_subjects, source, pilot)
    names = scoring.distinct(listed, source.trials[..., None, None])
    notes = ["With one difficulty WEV is GN, so it is left out"] if names != listed else []
    if len(names) < 2:
        raise ValueError(f"model recovery needs two different models. {''.join(notes)}".strip())
    cases = list(itertools.product(lengths or [None], names, range(1, repeats + 1)))

    def work(ids: range) -> Iterator[batch.Rows]:
        for length, name, repeat in (cases[index] for index in ids):
            random = np.random.default_rng([seed, MODELS.index(name), repeat])
            counts = source.draw(listed.index(name), count, length, random)[1].astype(float)
            evidence = -scoring.score(counts, names, padding).scores[rank_by] / 2
            wins = np.bincount(evidence.argmax(axis=1), minlength=len(names))
            winner = ranking.frequencies(evidence).argmax() if len(evidence) else -1
            yield batch.Rows({"wins": wins[None], "winner": np.array([winner])})

    implied = {"pilot_checksum": source.report.get("pilot_checksum")}
    saved = (
        None if checkpoint is None else batch.Checkpoint(checkpoint, header["settings"] | implied)
    )
    (found,) = batch.drive(
        work,
        batch.Rows({"wins": 0, "winner": 0}),
        len(cases),
        1,
        checkpoint=saved,
        progress=progress and (lambda done: progress(100 * done / len(cases))),
    )
    table = pd.DataFrame(
        [(_length(length, source), *rest) for length, *rest in cases],
        columns=["trials", "true_model", "experiment"],
    ).assign(
        winner=np.array([*names, None], object)[found["winner"]],
        not_fitted=count - found["wins"].sum(axis=1),
        **dict(zip(names, found["wins"].T, strict=True)),
    )
    if lost := int(table["not_fitted"].sum()):
        notes.append(f"{lost:,} simulated subjects could not be fitted, and no model won them")
    summary = {**header, **source.report, "subjects": count}
    summary["warnings"] = [*source.report["warnings"], *notes]
    return ModelRecovery(summary, _confusion(table, names, count), table)


def _subjects(n_subjects: int | None, source: Observers, pilot: Sources | None) -> int:
    if n_subjects is not None:
        return check_count("n_subjects", n_subjects, most=_MOST_SUBJECTS)
    return CONFIDENCE_DESIGN.n_subjects if pilot is None else len(source.trials)


def _length(trials: int | None, source: Observers) -> int:
    return round(source.trials.sum(axis=(1, 2)).mean()) if trials is None else trials


def _confusion(experiments: pd.DataFrame, names: list[str], subjects: int) -> pd.DataFrame:
    shares = {
        "subject": experiments[names] / subjects,
        "group": pd.DataFrame({name: experiments["winner"].isin([name]) for name in names}),
    }
    cases = [experiments["trials"], experiments["true_model"]]
    means = {unit: x.groupby(cases, sort=False).mean() for unit, x in shares.items()}
    return pd.concat(means, names=["unit"]).reset_index()
