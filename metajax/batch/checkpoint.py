"""A run's finished ranges of ids, one file each, so that a stopped run goes on where it was.

Format 1 is a folder of `checkpoint.json` (the format and the settings) and `START-STOP.npz` (the
result of those ids). A file is only ever added, by a rename, so a kill or a full disk harms none.
"""

import contextlib
import json
import operator
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from metajax import staging
from metajax.batch import archive
from metajax.batch.reduction import Merger
from metajax.checks import differing_settings

FORMAT = 1
_HEADER, _LOCK = "checkpoint.json", "lock"
_ID = "[0-9]" * 10


class Checkpoint(NamedTuple):
    """Where a run keeps its finished work, and all that decides its result, as JSON holds it."""

    folder: str | os.PathLike[str]
    settings: Mapping[str, Any]

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Take the folder for this run, unless another run has it or left other work in it."""
        folder = Path(self.folder)
        folder.mkdir(parents=True, exist_ok=True)
        with _locked(folder):
            ours = json.loads(json.dumps({"format": FORMAT, "settings": dict(self.settings)}))
            if (folder / _HEADER).exists():
                _compare(folder, ours)
            elif any(folder.glob("*.npz")):
                raise ValueError(f"{folder} holds results but no {_HEADER}: choose another folder")
            else:
                _write(folder / _HEADER, json.dumps(ours, indent=2).encode())
            try:
                yield
            except ValueError:  # refused settings must not bar the corrected ones
                if not any(folder.glob("*.npz")):
                    (folder / _HEADER).unlink()
                raise

    def load(self, like: Any) -> tuple[int, Any]:
        """How many ids are done, and their result. Work from a damaged file on is done again."""
        done, merger = 0, Merger()
        for path in sorted(Path(self.folder).glob(f"{_ID}-{_ID}.npz")):
            start, stop = map(int, path.stem.split("-"))
            with contextlib.suppress(ValueError):
                if start == done:
                    merger.add(archive.from_bytes(path.read_bytes(), like))
                    done = stop
        return done, merger.result() if done else None

    def save(self, start: int, stop: int, result: Any) -> None:
        _write(Path(self.folder, f"{start:010}-{stop:010}.npz"), archive.to_bytes(result))


def discard(folder: Path) -> None:
    """Remove a folder of checkpoints, unless a run is using one of them."""
    if folder.exists():
        for lock in folder.rglob(_LOCK):
            with _locked(lock.parent):
                pass
        # Moved aside first, so that a kill cannot leave half a checkpoint.
        with staging.aside(folder.parent) as discarded:
            folder.rename(discarded)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system releases this lock however its process ends."""
    try:
        with filelock.FileLock(folder / _LOCK, timeout=0):
            yield
    except filelock.Timeout:
        raise ValueError(f"another run is using {folder}: wait, or choose another folder") from None


def _compare(folder: Path, ours: dict[str, Any]) -> None:
    try:
        theirs = json.loads((folder / _HEADER).read_bytes())
        version, settings = operator.index(theirs["format"]), dict(theirs["settings"])
    except ValueError, KeyError, TypeError, RecursionError:
        raise ValueError(
            f"{folder / _HEADER} is damaged: delete the folder to start again"
        ) from None
    if version > FORMAT:
        raise ValueError(f"{folder} has checkpoint format {version}: it needs a newer metajax")
    if differing := differing_settings(ours["settings"], settings):
        raise ValueError(
            f"{folder} holds an unfinished run with other settings ({', '.join(differing)}): "
            "finish that run, choose another folder, or delete this one"
        )


def _write(path: Path, content: bytes) -> None:
    partial = path.with_name("partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        advice = "earlier checkpoints are whole, so run the command again once there is room"
        raise OSError(error.errno, f"{error.strerror}; {advice}", str(path)) from None
