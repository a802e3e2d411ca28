"""The list of formats. Each is offered a file in turn, and takes it if it is its own."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from metajax.io import files
from metajax.io.detectors import (
    birdnet,
    birdnet_pi,
    coco,
    documents,
    megadetector,
    mot,
    plain,
    roles,
    speciesnet,
    ultralytics,
)
from metajax.io.detectors.schema import Options, Output

_OF_JSON = (speciesnet.read, megadetector.read, coco.read)
_WITHOUT_A_HEADER = (mot.read, birdnet.read_audacity)
_OF_TABLES = (birdnet.read, birdnet_pi.read)
_LAYOUTS = (*plain.LAYOUTS, *birdnet.LAYOUTS, *birdnet_pi.LAYOUTS)
_OPTIONAL = (*plain.OPTIONAL, *birdnet.OPTIONAL)
_ALIASES = {**roles.ALIASES, **plain.ALIASES, **birdnet.ALIASES}

# Formats with a file for each frame are read a folder at a time.
claim_frame_files, read_frame_files = ultralytics.claim, ultralytics.read
# The files that name images and classes for results.
listed_images, listed_categories, listed_names = coco.images, coco.categories, ultralytics.names


def read_file(source: Path | pd.DataFrame, options: Options) -> Output:
    return _read_file(source, options)._replace(source=source)


def _read_file(source: Path | pd.DataFrame, options: Options) -> Output:
    if isinstance(source, Path) and documents.is_json(source):
        document = documents.load(source)
        if output := next(filter(None, (read(document, options) for read in _OF_JSON)), None):
            return output
        raise ValueError(
            f"{source} is neither COCO results (a list) nor MegaDetector's or SpeciesNet's output"
        )
    for read in _WITHOUT_A_HEADER if isinstance(source, Path) else ():
        if output := read(Path(source), options):  # type: ignore[arg-type]
            return output
    table = roles.read(
        source, _LAYOUTS, _OPTIONAL, options.columns, options.where, aliases=_ALIASES
    )
    outputs = filter(None, (read(table, options) for read in _OF_TABLES))
    return next(outputs, None) or plain.read(table, options)


def set_aside(paths: Sequence[Path]) -> dict[Path, str]:
    """The files of a folder that are no results, or repeat others, each with the reason."""
    data = [x for x in paths if files.holds_data(x, (*files.TABLES, ".json"))]
    aside = dict.fromkeys(paths, "not a table or JSON")
    for path in data:
        if path.name.lower() == "classes.txt":
            aside[path] = "names of classes, for --classes"
        else:
            del aside[path]
    rest = [path for path in data if path not in aside]
    return aside | birdnet.set_aside(rest) | mot.set_aside(rest)
