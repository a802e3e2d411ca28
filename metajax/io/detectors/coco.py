"""COCO's results, which Ultralytics' validation also writes, and its annotation files."""

from typing import Any

from metajax.io.detectors import documents
from metajax.io.detectors.output import Output, Rows
from metajax.io.table import Table

FORMAT = "COCO results"


def read(name: str, document: Any) -> Output:
    if isinstance(document, dict):
        annotations = "images" in document or "annotations" in document
        raise ValueError(
            f"{name} is a COCO annotation file, not results: give it as --frames and --classes"
            if annotations
            else f"{name} is neither COCO results (a list) nor MegaDetector's output"
        )
    records = documents.objects(document, name)
    if records and "image_id" not in records[0] and "box" in records[0]:
        raise ValueError(
            f"{name} is from Results.to_json(), which names no image: "
            "run Ultralytics with save_txt=True and save_conf=True"
        )
    fields = {"frame": "image_id", "category": "category_id", "score": "score"}
    table = documents.fields_of(name, records, **fields)
    table.refuse("category", table.blank("category"), "a class id")
    ignored = [field for field in (records[0] if records else ()) if field not in fields.values()]
    notes = {"columns": fields, "ignored_columns": ignored}
    return Output(name, FORMAT, Rows.of(table, {}), notes, unit="record")


def images(name: str, document: Any) -> Table:
    """An annotation file's images: results name them by `id`, and people by `file_name`."""
    records = _part(name, document, "images")
    named = all("file_name" in each for each in records)
    fields = {"frame": "file_name", "image": "id"} if named else {"frame": "id"}
    return documents.fields_of(f"{name}, 'images'", records, **fields)


def categories(name: str, document: Any) -> Table:
    records = _part(name, document, "categories")
    return documents.fields_of(f"{name}, 'categories'", records, id="id", category="name")


def _part(name: str, document: Any, key: str) -> list[dict[str, Any]]:
    if not isinstance(document, dict) or key not in document:
        raise ValueError(f"{name} is not a COCO annotation file: it has no {key!r}")
    return documents.objects(document[key], f"{name}, {key!r}")
