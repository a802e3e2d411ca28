"""Reads the files, and tells which are one detector and which are one recording."""

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from metajax.io import cells, files
from metajax.io.detectors import agreement, formats, paths
from metajax.io.detectors.schema import Options, Output
from metajax.io.reader import Source

type Sources = Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]]

UNNAMED = "detector"


class Read(NamedTuple):
    outputs: list[Output]
    """With the `detector` of every frame filled in."""
    detectors: list[str]
    """Those without a frame too."""
    named_by: Literal["user", "file", "column"] | None
    warnings: list[str]


def read_sources(sources: Sources, options: Options, files_are: str | None) -> Read:
    skipped: dict[str, str] = {}
    cut = options.cut
    if isinstance(sources, Mapping):
        if not all(str(name).strip() for name in sources) or not sources:
            raise ValueError("give each detector a name and its detections")
        groups = {}
        for name, each in sources.items():
            own = _read_all(each, options, skipped)
            parts = _in_parts(own, cut) if own[1:] else own[0][1]
            groups[str(name).strip()] = [_prefixed(x, str(name).strip()) for x in parts]
        return _named(groups, "user", files.describe_skipped(skipped), cut)
    found = _read_all(sources, options, skipped)
    outputs, notes = [x for _, each in found for x in each], files.describe_skipped(skipped)
    groups = dict(zip(files.short_names([x for x, _ in found]), (x for _, x in found), strict=True))
    labelled = [output.has("detector") for output in outputs]
    if files_are is None and len(groups) > 1 and not any(labelled):
        if _are_parts(outputs):
            return _named({UNNAMED: outputs}, None, notes, cut)
        if all(x.format.one_recording for x in outputs) and not options.listed:
            if not (files_are := agreement.files_are(groups.values())):
                raise ValueError(
                    f"{', '.join(groups)[:300]} do not show whether they are about one recording. "
                    "Add --files-are detectors if they are, or --files-are recordings if not"
                )
            notes.append(f"{', '.join(groups)[:300]} are read as different {files_are}")
    if files_are == "recordings" and len(groups) > 1:
        outputs = [_within(name, output) for name, each in groups.items() for output in each]
    elif len(groups) > 1 and not all(labelled):
        return _named(groups, "file", notes, cut)
    return _named({UNNAMED: outputs}, "column" if any(labelled) else None, notes, cut)


def _read_all(
    sources: Source | Sequence[Source], options: Options, skipped: dict[str, str]
) -> list[tuple[Path, list[Output]]]:
    given = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    if not given:
        raise ValueError("no file of detections was given")
    named = [Path(source) for source in given if not isinstance(source, pd.DataFrame)]
    files.refuse_repeats(named)
    frames = set(formats.claim_frame_files(named, whole_folder=False))  # as from labels/*.txt
    groups = []
    for number, source in enumerate(given, start=1):
        if isinstance(source, pd.DataFrame):
            groups.append((Path(f"{UNNAMED} {number}"), [formats.read_file(source, options)]))
        elif (path := Path(source)).is_dir():
            groups.append((path, _read_folder(path, options, skipped)))
        elif path not in frames:
            groups.append((path, [formats.read_file(path, options)]))
    for folder, each in itertools.groupby(
        sorted(frames, key=lambda x: (x.parent, x)), lambda x: x.parent
    ):
        groups.append((folder, [formats.read_frame_files(folder, list(each))]))
    return groups


def _read_folder(folder: Path, options: Options, skipped: dict[str, str]) -> list[Output]:
    present = files.files_in(folder)
    aside = formats.set_aside(present)
    kept = [path for path in present if path not in aside]
    frames = formats.claim_frame_files(kept, whole_folder=True)
    if frames:
        aside |= dict.fromkeys(sorted(set(kept) - set(frames)), "beside a file for each frame")
    skipped |= {str(path): reason for path, reason in aside.items()}
    if frames or not present:  # in an empty folder, nothing was detected
        return [formats.read_frame_files(folder, frames)]
    if not kept:
        raise ValueError(f"{folder} holds no labels, tables or JSON files")
    return _in_parts(
        [(path, [formats.read_file(path, options)]) for path in kept], options.cut, folder
    )


def _in_parts(
    found: list[tuple[Path, list[Output]]], cut: bool, root: Path | None = None
) -> list[Output]:
    """One detector's files. Those that are each a recording are known by their paths.

    Numbered frames that follow on from file to file are one recording.
    """
    outputs = [(path.absolute(), output) for path, each in found for output in each]
    root = Path(root or os.path.commonpath([path.parent for path, _ in outputs])).absolute()
    unnamed = [
        x for _, x in outputs if x.format.one_recording and (x.frames["recording"] == "").all()
    ]
    numbers = [cells.to_numbers(cells.arrow(x.texts("frame"))) for x in unnamed]
    spans = sorted((each.min(), each.max()) for each in numbers if len(each))
    apart = any(start <= end for (_, end), (start, _) in itertools.pairwise(spans))
    apart |= any(x.format.first_frame is not None or (x.title and not cut) for x in unnamed)
    # Two detectors in one folder stay as they are, and are refused for repeating frames.
    apart = apart and bool(unnamed[1:]) and agreement.files_are([x] for x in unnamed) != "detectors"
    parts = []
    for path, output in outputs:
        inner = path.relative_to(root)
        if output.format.one_recording and (output.frames["recording"] != "").any():
            output = _within("/".join(inner.parent.parts), output)
        elif output.format.one_recording and apart:
            output = _within(inner.with_suffix("").as_posix(), output)
        parts.append(output)
    return parts


def _within(name: str, output: Output) -> Output:
    """With `name` as its recording, or before the name of each recording or image."""
    recording, frame = output.texts("recording"), output.texts("frame")
    if not name:
        return output
    if output.format.one_recording or (recording != "").any():
        return output.assign(recording=(name + "/" + recording).str.removesuffix("/"))
    return output.assign(frame=name + "/" + frame)


def _prefixed(output: Output, name: str) -> Output:
    detector = output.texts("detector")
    return output.assign(detector=name + "/" + detector if detector.nunique() > 1 else name)


def _named(
    groups: Mapping[str, list[Output]],
    named_by: Literal["user", "file", "column"] | None,
    warnings: list[str],
    cut: bool,
) -> Read:
    outputs, detectors = [], []
    title = next(iter(groups.values()))[0].title  # detectors of one recording share its name
    for name, output in ((name, x) for name, each in groups.items() for x in each):
        if not output.has("detector"):
            output = output.assign(detector=name)
        if output.title and not cut and (output.frames["recording"] == "").all():
            output = output.assign(recording=title or output.title)
        outputs.append(output)
        detectors += list(output.frames["detector"].unique()) if output.has("detector") else [name]
    vocabularies = {x.vocabulary: x.name for x in outputs if x.vocabulary}
    if len(vocabularies) > 1:
        raise ValueError(
            f"{' and '.join(vocabularies.values())} name species differently, one by its common "
            "name: give tables of one kind"
        )
    return Read(outputs, list(dict.fromkeys(detectors)), named_by, warnings)


def _are_parts(outputs: list[Output]) -> bool:
    """One program's files, no two about the same recording or image."""
    if outputs[0].maker is None or len({output.maker for output in outputs}) > 1:
        return False
    subjects = []
    for output in outputs:
        recording, frame = (pd.Categorical(output.frames[x]) for x in ("recording", "frame"))
        subjects += [*recording[recording != ""].unique(), *frame[recording == ""].unique()]
    return paths.are_distinct(subjects)
