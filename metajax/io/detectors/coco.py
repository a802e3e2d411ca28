"""COCO's results, which Ultralytics' validation also writes, and its annotation files.

https://cocodataset.org/#format-results
"""

from metajax.io.detectors import documents
from metajax.io.detectors.documents import Document, Id, Record
from metajax.io.detectors.schema import Format, Options, Output, rows_of, two_tables
from metajax.io.table import Table

# Ultralytics has counted classes from 0 and from 1, whatever the annotation file's ids.
FORMAT = Format("COCO results", "{file}, record {row}", first_class_ids=(0, 1))


class _Result(Record):
    image_id: Id
    category_id: Id
    score: float | None = None
    file_name: str | None = None


class _Image(Record):
    id: Id | None = None
    file_name: str | None = None


class _Category(Record):
    id: Id
    name: Id
    supercategory: Id | None = None


class _Images(Record):
    images: list[_Image]


class _Categories(Record):
    categories: list[_Category]


def read(document: Document, options: Options) -> Output | None:
    if document.fields is not None:
        if {"images", "annotations"}.isdisjoint(document.fields):
            return None
        raise ValueError(
            f"{document.name} is a COCO annotation file, not results: give it as --frames and "
            "--classes"
        )
    first = document.first_record("")
    if "box" in first and "image_id" not in first:
        raise ValueError(
            f"{document.name} is from Results.to_json(), which names no image: "
            "run Ultralytics with save_txt=True and save_conf=True"
        )
    if {"annotations", "annotator"} & set(first) and "image_id" not in first:
        raise ValueError(f"{document.name} is Label Studio's JSON: export the project as CSV")
    records = document.decode(list[_Result])
    fields = {"frame": "image_id", "category": "category_id", "score": "score"}
    fields |= {"file_name": "file_name"} if "file_name" in first else {}
    values = {role: (x, [getattr(each, x) for each in records]) for role, x in fields.items()}
    table = documents.table_of(document.name, values)
    table.refuse("category", table.blank("category"), "a class id")
    notes = {"columns": fields, "ignored_columns": [x for x in first if x not in fields.values()]}
    # Only the versions of Ultralytics that count from 1 write `file_name`.
    facts = FORMAT._replace(first_class_ids=(1,)) if "file_name" in first else FORMAT
    output = Output(document.name, facts, *two_tables(rows_of(table, {})), notes)
    if output.frames["frame"].is_unique:
        return output
    name = output.texts("file_name")  # ids are made of stems, and 01.jpg has that of 1.png
    return output.assign(frame=name.mask(name == "", output.texts("frame")))


def images(document: Document) -> Table:
    """An annotation file's images: results name them by `id`, and people by `file_name`."""
    records = document.decode(_Images).images
    ids, names = ("id", [x.id for x in records]), ("file_name", [x.file_name for x in records])
    fields: documents.Fields = {"frame": names, "id": ids} if all(names[1]) else {"frame": ids}
    return documents.table_of(f"{document.name}, 'images'", fields)


def categories(document: Document) -> tuple[Table, bool]:
    """With whether id 0 is only the parent of the others, as in Roboflow's exports."""
    records = document.decode(_Categories).categories
    parents = {x.supercategory for x in records if x.id != 0}
    fields = {
        "id": ("id", [x.id for x in records]),
        "category": ("name", [x.name for x in records]),
    }
    table = documents.table_of(f"{document.name}, 'categories'", fields)
    return table, parents == {x.name for x in records if x.id == 0}
