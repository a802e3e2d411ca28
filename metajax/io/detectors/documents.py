"""JSON files, and their records as a table."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from metajax.io import text
from metajax.io.table import Table

MOST_BYTES = 2**30


def beginning(path: Path) -> str:
    """Enough of a file to tell its format by, whatever its encoding."""
    if not path.is_file():  # a pipe can be read only once
        return ""
    with path.open("rb") as file:
        return file.read(4096).replace(b"\0", b"").decode("ascii", "ignore").lstrip()


def is_json(path: Path) -> bool:
    opening = re.match(r'\{\s*(["}]|$)|\[\s*(["\[{\]]|$)', beginning(path))
    return path.suffix.lower() == ".json" or bool(opening)


def load(path: Path) -> Any:
    text.size_of(path, MOST_BYTES)
    content = text.read_text(path).rstrip()
    if not content:
        raise ValueError(f"{path} is empty")
    try:
        document = json.loads(content)
        if "\\ud" in content or "\\uD" in content:  # JSON can spell half a character
            json.dumps(document, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 40, 0) : error.end]
        raise ValueError(f"{path} holds a broken character in {near!r}") from None
    except json.JSONDecodeError as error:
        cut = error.pos >= len(content) or (error.pos and not content.endswith(("]", "}")))
        raise ValueError(
            f"{path}, line {error.lineno}, column {error.colno}: "
            + ("the JSON is cut short (truncated)" if cut else "not valid JSON")
            + f": {error.msg.removesuffix(' at')}"
        ) from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to be a detector's JSON") from None
    except ValueError:
        raise ValueError(f"{path} holds a number with thousands of digits") from None
    return document


def objects(value: Any, place: str) -> list[dict[str, Any]]:
    if not isinstance(value, list):
        raise ValueError(f"{place}: expected a list, found {shown(value)}")
    for number, each in enumerate(value, start=1):
        if not isinstance(each, dict):
            raise ValueError(f"{place}, record {number}: expected an object, found {shown(each)}")
    return value


def shown(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", type(None): "nothing"}
    return kinds.get(type(value)) or repr(value)[:60]


def table_of(
    name: str,
    fields: Mapping[str, tuple[str, list[Any]]],
    numbers: Sequence[int],
    unit: str = "record",
) -> Table:
    """From each role's field and its values, so that they are checked as a table's cells are."""
    index, columns = pd.Index(numbers, dtype=int), {}
    for role, (field, values) in fields.items():
        kinds = set(map(type, values))
        if odd := kinds - {str, int, float, type(None)}:
            place = next(place for place, value in enumerate(values) if type(value) in odd)
            raise ValueError(
                f"{name}, {unit} {index[place]}, field {field!r}: "
                f"expected text or a number, found {shown(values[place])}"
            )
        dtype = float if kinds <= {float, type(None)} else object
        columns[role] = pd.Series(values, index, dtype, field)
    return Table(name, columns, pd.DataFrame(index=index), unit=unit)


def fields_of(name: str, records: list[dict[str, Any]], **fields: str) -> Table:
    values = {role: (field, [x.get(field) for x in records]) for role, field in fields.items()}
    return table_of(name, values, range(1, len(records) + 1))
