"""`metajax metagen timeline`."""

from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from metajax.cli import audit, options, reading, shell, terminal
from metajax.cli.painter import painter

if TYPE_CHECKING:
    from metajax.metagen import Timeline

_FIGURES = ("timeline",)


def timeline(
    detections: Annotated[
        list[Path], Argument(help="Tables, or detectors' own output files or folders.")
    ],
    out: options.Out,
    frames: Annotated[
        Path | None,
        Option(metavar="FILE", help="Every frame analysed, those without detections too."),
    ] = None,
    answers: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Saved from report.html, or a filled-in questions.csv. Repeat it for several.",
        ),
    ] = None,
    media: reading.Media = None,
    fps: Annotated[
        float | None, Option(help="Frames a second, for clock times. --media may tell.")
    ] = None,
    classes: Annotated[Path | None, Option(metavar="FILE", help="Names for class ids.")] = None,
    interval: options.Interval = 0.9,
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
    """Clean up a detector's output on video or sound: what was there, and when."""
    given: dict[str, object] = {
        "detections": reading.sources(detections, out),
        "frames": frames,
        "answers": answers,
    }
    given |= {"media": media, "fps": fps, "classes": classes, "interval": interval, "seed": seed}
    given |= {"files_are": files_are, "first_frame": first_frame, "first_class_id": first_class_id}
    given |= {"image_ids": image_ids, "missing": missing, "labels": labels}
    given |= {"ignore_case": ignore_case, "columns": columns, "where": where}
    with painter(_FIGURES) as paint:
        result = shell.run(
            "metagen timeline",
            options.arguments(given),
            out,
            overwrite,
            figures=_FIGURES,
            paint=lambda x: paint(SimpleNamespace(events=x.events, recordings=x.recordings)),
            more=_other_files,
        )

    summary = result.summary
    if "columns" in summary["inputs"][0]:
        terminal.say_columns(summary["inputs"][0])
    print(
        "{frames:,} frames: {events:,} events; kept {kept:,} of {detections:,} detections".format(
            **summary["counts"]
        )
    )
    rates = result.rates[
        result.rates["category"].isin(result.events["category"][result.events["present"] == 1])
    ]
    if len(rates):
        audit.print_rates(rates.sort_values("prevalence", ascending=False, kind="stable"))
    audit.say_statuses(summary)
    reading.say_notes(summary)
    if len(result.questions):
        print(
            f"Answer ten questions in {Path(out, 'report.html')}, save them, and give the file "
            "back with --answers, adding --overwrite or a new --out."
        )
    terminal.say_where(out)


def _other_files(result: Timeline) -> dict[str, bytes]:
    cleaned = [result.cleaned] if isinstance(result.cleaned, tuple) else []
    return audit.report_file(result, None) | dict(cleaned)
