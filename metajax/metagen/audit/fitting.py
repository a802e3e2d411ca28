"""`fit`: audit detectors from their own output."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import pandas as pd

from metajax.checks import check_choice, check_count, check_level, check_number, check_seed
from metajax.io.cells import simplify
from metajax.io.detectors import Detections, read_detections, read_truth, selection
from metajax.io.reader import Source, name_of
from metajax.metagen import validation
from metajax.metagen.audit import (
    continuing,
    hedging,
    learning,
    paper,
    rate_tables,
    scene_tables,
    scoring,
    shared_errors,
)
from metajax.metagen.audit.evidence import NOTHING, gather, names_in
from metajax.metagen.audit.learned import Learned
from metajax.metagen.model import paper_model
from metajax.metagen.parts import Model
from metajax.provenance import provenance


class Audit(NamedTuple):
    """What `fit` found. `docs/detectors.md` lists the columns."""

    scenes: pd.DataFrame
    rates: pd.DataFrame
    rates_by_score: pd.DataFrame | None
    verdicts: pd.DataFrame
    """Each detection, kept or a false alarm."""
    inferred: pd.DataFrame
    """The rows of `scenes` that are judged present though never detected."""
    review: pd.DataFrame
    confusion: pd.DataFrame | None
    accuracy: pd.DataFrame | None
    calibration: pd.DataFrame | None
    learned: Learned | None
    summary: dict[str, Any]


def fit(
    detections: Any,
    *,
    frames: Any = None,
    frames_per_scene: int | None = None,
    scenes: int | str | None = None,
    classes: Any = None,
    one_per_scene: bool = False,
    known: Source | None = None,
    truth: Source | None = None,
    learned: Learned | str | os.PathLike[str] | None = None,
    update: bool = True,
    model: str | Model = "real",
    method: str | None = None,
    min_score: float | None = None,
    sweeps: int | None = None,
    interval: float = 0.9,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Audit:
    """Learn detectors' error rates, and what each scene held, without labels.

    Args:
        detections: a file, folder or DataFrame, a list of them, or a mapping from detectors' names.
        frames: every frame that was seen, those without detections too.
        frames_per_scene: in place of `frames`, how many each scene had.
        scenes: groups frames into scenes: a window of so many, or a pattern on their names.
        classes: names for class ids.
        one_per_scene: scenes hold one class, and each source has a confusion matrix.
        known: `scene, category` for scenes whose whole truth is known. The fit uses them.
        truth: the same for all scenes, only to score the fit. A scene without a row is empty.
        learned: an earlier fit's `learned`, or its file, to go on from.
        update: False applies `learned` to these scenes without learning from them.
        model: "real", or "paper" or a `paper_model(...)`.
        method: "gibbs" or "smc"; for the paper's model "smc", "paper" or "em".
        min_score: for the paper's model, which reads no scores: drops the detections below it.
        sweeps: overrides the sampler's number of passes over the scenes.
        interval: the probability that intervals hold.
        columns: the user's own name for any role.
        where: keeps the rows in which a column has a value.
        seed: the same seed gives the same result.
    """
    settings = dict(locals())
    key, level = jax.random.key(check_seed(seed)), check_level(interval)
    of_paper, method = _check_options(settings)
    before = continuing.load(learned, one_per_scene)
    one_per_scene = before.one_per_scene
    found = read_detections(
        detections,
        frames=frames,
        frames_per_scene=frames_per_scene,
        scenes=scenes,
        classes=classes,
        one_per_scene=one_per_scene,
        columns=columns,
        where=where,
    )
    if min_score is not None:
        found = found._replace(boxes=found.boxes[~(found.boxes["score"] < min_score)])
    told, actual = (None if x is None else _read_truth(x, found, settings) for x in (known, truth))
    found, before = continuing.make_room(found, before, told, update)
    evidence = gather(found, before.categories, before.detectors, told, one_per_scene=one_per_scene)

    if of_paper is None:
        outcome = learning.learn(key, evidence, before, method=method, update=update, sweeps=sweeps)
    else:
        outcome, paper_fit = paper.learn(key, of_paper, evidence, before, method, level)
    judged = scene_tables.Judged(outcome.presence, outcome.world, before.categories)
    if unidentified := rate_tables.nothing_identified(outcome.learned):
        judged = hedging.as_detected(judged, evidence)
    elif of_paper is None:
        judged = hedging.hedged(judged, found, evidence, outcome.learned)

    reports, now = outcome.reports, outcome.learned
    rates, by_score = rate_tables.rate_tables(reports, now, level)
    pairs = scene_tables.scenes_table(found, evidence, judged)
    scores: Any = (None, None)
    if actual is not None:
        scores = scoring.score(actual, found, evidence, judged, one_per_scene)
    audit = Audit(
        scenes=pairs,
        rates=rates if of_paper is None else paper.with_its_rates(rates, paper_fit),
        rates_by_score=by_score,
        verdicts=scene_tables.verdicts_table(found, judged),
        inferred=pairs[(pairs["detected"] == 0) & (pairs["present"] == 1)].reset_index(drop=True),
        review=scene_tables.review_table(found, evidence, judged),
        confusion=rate_tables.confusion_table(reports, now, level) if one_per_scene else None,
        accuracy=scores[0],
        calibration=scores[1],
        learned=None if of_paper or unidentified else now,
        summary={**provenance("metagen fit", settings), "method": method},
    )
    audit.summary.update(_summarise(audit, found, outcome), identified=not unidentified)
    return audit if found.named_detectors else _without_detector(audit)


def _read_truth(source: Source, found: Detections, options: Mapping[str, Any]) -> pd.DataFrame:
    table = read_truth(source, found, columns=options["columns"])
    strange = (table["category"] != NOTHING) & ~table["category"].isin(names_in(found, "category"))
    if len(others := table["scene"][~table["scene"].isin(names_in(found, "scene"))].unique()):
        found.notes["warnings"].append(
            f"{name_of(source)} has {len(others):,} scenes that are not in this fit, "
            f"such as {others[0]!r}"
        )
    if selection.category_columns(found.notes["files"][0]) & set(
        map(simplify, options["where"] or {})
    ):
        return table.assign(category=table["category"].mask(strange, NOTHING))
    if strange.any():
        names = ", ".join(map(repr, table["category"][strange].unique()[:5]))
        found.notes["warnings"].append(
            f"{name_of(source)} has categories that no detection has, so they count as always "
            f"missed. Check the spelling of {names}"
        )
    return table


def _summarise(audit: Audit, found: Detections, outcome: learning.Outcome) -> dict[str, Any]:
    notes, shared = dict(found.notes), outcome.learned.arrays["shared_error"]
    return {
        "inputs": notes.pop("files"),
        **notes,
        "draws": outcome.draws,
        "counts": {
            "scenes": len(audit.review),
            "frames": int(audit.review["frames"].sum()),
            "detections": len(audit.verdicts),
            "kept": int((audit.verdicts["verdict"] == "kept").sum()),
            "inferred": len(audit.inferred),
            "scenes_learned_from": outcome.learned.scenes,
        },
        "correlation_between_sources": shared_errors.correlation(shared),
        "statuses": {
            status: {"meaning": meaning, "categories": names.unique().tolist()}
            for status, meaning in rate_tables.MEANINGS.items()
            if len(names := audit.rates["category"][audit.rates["status"] == status])
        },
    }


def _without_detector(audit: Audit) -> Audit:
    tables = {name: x for name, x in audit._asdict().items() if isinstance(x, pd.DataFrame)}
    dropped: Any = {
        name: x.drop(columns="detector") for name, x in tables.items() if "detector" in x
    }
    return audit._replace(**dropped)


def _check_options(options: Mapping[str, Any]) -> tuple[Model | None, str]:
    """The paper's model if that was chosen, and the method."""
    model, method = options["model"], options["method"]
    if not isinstance(model, Model):
        check_choice("model", model, ("real", "paper"))
    if options["sweeps"] is not None:
        check_count("sweeps", options["sweeps"], least=4, most=learning.MOST_SWEEPS)
    if not options["update"] and (options["learned"] is None or method not in (None, "gibbs")):
        raise ValueError(
            "--no-update applies what was learned: it needs --learned, and no --method"
        )
    if model == "real":
        if options["min_score"] is not None:
            raise ValueError(
                "--min-score is for --model paper: the default model weighs every score"
            )
        check_choice("method", method or "gibbs", learning.METHODS)
        return None, method or "gibbs"
    for name in ("one_per_scene", "known", "learned", "sweeps"):
        if options[name] is not None and options[name] is not False:
            raise ValueError(f"the paper's model does not take --{name.replace('_', '-')}")
    if options["min_score"] is not None:
        check_number("min_score", options["min_score"], 0, 1)
    validation.check_method(method or "smc", None)
    return model if isinstance(model, Model) else paper_model(), method or "smc"
