"""Bytes as text."""

import io
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

MOST_BYTES = 2**31
MOST_BYTES_DECODED_AT_ONCE = 2**26


def size_of(path: Path, most: int = MOST_BYTES) -> int:
    size = path.stat().st_size
    if size > most:
        raise ValueError(f"{path} is over the limit of {most // 2**20:,} MiB: split it")
    return size


def read_text(path: Path) -> str:
    size_of(path)
    content = path.read_bytes()
    # Left to choose, the library takes some valid UTF-8 for another encoding.
    encodings = (
        ["utf_8"] if b"\0" not in content and is_utf8(io.BytesIO(content)) else ["utf_16", "cp1252"]
    )
    decoded = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=9).best()
    if decoded is None or "\0" in str(decoded):
        raise not_text(path)
    return str(decoded).removeprefix("\ufeff").rstrip("\x1a")


def is_utf8(stream: BinaryIO) -> bool:
    """In constant memory."""
    try:
        with io.TextIOWrapper(stream, "utf-8", newline="") as file:
            while file.read(2**20):
                pass
    except UnicodeDecodeError:
        return False
    return True


def not_text(path: Path) -> ValueError:
    return ValueError(
        f"{path} is not a text file: unpack it if it is compressed, or save it in UTF-8"
    )
