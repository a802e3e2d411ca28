"""Options that say how to read a user's files, where the files themselves cannot."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from metajax.cli import options

Trials = Annotated[
    list[Path], Argument(help="A table of trials, or a folder or files with a subject in each.")
]
SubjectPerFile = Annotated[
    bool | None, Option("--subject-per-file", help="Each file is one subject, named after it.")
]
IgnoreCase = Annotated[
    bool | None,
    Option("--ignore-case/--match-case", help="Whether names such as Ann and ANN are the same."),
]
FilesAre = Annotated[
    str | None,
    Option(
        metavar="detectors|recordings", help="What several files differ in, if they do not show."
    ),
]
FirstFrame = Annotated[int | None, Option(help="The number with which each recording starts.")]
FirstClassId = Annotated[
    int | None, Option(metavar="0|1", help="The detections' id for the first of --classes.")
]
ImageIds = Annotated[
    str | None,
    Option(metavar="ids|names", help="Whether an image_id is an id of --frames, or a file's name."),
]
Missing = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE", help="A label that marks a missing answer, such as NA. Repeat for several."
    ),
]
Labels = Annotated[
    list[str] | None,
    Option("--label", metavar="VALUE", help="A class that only looks like a missing answer."),
]
Media = Annotated[
    Path | None,
    Option(
        metavar="PATH",
        help="A video or sound, or a folder of those or of pictures, for the report.",
    ),
]
Unlisted = Annotated[
    str | None, Option(metavar="empty|unknown", help="What a scene without a row in --truth is.")
]


def sources(paths: list[Path], out: str) -> Path | list[Path]:
    """The inputs of a command, none of which may be a folder that holds its results."""
    for folder in filter(Path.is_dir, paths):
        if options.folder(out).resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"--out lies in {folder}, all of which is read: choose another")
    return paths if paths[1:] else paths[0]


def say_notes(summary: Mapping[str, Any]) -> None:
    for note in summary.get("warnings", ()):
        print(f"Note: {note}")
