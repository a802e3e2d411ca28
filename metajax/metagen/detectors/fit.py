"""`fit`: audit detectors from their own output."""

import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metajax.checks import check_choice, check_level, check_number, check_seed
from metajax.io.cells import simplify
from metajax.io.detectors import Detections, read_detections, read_truth, selection
from metajax.io.reader import Source, name_of
from metajax.metagen import validation
from metajax.metagen.detectors import crowd_fit, inputs, paper, scene_fit, scoring, statuses, tables
from metajax.metagen.detectors.answers import listed, read_answers
from metajax.metagen.detectors.evidence import NOTHING, Evidence, gather, is_crowded, names_in
from metajax.metagen.detectors.judgement import Judgement, Told
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import Rates
from metajax.metagen.detectors.state import Learned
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
    questions: pd.DataFrame | None
    """The pairs whose truth would teach most. Fill in `present`, and pass it as `answers`."""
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
    answers: Source | Sequence[Source] | None = None,
    known: Source | None = None,
    truth: Source | None = None,
    learned: Learned | str | os.PathLike[str] | None = None,
    update: bool = True,
    priors: Priors | None = None,
    model: str | Model = "real",
    method: str | None = None,
    min_score: float | None = None,
    interval: float = 0.9,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    seed: int = 0,
    unlisted: str | None = None,
    files_are: str | None = None,
    first_frame: float | None = None,
    first_class_id: int | None = None,
    image_ids: str | None = None,
    missing: Collection[str] = (),
    labels: Collection[str] = (),
    ignore_case: bool | None = None,
) -> Audit:
    """Learn detectors' error rates, and what each scene held, from their output and a few answers.

    Args:
        detections: a file, folder or DataFrame, a list of them, or a mapping from detectors' names.
        frames: every frame that was seen, those without detections too.
        frames_per_scene: in place of `frames`, how many each scene had.
        scenes: groups frames into scenes: a window of so many, or a pattern on their names.
        classes: names for class ids.
        one_per_scene: scenes hold one class, and each source has a confusion matrix.
        answers: `scene, category, present` for any pairs, or a list of such tables.
        known: `scene, category` for scenes whose whole truth is known. The fit uses them.
        truth: the same for all scenes, only to score the fit. A scene without a row is empty.
        learned: an earlier fit's `learned`, or its file, to go on from.
        update: False applies `learned` to these scenes without learning from them.
        priors: the model's hand-set numbers; by default those of `learned`, or `Priors()`.
        model: "real", or "paper" or a `paper_model(...)`.
        method: for the paper's model: "smc", "paper" or "em".
        min_score: for the paper's model, which reads no scores: drops the detections below it.
        interval: the probability that intervals hold.
        columns: the user's own name for any role.
        where: keeps the rows in which a column has a value.
        seed: the same seed gives the same result.
        unlisted: whether a scene that `truth` has no row for is "empty" or "unknown".

    The arguments from `files_are` on choose between two readings of a file, as in
    `metajax.io.detectors.read_detections`.

    Raises:
        ValueError: for bad input, and for a fit that does not converge.
    """
    reading: dict[str, Any] = {
        "frames": frames,
        "frames_per_scene": frames_per_scene,
        "scenes": scenes,
        "classes": classes,
        "columns": columns,
        "where": where,
        "files_are": files_are,
        "first_frame": first_frame,
        "first_class_id": first_class_id,
        "image_ids": image_ids,
        "missing": missing,
        "labels": labels,
        "ignore_case": ignore_case,
    }
    of_real: dict[str, object] = {
        "one_per_scene": one_per_scene,
        "answers": answers,
        "known": known,
    }
    of_real |= {"learned": learned, "priors": priors}
    of_paper = {"method": method, "min_score": min_score}
    settings = {"detections": detections, **reading, **of_real, "truth": truth, "update": update}
    settings |= {
        "model": model,
        **of_paper,
        "interval": interval,
        "seed": seed,
        "unlisted": unlisted,
    }
    seed, level = check_seed(seed), check_level(interval)
    papers = _choose_model(model, of_real, of_paper, update)
    before = inputs.load(learned, one_per_scene)
    priors = priors or before.priors

    found = read_detections(detections, one_per_scene=before.one_per_scene, **reading)
    known_rows, true_rows = (
        None if x is None else _read_truth(x, found, columns, where) for x in (known, truth)
    )
    answer_rows = _read_answers(answers, found, before, columns)

    found, names = inputs.named_as_before(found, before), names_in(found, "scene")
    held = [] if known_rows is None else [known_rows["category"][known_rows["scene"].isin(names)]]
    held += [] if answer_rows is None else [answer_rows["category"][answer_rows["present"]]]
    before = inputs.make_room(
        found, before, [x for each in held for x in each], priors, update=update
    )
    evidence = gather(found, before.categories, before.detectors)
    if frames is not None and not before.one_per_scene:
        inputs.refuse_lost_frames(found, evidence)
    told = inputs.told(known_rows, answer_rows, names, before)

    if papers is None:
        judged, rates, now = _judge(found, evidence, told, before, priors, update, seed, level)
    else:
        if min_score is not None:
            found = found._replace(boxes=found.boxes[~(found.boxes["score"] < min_score)])
            evidence = gather(found, before.categories, before.detectors)
        judged, rates = paper.judge(seed, papers, evidence, method or "smc", level)
        now = dataclasses.replace(before, scenes=len(names))

    pairs, categories = tables.scenes(found, evidence, judged, now.categories), now.categories
    scores = (
        None
        if true_rows is None
        else scoring.score(true_rows, found, evidence, judged, told, now, unlisted)
    )
    whole, by_score = tables.rates(rates, now)
    audit = Audit(
        scenes=pairs,
        rates=whole,
        rates_by_score=by_score,
        verdicts=tables.verdicts(found, judged, categories),
        inferred=pairs[(pairs["detected"] == 0) & (pairs["present"] == 1)].reset_index(drop=True),
        review=tables.review(found, evidence, judged, categories),
        questions=None if papers else tables.questions(found, judged, categories),
        confusion=tables.confusion(rates, now),
        accuracy=scores and scores[0],
        calibration=scores and scores[1],
        learned=None if papers else now,
        summary=provenance("metagen fit", settings),
    )
    audit.summary.update(_summarise(audit, found, judged, told, now))
    audit.summary["method"] = (method or "smc") if papers else "laplace"
    if not found.named_detectors:
        tables.drop_detector(audit.rates, audit.rates_by_score, audit.verdicts, audit.confusion)
    return audit


def _judge(
    found: Detections,
    evidence: Evidence,
    told: Told,
    before: Learned,
    priors: Priors,
    update: bool,
    seed: int,
    level: float,
) -> tuple[Judgement, Rates, Learned]:
    now, scored = before, np.array(before.scored, bool)
    if update:
        now = dataclasses.replace(
            before,
            scenes=before.scenes + len(evidence.frames),
            known_scenes=before.known_scenes + int(told.sure.sum()) // evidence.categories,
            priors=priors,
            fingerprints=inputs.fingerprints(evidence, names_in(found, "scene"), before),
        )
    if isinstance(before.memory, crowd_fit.Memory):
        if is_crowded(found):
            evidence = gather(found, before.categories, before.detectors, one_per_frame=True)
        nothing = before.categories.index(NOTHING) if NOTHING in before.categories else None
        judged, counts = crowd_fit.judge(
            evidence, nothing, told, before.memory, priors, update=update
        )
        rates = crowd_fit.estimate(counts, bool(scored.any()), priors, level)
        return judged, rates, dataclasses.replace(now, memory=counts)
    asking, drawing = np.random.default_rng(seed).spawn(2)
    judged, memory = scene_fit.judge(
        evidence, scored, told, before.memory, priors, asking, update=update
    )
    rates = scene_fit.rates(memory, bool(scored.any()), priors, drawing, level)
    return judged, rates, dataclasses.replace(now, memory=memory)


def _read_truth(
    source: Source,
    found: Detections,
    columns: Mapping[str, str] | None,
    where: Mapping[str, Any] | None,
) -> pd.DataFrame:
    table = read_truth(source, found, columns=columns)
    strange = (table["category"] != NOTHING) & ~table["category"].isin(names_in(found, "category"))
    if len(others := table["scene"][~table["scene"].isin(names_in(found, "scene"))].unique()):
        found.notes["warnings"].append(
            f"{name_of(source)} has {len(others):,} scenes that are not in this fit, "
            f"such as {others[0]!r}"
        )
    if selection.category_columns(found.notes["files"][0]) & set(map(simplify, where or {})):
        return table.assign(category=table["category"].mask(strange, NOTHING))
    _note_spelling(found, name_of(source), table["category"][strange])
    return table


def _read_answers(
    answers: Source | Sequence[Source] | None,
    found: Detections,
    before: Learned,
    columns: Mapping[str, str] | None,
) -> pd.DataFrame | None:
    sources = listed(answers)
    if not sources:
        return None
    categories = list(dict.fromkeys([*before.categories, *names_in(found, "category")]))
    table = read_answers(sources, {"scene": names_in(found, "scene")}, categories, columns)
    _note_spelling(found, "--answers", table["category"][~table["category"].isin(categories)])
    return table


def _note_spelling(found: Detections, file: str, strange: pd.Series) -> None:
    if len(strange):
        found.notes["warnings"].append(
            f"{file} has categories that no detection has, so they count as always missed. "
            f"Check the spelling of {', '.join(map(repr, strange.unique()[:5]))}"
        )


def _summarise(
    audit: Audit, found: Detections, judged: Judgement, told: Told, now: Learned
) -> dict[str, Any]:
    notes, status = dict(found.notes), audit.rates["status"]
    return {
        "inputs": notes.pop("files"),
        **notes,
        "priors": None if audit.learned is None else now.priors.recorded(),
        "passes": judged.passes,
        "counts": {
            "scenes": len(audit.review),
            "frames": int(audit.review["frames"].sum()),
            "detections": len(audit.verdicts),
            "kept": int((audit.verdicts["verdict"] == "kept").sum()),
            "inferred": len(audit.inferred),
            "answers": int((~told.sure).sum()),
            "scenes_learned_from": now.scenes,
        },
        "correlation_between_sources": crowd_fit.error_correlation(now.memory)
        if isinstance(now.memory, crowd_fit.Memory)
        else None,
        "statuses": tables.meanings(audit.rates),
        "identified": not (status == statuses.UNIDENTIFIED).all(),
    }


def _choose_model(
    model: str | Model, of_real: Mapping[str, object], of_paper: Mapping[str, Any], update: bool
) -> Model | None:
    """The paper's model, if that was chosen. Each model refuses the other's options."""
    if not isinstance(model, Model):
        check_choice("model", model, ("real", "paper"))
    if not update and of_real["learned"] is None:
        raise ValueError("--no-update applies what was learned: it needs --learned")
    if not isinstance(of_real["priors"], Priors | None):
        raise ValueError(f"priors must be a metagen.Priors, not {of_real['priors']!r}")
    for name, value in (of_paper if model == "real" else of_real).items():
        if value is not None and value is not False:
            option = f"--{name.replace('_', '-')}"
            raise ValueError(
                f"{option} is for --model paper"
                if model == "real"
                else f"the paper's model does not take {option}"
            )
    if model == "real":
        return None
    if of_paper["min_score"] is not None:
        check_number("min_score", of_paper["min_score"], 0, 1)
    validation.check_method(of_paper["method"] or "smc", None)
    return model if isinstance(model, Model) else paper_model()
