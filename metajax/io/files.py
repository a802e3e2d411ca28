"""The files in a folder, and names that tell files apart."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", ".dat", ".parquet", *WORKBOOKS)
_HIDDEN = (".", "~$", "__MACOSX")
_NOTES = ("readme", "license", "licence")


def files_in(folder: Path) -> list[Path]:
    """At any depth, without the hidden files that systems and editors leave."""
    found, root, seen = [], folder.resolve(), set()
    for parent, folders, names in folder.walk(on_error=_stop, follow_symlinks=True):
        real = parent.resolve()
        inside = real.is_relative_to(root) and real != root / parent.relative_to(folder)
        if inside or real in seen or real in root.parents:  # a link to what is read anyway
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [x for x in folders if not x.startswith(_HIDDEN)]
        found += [parent / x for x in names if not x.startswith(_HIDDEN)]
    return sorted(found, key=lambda x: x.parts)


def _stop(error: OSError) -> None:
    raise error


def holds_data(path: Path, suffixes: Sequence[str] = TABLES) -> bool:
    return path.suffix.lower() in suffixes and path.stem.lower() not in _NOTES


def refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise ValueError(f"{path} is given twice")
        seen.add(path.resolve())


def short_names(paths: Sequence[Path]) -> list[str]:
    """The stem, or else as much of each path as tells them apart."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    stems = [(*x.parts[:-1], x.name if x.is_dir() else x.stem) for x in whole]
    for parts in (stems, [x.parts for x in whole]):
        for depth in range(1, max(map(len, parts)) + 1):
            names = ["/".join(each[-depth:]) for each in parts]
            if len(set(names)) == len(names):
                return names
    raise ValueError("two sources have the same name: give each a name of its own")


def describe_skipped(skipped: Mapping[str, str]) -> list[str]:
    """From each file's reason for being skipped, a sentence for each reason."""
    by_reason: dict[str, list[str]] = {}
    for name, reason in skipped.items():
        by_reason.setdefault(reason, []).append(name)
    return [
        f"not read ({reason}): {', '.join(names[:5])}"
        + (f" and {len(names) - 5:,} more" if names[5:] else "")
        for reason, names in by_reason.items()
    ]
