"""`metajax metagen fit`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from metajax.cli import options, reading, shell, terminal

if TYPE_CHECKING:
    from pandas import DataFrame

    from metajax.metagen import Audit, Timeline

_MOST_ROWS = 20
_FIGURES = "rates", "calibration", "confusion"


def fit(
    detections: Annotated[
        list[Path],
        Argument(help="Tables, or detectors' own output files or folders."),
    ],
    out: options.Out,
    frames: Annotated[
        Path | None, Option(metavar="FILE", help="Every frame seen, those without detections too.")
    ] = None,
    frames_per_scene: Annotated[int | None, Option(help="In place of --frames.")] = None,
    scenes: Annotated[
        str | None,
        Option(metavar="N|PATTERN", help="Group frames by a window, or by a pattern on the name."),
    ] = None,
    classes: Annotated[Path | None, Option(metavar="FILE", help="Names for class ids.")] = None,
    one_per_scene: Annotated[
        bool, Option("--one-per-scene", help="Scenes hold one class; learn a confusion matrix.")
    ] = False,
    answers: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A filled-in questions.csv. Repeat it for several."),
    ] = None,
    known: Annotated[
        Path | None, Option(metavar="FILE", help="What some scenes hold. The fit uses it.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="What all scenes hold, only to score the fit.")
    ] = None,
    learned: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier learned.json, to go on from.")
    ] = None,
    update: Annotated[bool, Option(help="Whether --learned also learns from these scenes.")] = True,
    model: Annotated[str, Option(metavar="real|paper")] = "real",
    method: Annotated[str | None, Option(metavar="smc|paper|em", help="For --model paper.")] = None,
    min_score: Annotated[float | None, Option(help="A cut-off for --model paper.")] = None,
    media: reading.Media = None,
    interval: options.Interval = 0.9,
    unlisted: reading.Unlisted = None,
    files_are: reading.FilesAre = None,
    first_frame: reading.FirstFrame = None,
    first_class_id: reading.FirstClassId = None,
    image_ids: reading.ImageIds = None,
    missing: reading.Missing = None,
    labels: reading.Labels = None,
    ignore_case: reading.IgnoreCase = None,
    columns: options.Columns = None,
    where: options.Where = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn detectors' error rates, and what each scene held, from their own output."""
    files: dict[str, object] = {
        "frames": frames,
        "frames_per_scene": frames_per_scene,
        "scenes": scenes,
    }
    files |= {"classes": classes, "columns": columns, "where": where, "files_are": files_are}
    files |= {"first_frame": first_frame, "first_class_id": first_class_id, "image_ids": image_ids}
    files |= {
        "missing": missing,
        "labels": labels,
        "ignore_case": ignore_case,
        "unlisted": unlisted,
    }
    told = {"answers": answers, "known": known, "truth": truth, "learned": learned}
    fitting = {"one_per_scene": one_per_scene, "update": update, "model": model, "method": method}
    fitting |= {"min_score": min_score, "interval": interval, "seed": seed}
    arguments = options.arguments({"detections": detections, **files, **told, **fitting})
    for folder in filter(Path.is_dir, detections):
        if options.folder(out).resolve().is_relative_to(folder.resolve()):
            raise ValueError(
                f"--out lies in {folder}, all of which is read as detections: choose another"
            )
    if media is not None:  # a mistake should not wait for the fit
        from metajax.io.media import Media

        Media(media)
    audit = shell.run(
        "metagen fit",
        arguments,
        out,
        overwrite,
        figures=_FIGURES,
        more=lambda x: report_file(x, media),
    )

    summary = audit.summary
    if "columns" in summary["inputs"][0]:
        terminal.say_columns(summary["inputs"][0])
    print(
        "{scenes:,} scenes, {frames:,} frames: kept {kept:,} of {detections:,} detections, "
        "and inferred {inferred:,} objects that were never detected".format(**summary["counts"])
    )
    print_rates(audit.rates)
    say_statuses(summary)
    if not summary["identified"]:
        print("No rate can be learned, so the probabilities rest on the priors alone.")
    if audit.accuracy is not None:
        terminal.print_frame(audit.accuracy, ".3f")
    for warning in summary["warnings"]:
        print(f"Note: {warning}")
    if audit.questions is not None and len(audit.questions):
        print(
            "Only you can tell whether a steady detection is what it is called. Answer the first\n"
            "ten questions in report.html or questions.csv, and give them back with --answers,\n"
            "adding --overwrite or a new --out."
            if not summary["counts"]["answers"] and audit.confusion is None
            else "questions.csv has the pairs whose truth would teach the fit most."
        )
    terminal.say_where(out)


def report_file(result: Audit | Timeline, media: Path | None) -> dict[str, bytes]:
    from metajax import metagen

    return {"report.html": metagen.report(result, media).encode()}


def say_statuses(summary: Mapping[str, Any]) -> None:
    for status, found in summary["statuses"].items():
        print(f"{status.capitalize()} ({found['meaning']}): {_some(found['categories'])}")


def print_rates(rates: DataFrame) -> None:
    shown = rates.head(_MOST_ROWS)
    names = [name for name in ("detector", "category") if name in rates]
    cells: list[Iterable[str]] = [shown[name].astype(str) for name in names]
    for name in ("false_alarm", "miss", "prevalence"):
        bounds = zip(*(shown[name + end] for end in ("", "_low", "_high")), strict=True)
        cells.append(["{:.3f} ({:.3f}-{:.3f})".format(*x) if x[0] == x[0] else "" for x in bounds])
    header = [*names, "false alarms", "misses", "prevalence"]
    for name in ("threshold", "precision", "recall") if "threshold" in rates else ():
        header.append(name)
        cells.append([f"{x:.2f}" if x == x else "" for x in shown[name]])
    terminal.print_table(header, list(zip(*cells, strict=True)))
    if len(rates) > len(shown):
        print(f"rates.csv has {len(rates) - len(shown):,} more rows")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(names[:8]) + more
