"""The `metajax` command. JAX is imported only once a command runs, which keeps `--help` quick."""

import sys
from typing import Annotated

import typer

from metajax import __version__
from metajax.cli import metagen

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(metagen.app, name="metagen")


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


def main() -> None:
    try:
        app(prog_name="metajax")
    except (ValueError, OSError) as error:
        sys.exit(f"metajax: {error}")
