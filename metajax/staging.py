"""Hidden folders in which files are made whole before they are moved into place."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

_PREFIX, _CONTENTS = ".metajax-", {"results", "discarded"}


@contextlib.contextmanager
def aside(parent: Path) -> Iterator[Path]:
    """A free path for a file or a folder, within `parent`. What is left there is deleted.

    A process that is killed cannot delete it, so the next one that comes here does.
    """
    remove_abandoned(parent)
    with _owned(parent / f"{_PREFIX}{secrets.token_hex(4)}") as folder:
        folder.mkdir()
        yield folder / "results"


def remove_abandoned(parent: Path) -> None:
    """Delete the hidden folders that no living process owns. Those of other programs stay."""
    ours = f"{_PREFIX}{'?' * 8}"
    locks = (lock.with_suffix("") for lock in parent.glob(f"{ours}.lock"))
    for folder in {*parent.glob(ours), *locks}:
        with contextlib.suppress(OSError):  # a lock that is held is one
            if not folder.exists() or {x.name for x in folder.iterdir()} <= _CONTENTS:
                with _owned(folder):
                    pass


@contextlib.contextmanager
def _owned(folder: Path) -> Iterator[Path]:
    """The system releases the lock however its process ends."""
    lock = folder.with_name(f"{folder.name}.lock")
    with filelock.FileLock(lock, timeout=0):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # on Windows, releasing it deletes it
                lock.unlink()
