"""SpeciesNet's predictions: https://github.com/google/cameratrapai#output-format"""

import collections
from collections.abc import Iterator

import msgspec

from metajax.io.detectors import megadetector
from metajax.io.detectors.documents import Document, Probability, Record
from metajax.io.detectors.schema import Format, Options, Output

FORMAT = Format("SpeciesNet", "{file}, record {row}", lists_empty_frames=True)


class _Ranked(Record):
    classes: list[str]
    scores: list[Probability]


class _Verdict(Record):
    name: str = msgspec.field(name="class")
    score: Probability
    source: str = ""


class _Box(Record):
    label: str
    conf: Probability
    raw_classifications: _Ranked | None = None
    processed_classification: _Verdict | None = None


class _Image(Record):
    filepath: str
    failures: list[str] | None = None
    detections: list[_Box] | None = None
    classifications: _Ranked | None = None
    prediction: str | None = None
    prediction_score: Probability | None = None
    model_version: str | None = None


class _Predictions(Record):
    predictions: list[_Image]


def read(document: Document, options: Options) -> Output | None:
    if "predictions" not in (document.fields or ()):
        return None
    images = document.decode(_Predictions).predictions
    rows: list[megadetector.Row] = []
    failed = {}
    left_out: collections.Counter[str] = collections.Counter()
    for number, image in enumerate(images, start=1):
        path = image.filepath.replace("\\", "/")
        rows.append((number, None, path, None, None))
        if set(image.failures or ()) - {"GEOLOCATION"}:
            failed[number] = path
            continue
        for category, score in _detections(image):
            if category.lower() not in megadetector.NOTHING:
                rows.append((number, None, path, category, score))
            elif image.detections:
                left_out[f"detections classified as {category!r}"] += 1
    versions = {image.model_version for image in images} - {None}
    output = megadetector.output_of(document.name, FORMAT, rows, failed, left_out)
    return output._replace(maker=f"{FORMAT.name} {sorted(map(str, versions))}", names={})


def _detections(image: _Image) -> Iterator[tuple[str, float | None]]:
    """Older versions classify an image and newer ones each box. An unnamed box keeps its label."""
    name, score = (
        (_species(image.prediction), image.prediction_score)
        if image.prediction
        else _best(image.classifications)
    )
    if name:
        yield name, score
        return
    for box in image.detections or ():
        verdict = box.processed_classification
        name, chance = (
            (_species(verdict.name), verdict.score) if verdict else _best(box.raw_classifications)
        )
        alone = not name or (verdict and verdict.source == "detector")
        yield name or box.label, box.conf * (1 if alone else chance)


def _best(ranked: _Ranked | None) -> tuple[str, float]:
    pairs = zip(ranked.scores, ranked.classes, strict=False) if ranked else ()
    score, name = max(pairs, default=(1, ""))
    return _species(name), score


def _species(taxonomy: str) -> str:
    """The common name, last in `id;class;order;family;genus;species;name`. "" if it is unknown."""
    name = taxonomy.rstrip(";").rpartition(";")[2].strip()
    return "" if name.lower() in megadetector.UNKNOWN else name
