"""JSON as typed records, files without a header, and either as a table."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import pandas as pd

from metajax.io import cells, delimited, text
from metajax.io.reader import without_empty_rows
from metajax.io.table import Table

MOST_BYTES = 2**30
_ROWS_OF_A_TITLE, _CELLS_OF_A_TITLE = 10, 2

type Fields = Mapping[str, tuple[str, Sequence[Any]]]
type Id = int | float | str
type Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Record(msgspec.Struct, gc=False):
    """Fields that a record does not declare are skipped."""


class _List(Record, array_like=True):
    first: msgspec.Raw = msgspec.Raw(b"null")


class Document(NamedTuple):
    name: str
    content: str
    fields: Mapping[str, msgspec.Raw] | None
    """Those at the top, not yet decoded. None for a list."""

    def decode[T](self, kind: type[T]) -> T:
        """Numbers may be written as text, as converters often do."""
        try:
            return msgspec.json.decode(self.content, type=kind, strict=False)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at `$")
            place = re.sub(r"\[(\d+)]", lambda x: f", record {int(x[1]) + 1}", path.rstrip("`"))
            place = re.sub(r"\.(\w+)", r", field '\1'", place)
            raise ValueError(f"{self.name}{place}: {cause[0].lower()}{cause[1:]}") from None
        except msgspec.DecodeError as error:
            byte = re.search(r"\(byte (\d+)\)", str(error))
            before = self.content.encode()[: int(byte[1]) if byte else None]
            raise ValueError(
                f"{self.name}, line {before.count(b'\n') + 1}, "
                f"column {len(before.rpartition(b'\n')[2]) + 1}: "
                + (str(error) if byte else "the JSON is cut short (truncated)")
            ) from None
        except RecursionError:
            raise ValueError(f"{self.name} is nested too deeply to be a detector's JSON") from None

    def first_record(self, field: str) -> list[str]:
        """The fields of the first record of the document's list, or of that in its `field`."""
        listed = self.content if self.fields is None else self.fields.get(field, b"[]")
        try:
            first = msgspec.json.decode(listed, type=_List).first
            return list(msgspec.json.decode(first, type=dict[str, msgspec.Raw]))
        except msgspec.ValidationError:
            return []


def beginning(path: Path) -> str:
    """Enough of a file to tell its format by, whatever its encoding."""
    return _start(path).lstrip()


def _start(path: Path) -> str:
    if not path.is_file():  # a pipe can be read only once
        return ""
    with path.open("rb") as file:
        return file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")


def is_json(path: Path) -> bool:
    opening = re.match(r'\{\s*(["}]|$)|\[\s*(["\[{\]]|$)', beginning(path))
    return path.suffix.lower() == ".json" or bool(opening)


def load(path: Path) -> Document:
    content = text.read_text(path, MOST_BYTES)
    if not content or content.isspace():
        raise ValueError(f"{path} is empty")
    if "NaN" in content or "Infinity" in content:  # Python writes these, and JSON has neither
        content = re.sub(r"(?<=[:\[,\s])(NaN|-?Infinity)(?=\s*[,\]}])", "null", content)
    document = Document(str(path), content, None)
    top = document.decode(dict[str, msgspec.Raw] | _List)  # type: ignore[arg-type]
    return document._replace(fields=top if isinstance(top, dict) else None)


def table_of(
    name: str,
    fields: Fields,
    numbers: Sequence[int] | None = None,
    unit: str = "record",
) -> Table:
    """From each role's field and its values, so that they are checked as a table's cells are."""
    count = len(next(iter(fields.values()))[1])
    index = pd.RangeIndex(1, count + 1) if numbers is None else pd.Index(numbers, dtype=int)
    columns = {
        role: pd.Series(values, index, float if role == "score" else object, field)
        for role, (field, values) in fields.items()
    }
    return Table(name, columns, pd.DataFrame(index=index), unit=unit)


def headless(
    path: Path, fits: Callable[[list[float]], bool], titles: Sequence[str], roles: Mapping[str, str]
) -> Table | None:
    """Delimited text without a header, if the numbers of its first row `fit`, NaN for other text.

    Its columns have these `titles`, as far as they go. A title above it is skipped.
    """
    for above, line in enumerate(_start(path).splitlines()[:_ROWS_OF_A_TITLE]):
        rows = {x: line.replace('"', "").rstrip(f"{x} ").split(x) for x in ",;\t"}
        for separator, row in (*rows.items(), (" ", line.split())):
            if fits(list(map(cells.to_number, row))):
                header = delimited.Header([*titles[: len(row)]], separator, above, above)
                wanted = {role: x for role, x in roles.items() if x in header.names}
                places = list(map(titles.index, wanted.values()))
                frame = delimited.read(delimited.load(path), header, places)
                columns = {x: frame[n].rename(wanted[x]) for n, x in enumerate(wanted)}
                return without_empty_rows(Table(str(path), columns, frame[[]]))
        if any(len(row) > _CELLS_OF_A_TITLE for row in rows.values()):
            break
    return None
