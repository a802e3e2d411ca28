"""What every command does around its one library call."""

import contextlib
import importlib
import importlib.util
import inspect
import io
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from metajax import plots
from metajax.checks import check_choice
from metajax.cli import terminal
from metajax.cli.options import folder
from metajax.cli.runtime import ALONE, Cluster, configure_jax, start_devices

_CHECKPOINTS = ".checkpoint"
_SUFFIXES = {"systems": ".parquet", "learned": ".json"}
# Without a date, the same run gives the same bytes.
_VECTOR_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def run(
    command: str,
    options: Mapping[str, Any],
    out: str,
    overwrite: bool,
    *,
    figures: Sequence[str] = (),
    progress: tuple[str, int] | None = None,
    arviz: bool = False,
    vector: str | None = None,
    cluster: Cluster = ALONE,
    paint: Callable[[Any], Mapping[str, Any]] | None = None,
    more: Callable[[Any], Mapping[str, bytes]] | None = None,
) -> Any:
    """Call the function that `command` names, write its tables and `figures`, and return them.

    In a `cluster` of processes, all but the first end here. `paint` draws the figures from the
    result, if this process does not. `vector` is a second format for them. `more` makes other files
    of the result.
    """
    destination = folder(out)
    if arviz:
        _check_arviz()
    if vector is not None:
        check_choice("--vector", vector, _VECTOR_METADATA)
    configure_jax()
    start_devices(cluster)
    from metajax.batch import checkpoint, processes
    from metajax.io.results import check_destination, write_results

    package, name = command.replace("-", "_").split()
    call = getattr(importlib.import_module(f"metajax.{package}"), name)
    signature, scratch = inspect.signature(call), destination / _CHECKPOINTS
    inputs = _paths(list(options.values()))
    tables = sorted(set(signature.return_annotation._fields) - {"summary"})
    names = [*map(_file_name, tables), *(f"{name}.png" for name in figures)]
    names += [f"{name}.{vector}" for name in figures if vector]
    resumable = "checkpoint" in signature.parameters

    def prepare() -> None:
        settings = _settings(call, options)
        check_destination(destination, names, command, settings, overwrite=overwrite, inputs=inputs)

    def write() -> None:
        drawn = paint(result) if paint else _draw(result, figures)
        files = _files(result, drawn, arviz) | (_as_vectors(drawn, vector) if vector else {})
        files |= more(result) if more else {}
        aside = scratch if resumable else None
        write_results(
            destination, result.summary, files, overwrite=overwrite, inputs=inputs, scratch=aside
        )
        if resumable:
            checkpoint.discard(scratch / name)
            with contextlib.suppress(OSError):  # another command's work may be in it
                scratch.rmdir()

    try:
        processes.on_leader(prepare)
        with terminal.progress_bar(*progress or (command, None)) as advance:
            extras = {"progress": advance} if progress else {}
            result = call(
                **options, **extras, **({"checkpoint": scratch / name} if resumable else {})
            )
        processes.on_leader(write)
    except (ValueError, OSError, KeyboardInterrupt, SystemExit) as error:
        if cluster.coordinator is None:
            raise
        print(f"metajax: {error if isinstance(error, Exception) else 'stopped'}", file=sys.stderr)
        os._exit(1)  # an ordinary exit would wait for the other processes
    if cluster.process_id:
        sys.exit()
    return result


def _check_arviz() -> None:
    missing = [x for x in ("xarray", "h5netcdf", "h5py") if not importlib.util.find_spec(x)]
    if missing:
        advice = 'pip install ".[arviz]" in a clone'
        if "h5py" in missing and sys.version_info >= (3, 15):
            advice = f"h5py has no build for Python 3.15 yet, so use Python 3.14 and {advice}"
        raise ValueError(f"--arviz needs {', '.join(missing)}: {advice}")


def _settings(call: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """What the call will record: all of its arguments, or its module's `recorded_settings`."""
    from metajax.provenance import plain_settings

    parameters = inspect.signature(call).parameters
    defaults = {name: x.default for name, x in parameters.items() if x.default is not x.empty}
    record = getattr(inspect.getmodule(call), "recorded_settings", dict)
    return plain_settings(record(**{**defaults, **options}))


def _paths(value: Any) -> list[Path]:
    if isinstance(value, list | tuple):
        return [path for each in value for path in _paths(each)]
    return [value] if isinstance(value, Path) else []


def _file_name(field: str) -> str:
    return field + _SUFFIXES.get(field, ".csv")


def _draw(result: Any, figures: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(plots, name)(result) for name in figures}


def _as_vectors(figures: Mapping[str, Any], suffix: str) -> dict[str, bytes]:
    """Journals ask for TrueType fonts, where Matplotlib would embed Type 3."""
    import matplotlib

    files = {}
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "metajax"}):
        for name, figure in figures.items():
            if figure is not None:
                figure.savefig(
                    out := io.BytesIO(), format=suffix, metadata=_VECTOR_METADATA[suffix]
                )
                files[f"{name}.{suffix}"] = out.getvalue()
    return files


def _files(result: Any, figures: Mapping[str, Any], arviz: bool) -> dict[str, Any]:
    fields = {name: x for name, x in result._asdict().items() if x is not None}
    files = {_file_name(k): x for k, x in fields.items() if k in _SUFFIXES or hasattr(x, "to_csv")}
    files |= {f"{name}.png": figure for name, figure in figures.items() if figure is not None}
    return files | ({"posterior.nc": result.posterior.to_datatree()} if arviz else {})
