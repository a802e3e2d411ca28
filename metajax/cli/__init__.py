"""The `metajax` command. JAX is imported only once a command runs, which keeps `--help` quick."""

import signal
import sys
from typing import Annotated, Any

import typer

from metajax import __version__
from metajax.cli import confidence, metad, metagen, spe

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(metagen.app, name="metagen")
app.add_typer(spe.app, name="spe")
metad.app.add_typer(confidence.app)
app.add_typer(metad.app, name="metad")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"metajax {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Infer how far a perceiver, human or machine, can trust itself."""


def _without_flag_types(command: Any) -> Any:
    """Typer's help shows `--overwrite <bool>`, as if a flag took a value."""
    for parameter in command.get_params(typer.Context(command)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for each in getattr(command, "commands", {}).values():
        _without_flag_types(each)
    return command


def main() -> None:
    # Leave as on Ctrl-C, so that half-written files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _without_flag_types(typer.main.get_command(app))(prog_name="metajax")
    except SystemExit as stop:
        if stop.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            print("metajax: stopped. No file was left half-written.", file=sys.stderr)
        raise
    except ValueError as error:
        sys.exit(f"metajax: {error}")
    except OSError as error:
        sys.exit(
            f"metajax: {error.filename}: {error.strerror}"
            if error.filename
            else f"metajax: {error}"
        )
