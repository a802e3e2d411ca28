"""Tells each file's format, and which files are one detector."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from metajax.io import formats
from metajax.io.detectors import (
    birdnet,
    coco,
    documents,
    megadetector,
    paths,
    plain,
    roles,
    ultralytics,
)
from metajax.io.detectors.output import Output
from metajax.io.reader import Source

type Sources = Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]]

UNNAMED = "detector"
_RESULTS = (".csv", ".tsv", ".txt", ".json", ".parquet", *formats.WORKBOOKS)
_NOT_RESULTS = ("classes.txt", "license.txt", "readme.txt", "birdnet_analysis_params.csv")


class Options(NamedTuple):
    columns: Mapping[str, str] | None
    where: Mapping[str, Any]
    one_video: bool
    whole_videos: bool


def read_sources(sources: Sources, options: Options) -> tuple[list[Output], str | None]:
    """The files with their detectors named, and by what: "user", "file", "column" or None."""
    if isinstance(sources, Mapping):
        if not all(str(name).strip() for name in sources) or not sources:
            raise ValueError("give each detector a name and its detections")
        return [
            _named(output, str(name).strip(), prefix=True)
            for name, each in sources.items()
            for _, outputs in _read_all(each, options)
            for output in outputs
        ], "user"
    groups = _read_all(sources, options)
    outputs = [output for _, each in groups for output in each]
    labelled = [output.has("detector") for output in outputs]
    if all(labelled):
        return outputs, "column"
    if not any(labelled) and (len(groups) == 1 or _are_parts(outputs)):
        return [_named(output, UNNAMED) for output in outputs], None
    names = _short_names([path for path, _ in groups])
    return [
        _named(output, name)
        for name, (_, each) in zip(names, groups, strict=True)
        for output in each
    ], "file"


def _read_all(sources: Any, options: Options) -> list[tuple[Path, list[Output]]]:
    listed = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else list(sources)
    if not listed:
        raise ValueError("no file of detections was given")
    groups, seen = [], set()
    labels: dict[Path, list[Path]] = {}
    for number, source in enumerate(listed, start=1):
        if isinstance(source, pd.DataFrame):
            groups.append((Path(f"{UNNAMED} {number}"), [_read_table(source, options)]))
            continue
        path = Path(source)
        if path.resolve() in seen:
            raise ValueError(f"{path} is given twice")
        seen.add(path.resolve())
        if path.is_dir():
            groups.append((path, _read_folder(path, options)))
        elif ultralytics.is_labels(path):  # as a shell expands labels/*.txt
            labels.setdefault(path.parent, []).append(path)
        else:
            groups.append((path, [_read_file(path, options)]))
    return groups + [(folder, [ultralytics.read(folder, each)]) for folder, each in labels.items()]


def _read_folder(folder: Path, options: Options) -> list[Output]:
    files = [
        path
        for path in paths.files_in(folder)
        if path.suffix.lower() in _RESULTS and path.name.lower() not in _NOT_RESULTS
    ]
    texts = [path for path in files if path.suffix.lower() == ".txt"]
    if any(map(ultralytics.is_labels, texts)):
        return [ultralytics.read(folder, texts)]
    if (
        files == texts
        and not any(map(documents.beginning, texts))
        and (texts or not any(folder.iterdir()))
    ):
        return [ultralytics.read(folder, texts)]  # nothing was detected
    if not files:
        raise ValueError(f"{folder} holds no labels, tables or JSON files")
    return [_read_file(path, options) for path in list(filter(birdnet.is_result, files)) or files]


def _read_file(path: Path, options: Options) -> Output:
    if not documents.is_json(path):
        return _read_table(path, options)
    document = documents.load(path)
    if megadetector.is_megadetector(document):
        return megadetector.read(str(path), document, whole_videos=options.whole_videos)
    return coco.read(str(path), document)


def _read_table(source: Source, options: Options) -> Output:
    layouts = (*plain.LAYOUTS, *birdnet.LAYOUTS)
    optional = (*plain.OPTIONAL, *birdnet.OPTIONAL)
    table = roles.read(source, layouts, optional, options.columns, options.where)
    if birdnet.is_birdnet(table):
        return birdnet.read(table, options.where)
    return plain.read(table, options.where, one_video=options.one_video)


def _named(output: Output, name: str, *, prefix: bool = False) -> Output:
    detector = output.rows.detector
    if not output.has("detector"):
        detector = detector.renamed([name] * len(detector.texts))
    elif prefix:
        inner = (detector := detector.used()).texts.to_pylist()
        detector = detector.renamed([f"{name}/{x}" for x in inner] if inner[1:] else [name])
    return output._replace(rows=output.rows._replace(detector=detector))


def _are_parts(outputs: list[Output]) -> bool:
    """One program's files, no two about the same recording or image."""
    if outputs[0].maker is None or len({output.maker for output in outputs}) > 1:
        return False
    subjects = []
    for output in outputs:
        scene, frame = output.rows.scene, output.rows.frame
        names = [scene.take(~scene.blank()), frame.take(scene.blank())]
        subjects += [name for each in names for name in each.used().texts.to_pylist()]
    return paths.are_distinct(subjects)


def _short_names(files: list[Path]) -> list[str]:
    """The stem, or else as much of each path as tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in files]
    stems = [(*x.parts[:-1], x.name if x.is_dir() else x.stem) for x in whole]
    for parts in (stems, [x.parts for x in whole]):
        for depth in range(1, max(map(len, parts)) + 1):
            names = ["/".join(each[-depth:]) for each in parts]
            if len(set(names)) == len(names):
                return names
    raise ValueError("two sources have the same name: give each detector a name of its own")
