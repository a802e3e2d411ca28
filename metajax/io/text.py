"""Bytes as text."""

from pathlib import Path

import charset_normalizer

MOST_BYTES = 2**31


def size_of(path: Path, most: int = MOST_BYTES) -> int:
    size = path.stat().st_size
    if size > most:
        raise ValueError(f"{path} is over the limit of {most // 2**20:,} MiB: split it")
    return size


def read_text(path: Path, most: int = MOST_BYTES) -> str:
    size_of(path, most)
    return decode(path, path.read_bytes())[0]


def decode(path: Path, content: bytes) -> tuple[str, str]:
    """The text and its encoding. Whatever is valid UTF-8 is UTF-8."""
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9
    )
    match = min(fitting, key=lambda x: "utf_8" not in x.could_be_from_charset, default=None)
    if match is None or "\0" in str(match):
        raise ValueError(
            f"{path} is not a text file: unpack it if it is compressed, or save it in UTF-8"
        )
    return str(match).removeprefix("\ufeff").rstrip("\x1a"), match.encoding


def is_utf8(path: Path) -> bool:
    """In constant memory."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            return not any("\0" in block for block in iter(lambda: file.read(2**20), ""))
    except UnicodeDecodeError:
        return False
