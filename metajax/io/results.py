"""A folder of results, which appears whole or not at all."""

import json
import os
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SUMMARY = "summary.json"
_DOTS_PER_INCH = 300


def check_destination(
    out: Path, names: Collection[str], command: str, settings: Mapping[str, Any], *, overwrite: bool
) -> None:
    """Refuse, before any work, a folder that cannot be written or whose files would be lost."""
    nearest = _nearest_existing(out)
    if not nearest.is_dir():
        raise ValueError(f"cannot write to {out}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"cannot write to {out}: {nearest} is read-only")
    present = [name for name in (SUMMARY, *names) if os.path.lexists(out / name)]
    for name in present:
        if (out / name).is_dir():
            raise ValueError(f"cannot write {out / name}: it is a folder")
    if overwrite or not present:
        return
    earlier = _read_summary(out)
    if earlier.get("command") != command:
        cause = f"already holds {present[0]}, which `metajax {command}` did not write"
    elif earlier["settings"] != settings:
        differing = [name for name in settings if earlier["settings"].get(name) != settings[name]]
        cause = f"holds results for other settings ({', '.join(differing)})"
    else:
        return
    raise ValueError(f"{out} {cause}: choose another --out, or add --overwrite")


def write_results(
    out: Path,
    summary: Mapping[str, Any],
    files: Mapping[str, "pd.DataFrame | Figure"],
    *,
    overwrite: bool,
) -> None:
    """Write tables (`*.csv`), figures (`*.png`) and the summary. Other files in `out` stay.

    All is written aside first. A new folder then appears in one rename; in an existing one each
    file does, the summary last.
    """
    with tempfile.TemporaryDirectory(prefix=".metajax-", dir=_nearest_existing(out)) as aside:
        staged = Path(aside, "results")
        staged.mkdir()
        for name, content in files.items():
            _write(staged / name, content)
        (staged / SUMMARY).write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")

        # Another run may have finished in this folder meanwhile.
        check_destination(out, files, summary["command"], summary["settings"], overwrite=overwrite)
        if out.exists():
            for name in (*files, SUMMARY):
                (staged / name).replace(out / name)
        else:
            out.parent.mkdir(parents=True, exist_ok=True)
            staged.rename(out)


def _write(path: Path, content: Any) -> None:
    if path.suffix == ".csv":
        content.to_csv(path, index=False, float_format="%.9g")
    else:
        content.savefig(path, dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 1})


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def _read_summary(out: Path) -> dict[str, Any]:
    """An earlier run's summary; empty if there is none, or if the file is not one."""
    try:
        summary = json.loads((out / SUMMARY).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return (
        summary if isinstance(summary, dict) and isinstance(summary.get("settings"), dict) else {}
    )
