"""A folder of results, which appears whole or not at all."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from metajax import staging
from metajax.checks import differing_settings
from metajax.defaults import PNG

SUMMARY = "summary.json"
_PENDING = ".summary.pending"


def check_destination(
    out: Path,
    names: Collection[str],
    command: str,
    settings: Mapping[str, Any],
    *,
    overwrite: bool,
    inputs: Collection[Path] = (),
) -> None:
    """Refuse a folder that cannot be written, or whose files would be lost."""
    nearest = _nearest_existing(out)
    if not nearest.is_dir():
        raise ValueError(f"cannot write to {out}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"cannot write to {out}: {nearest} is read-only")
    present = [name for name in (SUMMARY, *names) if os.path.lexists(out / name)]
    for name in present:
        if (out / name).is_dir():
            raise ValueError(f"cannot write {out / name}: it is a folder")
        if (out / name).exists() and any(map((out / name).samefile, inputs)):
            raise ValueError(
                f"the results would replace the input {out / name}: choose another --out"
            )
    if overwrite or not present:
        return
    earlier = _read_summary(out)
    unknown = [name for name in present if name not in (SUMMARY, *earlier.get("files", ()))]
    differing = differing_settings(settings, earlier.get("settings", {}))
    if earlier.get("command") != command or unknown:
        cause = f"already holds {(unknown or present)[0]}, which `metajax {command}` did not write"
    elif differing:
        cause = f"holds results for other settings ({', '.join(differing)})"
    else:
        return
    raise ValueError(f"{out} {cause}: choose another --out, or add --overwrite")


def write_results(
    out: Path,
    summary: Mapping[str, Any],
    files: Mapping[str, Any],
    *,
    overwrite: bool,
    inputs: Collection[Path] = (),
    scratch: Path | None = None,
) -> None:
    """Write tables (`*.csv`), figures (`*.png`), draws (`*.nc`), what saves itself (`*.json`) and
    the summary, in place of an earlier run's. Other files stay, and `inputs` are never replaced.

    All is written aside first. A new folder then appears in one rename; in an existing one each
    file does, the summary last.
    """
    summary = {**summary, "files": list(files)}
    staging.remove_abandoned(_nearest_existing(out.absolute().parent))
    with staging.aside(scratch or _nearest_existing(out)) as staged:
        try:
            staged.mkdir()
            for name, content in files.items():
                _write(staged / name, content)
            (staged / SUMMARY).write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
        except OSError as error:
            cause = f"{error.strerror or error}. No results were written, and no file was changed"
            raise OSError(error.errno, cause, str(out)) from None

        # Another run may have finished in this folder meanwhile.
        check_destination(
            out, files, summary["command"], summary["settings"], overwrite=overwrite, inputs=inputs
        )
        if out.exists():
            earlier = _read_summary(out)
            same_command = earlier.get("command") == summary["command"]
            ours = set(earlier.get("files", ()) if same_command else ()) - set(files)
            stale = {
                x for x in out.iterdir() if x.name in ours and not any(map(x.samefile, inputs))
            }
            try:
                _move_in(staged, out, stale)
            except KeyboardInterrupt, SystemExit:  # finish, or old and new files would mix
                _move_in(staged, out, stale)
                raise
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(out)


def _move_in(staged: Path, out: Path, stale: Collection[Path]) -> None:
    """Goes on from wherever it was stopped."""
    if (staged / SUMMARY).exists():
        # After a kill from here on, the pending summary says whose the files are.
        (staged / SUMMARY).replace(out / _PENDING)
    if (out / _PENDING).exists():
        (out / SUMMARY).unlink(missing_ok=True)
        for path in list(staged.iterdir()):
            path.replace(out / path.name)
        for path in stale:
            path.unlink(missing_ok=True)
        (out / _PENDING).replace(out / SUMMARY)


def _write(path: Path, content: Any) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif path.suffix == ".csv":
        from metajax.io.writer import write_csv  # checking a folder should not wait for pandas

        write_csv(path, content)
    elif path.suffix == ".json":
        content.save(path)
    elif path.suffix == ".parquet":
        content.to_parquet(path, index=False)
    elif path.suffix == ".nc":
        content.to_netcdf(path, engine="h5netcdf")
    else:
        content.savefig(path, **PNG)


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def _read_summary(out: Path) -> dict[str, Any]:
    """An earlier run's summary; empty if there is none, or if the file is not one."""
    try:
        summary = json.loads(
            (out / (_PENDING if (out / _PENDING).exists() else SUMMARY)).read_bytes()
        )
    except FileNotFoundError, ValueError:
        return {}
    return (
        summary if isinstance(summary, dict) and isinstance(summary.get("settings"), dict) else {}
    )
