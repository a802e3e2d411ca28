"""What commands show: a progress bar on standard error, and tables on standard output."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

_NEVER_FOLDED = 10_000


@contextlib.contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the number done. Shows nothing unless on a terminal."""
    columns = (
        *Progress.get_default_columns(),
        *([MofNCompleteColumn()] if total and total > 1 else []),
    )
    console, hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column names a row, and the others hold its figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(Text(name), justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(Text, row))
    # At the terminal's width, Rich would fold the digits of a number over two lines.
    Console(width=_NEVER_FOLDED).print(table)


def print_frame(frame: Any, form: str) -> None:
    """A DataFrame, with its floats in this format."""

    def cell(value: Any) -> str:
        return (
            str(value)
            if not isinstance(value, float)
            else ""
            if value != value
            else format(value, form)
        )

    print_table(
        list(frame.columns), [list(map(cell, row)) for row in frame.itertuples(index=False)]
    )


def print_group(group: Any, effects: Any, summary: dict[str, Any]) -> None:
    """A group's effects or else its parameters, and how their sampling went."""
    if effects is not None and (effects["term"] != "intercept").any():
        print_frame(effects, ".4g")
        levels = summary["design"]["levels"].items()
        if signs := [f"{name}: {x[1]} - {x[0]}" for name, x in levels if len(x) == 2]:
            print(f"Differences are {'; '.join(signs)}. group.csv has each condition.")
    elif group is not None:
        print_frame(group, ".4g")
    if summary.get("subjects_read", 0) > summary["subjects"]:
        print(f"The fit used {summary['subjects']:,} of {summary['subjects_read']:,} subjects")
    for status, names in summary.get("left_out", {}).items():
        print(f"Left out, {status}: {', '.join(names[:20])}{', ...' * (len(names) > 20)}")
    if found := summary.get("diagnostics"):
        print(
            f"R-hat at most {found['r_hat']:.3f}, ESS at least {found['ess']:,.0f}, "
            f"{found['divergences']} divergences"
        )


def say_where(out: str) -> None:
    print(f"Results are in {out}")


def say_columns(summary: dict[str, Any]) -> None:
    print("Columns read:", ", ".join(summary["columns"].values()))
    if ignored := summary["ignored_columns"]:
        print("Columns ignored:", ", ".join(ignored[:30]), "(give one a role with --column)")
