"""What every command does around its one library call."""

import importlib
import importlib.util
import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from metajax.cli import terminal
from metajax.cli.options import folder
from metajax.cli.runtime import configure_jax


def run(
    command: str,
    options: Mapping[str, Any],
    out: str,
    overwrite: bool,
    *,
    figures: Sequence[str] = (),
    progress: tuple[str, int] | None = None,
    arviz: bool = False,
) -> Any:
    """Call the function that `command` names, write its tables and `figures`, and return them."""
    destination = folder(out)
    if arviz and not all(map(importlib.util.find_spec, ("xarray", "h5netcdf"))):
        raise ValueError('--arviz needs the extra of that name: pip install ".[arviz]" in a clone')
    configure_jax()
    import pandas as pd

    from metajax.io.results import check_destination, write_results
    from metajax.provenance import plain_settings

    package, name = command.split()
    call = getattr(importlib.import_module(f"metajax.{package}"), name)
    settings = plain_settings({name: x for name, x in options.items() if x is not None})
    inputs = [value for value in options.values() if isinstance(value, Path)]
    tables = set(inspect.signature(call).return_annotation._fields) - {"summary"}
    names = [f"{name}.csv" for name in sorted(tables)] + [f"{name}.png" for name in figures]
    check_destination(destination, names, command, settings, overwrite=overwrite, inputs=inputs)
    if progress is None:
        with terminal.spinner(command):
            result = call(**options)
    else:
        with terminal.progress_bar(*progress) as advance:
            result = call(**options, progress=advance)

    fields = result._asdict()
    files = {f"{name}.csv": x for name, x in fields.items() if isinstance(x, pd.DataFrame)}
    for name in figures:
        figure = getattr(importlib.import_module("metajax.plots"), name)(result)
        files |= {} if figure is None else {f"{name}.png": figure}
    if arviz:
        files["posterior.nc"] = result.posterior.to_datatree()
    write_results(destination, result.summary, files, overwrite=overwrite, inputs=inputs)
    return result
