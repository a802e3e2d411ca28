"""Options that several commands take."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Out = Annotated[str, Option(metavar="DIR", help="The folder for tables, figures and summary.json.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results that other settings gave.")]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="ROLE=NAME", help="Your own name for a column.")
]
Where = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Keep only these rows. Repeat it for more values."),
]
Interval = Annotated[float, Option(help="The probability that intervals hold.")]
Draws = Annotated[int, Option(help="Of each of a hierarchical fit's four chains.")]
Covariates = Annotated[
    list[str] | None,
    Option("--covariate", metavar="COLUMN", help="A trait in --subjects to regress on."),
]
Formula = Annotated[
    str | None,
    Option(metavar="TERMS", help='A hierarchical fit\'s regression: "group * load + anxiety".'),
]
Vector = Annotated[
    str | None, Option(metavar="pdf|svg", help="Also write each figure in this format.")
]
Netcdf = Annotated[bool, Option("--arviz", help="Also write the draws for ArviZ, as posterior.nc.")]
Coordinator = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="Run as one of several processes, which meet at process 0."),
]
Processes = Annotated[int | None, Option(help="With --coordinator: how many there are.")]
ProcessId = Annotated[int | None, Option(help="With --coordinator: which this is, from 0.")]
Gpus = Annotated[
    str | None, Option(metavar="0,1", help="Use only these of the node's GPUs. All by default.")
]


def two_numbers(option: str, text: str) -> tuple[float, float]:
    """A:B, or one number for both. Whole numbers are ints."""
    try:
        first, second = map(float, text.split(":") if ":" in text else [text, text])
    except ValueError:
        raise ValueError(f"{option} takes two numbers, as in 2:10, not {text!r}") from None
    return (int(first) if first.is_integer() else first), (
        int(second) if second.is_integer() else second
    )


def pairs(option: str, items: list[str] | None) -> dict[str, list[str]]:
    """NAME=VALUE items, with all the values of each name."""
    found: dict[str, list[str]] = {}
    for item in items or []:
        name, equals, value = item.partition("=")
        if not (equals and name.strip()):
            raise ValueError(f"{option} takes NAME=VALUE, not {item!r}")
        found.setdefault(name.strip(), []).append(value.strip())
    return found


def single_pairs(option: str, items: list[str] | None) -> dict[str, str]:
    found = pairs(option, items)
    for name, values in found.items():
        if len(set(values)) > 1:
            raise ValueError(f"{option} gives {name} more than one value")
    return {name: values[0] for name, values in found.items()}


def number_pairs(option: str, items: list[str] | None) -> dict[str, float]:
    found = single_pairs(option, items)
    try:
        return {name: float(value) for name, value in found.items()}
    except ValueError:
        raise ValueError(f"{option} takes NAME=NUMBER, not {items}") from None


def numbers(option: str, text: str) -> list[float]:
    try:
        return [float(each) for each in text.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes numbers between commas, not {text!r}") from None


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "columns": partial(single_pairs, "--column"),
    "where": partial(pairs, "--where"),
    "values": partial(number_pairs, "--set"),
    "pair": partial(single_pairs, "--pair"),
    "edges": partial(numbers, "--edges"),
    "criteria": partial(numbers, "--criteria"),
}
_THE_SHELLS_OWN = (
    "out",
    "overwrite",
    "arviz",
    "vector",
    "coordinator",
    "processes",
    "process_id",
    "gpus",
)


def arguments(given: dict[str, Any]) -> dict[str, Any]:
    """A command's options as its library call's arguments."""
    kept = {name: x for name, x in given.items() if name not in _THE_SHELLS_OWN and x is not None}
    return {name: _PARSERS[name](x) if name in _PARSERS else x for name, x in kept.items()}


def folder(out: str) -> Path:
    if not out:  # as from an unset shell variable
        raise ValueError("--out is empty: name a folder, or . for this one")
    return Path(out)
