"""`metajax metad`'s commands for the measures and process models of confidence."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from metajax.cli import options, reading, shell, terminal
from metajax.cli.metad import report_reading
from metajax.cli.runtime import Cluster
from metajax.defaults import CONFIDENCE_DESIGN as DESIGN

app = typer.Typer()

_NAMES = "SDT, IG, ITGc, ITGcm, GN, PDA, WEV, RCE or logN"
_SHOWN = ("d_prime", "meta_d", "m_ratio", "auc2", "meta_noise", "meta_uncertainty", "meta_i")
_MOST_ROWS = 20

Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME", help=f"{_NAMES}. Repeat it for several; all by default."),
]
Padding = Annotated[float, Option(help="Added to each cell. statConfR adds 1 / (2 x ratings).")]
RankBy = Annotated[str, Option(metavar="bic|aic", help="The score that decides which model wins.")]
Pilot = Annotated[
    list[Path] | None,
    Argument(help="Trials whose subjects, design and fitted parameters are simulated."),
]
Subjects = Annotated[
    int | None, Option(help=f"In an experiment: as many as the pilot's, or {DESIGN.n_subjects}.")
]
DPrime = Annotated[
    str | None,
    Option(
        metavar="A,B,...",
        help=f"Of each difficulty, rising: {','.join(map(str, DESIGN.d_prime))} by default.",
    ),
]
Criterion = Annotated[float | None, Option(help=f"The response's: {DESIGN.criterion} by default.")]
Ratings = Annotated[int | None, Option(help=f"On the scale; {DESIGN.n_ratings} by default.")]
Values = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=NUMBER", help="sigma, w, b or m; GN.sigma is one model's."),
]


def _reading(
    *,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Treat its conditions apart.")
    ] = None,
    difficulty: Annotated[
        str | None,
        Option(metavar="COLUMN|none", help="Its levels. A usual name is found without asking."),
    ] = None,
    pair: Annotated[
        list[str] | None, Option(metavar="STIMULUS=RESPONSE", help="Which response is right.")
    ] = None,
    levels: Annotated[
        str | None, Option("--ratings", metavar="A,B,...", help="From least to most confident.")
    ] = None,
    reverse_scale: Annotated[
        bool | None, Option("--reverse-scale/--keep-scale", help="Whether a low number means sure.")
    ] = None,
    bins: Annotated[
        int | None, Option(help="Cut each subject's confidence into quantiles.")
    ] = None,
    edges: Annotated[
        str | None, Option(metavar="A,B,...", help="Cut confidence at these values.")
    ] = None,
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="VALUE", help="A code for a missing answer, such as -1. Repeat for several."
        ),
    ] = None,
    keep_practice: Annotated[
        bool | None, Option("--keep-practice", help="Ignore a Training column.")
    ] = None,
    rating_rows: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Marks the rows that rate the choice before them."),
    ] = None,
    subject_per_file: reading.SubjectPerFile = None,
    ignore_case: reading.IgnoreCase = None,
    columns: options.Columns = None,
    where: options.Where = None,
) -> None:
    """The options of `metad.load`."""


def _reads_trials(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer those options in place of the command's `**how`."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = inspect.signature(_reading).parameters.values()

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        if given["rating_rows"]:
            given["rating_rows"] = options.pairs("--rating-rows", given["rating_rows"])
        command(**given)

    with_options.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return with_options


@app.command()
@_reads_trials
def measures(
    trials: reading.Trials,
    out: options.Out,
    only: Annotated[
        list[str] | None, Option(metavar="MEASURE", help="Compute this one. Repeat it for several.")
    ] = None,
    bootstrap: Annotated[
        int, Option(metavar="N", help="Give intervals from this many resamples, such as 1000.")
    ] = 0,
    interval: options.Interval = 0.95,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    **how: Any,
) -> None:
    """Compute Rahnev's 17 measures of metacognition, and the meta-I family."""
    given = {"trials": reading.sources(trials, out), "only": only, "bootstrap": bootstrap}
    arguments = options.arguments({**given, "interval": interval, "seed": seed, **how})
    progress = ("Resampling (%)", 100) if bootstrap else None
    result = shell.run("metad measures", arguments, out, overwrite, progress=progress)

    report_reading(result.summary)
    table = result.measures
    conditions = list(table.columns[1 : table.columns.get_loc(only[0] if only else "meta_d")])
    each = table.assign(all="all").groupby(conditions or "all", sort=False)
    medians = each[list(dict.fromkeys(only or _SHOWN))].median().assign(subjects=each.size())
    print("Medians:")
    terminal.print_frame(medians.reset_index().rename(columns={"all": ""}).head(_MOST_ROWS), ".3f")
    _say_flags(result.summary["status"], "rows")
    terminal.say_where(out)


@app.command()
@_reads_trials
def compare(
    trials: reading.Trials,
    out: options.Out,
    models: Models = None,
    padding: Padding = 0.0,
    rank_by: RankBy = "bic",
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    **how: Any,
) -> None:
    """Fit nine process models of confidence, and rank them over the group."""
    given = {"trials": reading.sources(trials, out), "models": models, "padding": padding}
    arguments = options.arguments({**given, "rank_by": rank_by, "seed": seed, **how})
    result = shell.run("metad compare", arguments, out, overwrite, figures=["confidence"])

    summary = result.summary
    report_reading(summary)
    if len(levels := summary["hardest_first"]) > 1:
        print(f"d rises over the difficulties {', '.join(levels)}")
    print("Ranked over {subjects_ranked:,} of {subjects:,} subjects:".format(**summary))
    shown = ["model", "delta_aic", "delta_bic", "wins", "frequency", "protected_exceedance"]
    table = result.models[shown].astype({"wins": object}).fillna({"wins": ""})
    terminal.print_frame(table, ".2f")
    _say_flags(summary["status"], "fits")
    terminal.say_where(out)


@app.command()
@_reads_trials
def simulate_model(
    out: options.Out,
    pilot: Pilot = None,
    model: Annotated[str, Option(metavar="NAME", help=f"{_NAMES}.")] = "SDT",
    n_subjects: Subjects = None,
    trials: Annotated[
        int | None, Option(help=f"For each subject: as in the pilot, or {DESIGN.trials}.")
    ] = None,
    d_prime: DPrime = None,
    criterion: Criterion = None,
    n_ratings: Ratings = None,
    values: Values = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    **how: Any,
) -> None:
    """Sample trials from a process model of confidence."""
    design = _design(pilot, out, d_prime, criterion, n_ratings, values)
    given = {"model": model, "n_subjects": n_subjects, "trials": trials, "seed": seed}
    arguments = options.arguments({**design, **given, **how})
    summary = shell.run("metad simulate-model", arguments, out, overwrite).summary
    (report_reading if pilot else reading.say_notes)(summary)
    print(f"Simulated {summary['trials']:,} trials of {summary['subjects']:,} subjects")
    terminal.say_where(out)


@app.command()
@_reads_trials
def recover_models(
    out: options.Out,
    pilot: Pilot = None,
    models: Models = None,
    n_subjects: Subjects = None,
    trials: Annotated[
        list[int] | None,
        Option(
            help=f"For each subject: as in the pilot, or {DESIGN.trials}. Repeat it to compare."
        ),
    ] = None,
    experiments: Annotated[int, Option(help="For each model and number of trials.")] = 10,
    d_prime: DPrime = None,
    criterion: Criterion = None,
    n_ratings: Ratings = None,
    values: Values = None,
    padding: Padding = 0.0,
    rank_by: RankBy = "bic",
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    gpus: options.Gpus = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
    **how: Any,
) -> None:
    """Learn whether a design can tell the process models apart."""
    design = _design(pilot, out, d_prime, criterion, n_ratings, values)
    size = {"n_subjects": n_subjects, "trials": trials, "experiments": experiments}
    fitting = {"models": models, "padding": padding, "rank_by": rank_by}
    result = shell.run(
        "metad recover-models",
        options.arguments({**design, **size, **fitting, "seed": seed, **how}),
        out,
        overwrite,
        figures=["model_recovery"],
        progress=("Experiments (%)", 100),
        cluster=Cluster(coordinator, processes, process_id, gpus),
    )
    (report_reading if pilot else reading.say_notes)(result.summary)
    print("How often each model won, for one subject and for the group:")
    terminal.print_frame(result.confusion, ".2f")
    terminal.say_where(out)


def _design(
    pilot: list[Path] | None,
    out: str,
    d_prime: str | None,
    criterion: float | None,
    n_ratings: int | None,
    values: list[str] | None,
) -> dict[str, object]:
    return {
        "pilot": reading.sources(pilot, out) if pilot else None,
        "d_prime": None if d_prime is None else options.numbers("--d-prime", d_prime),
        "criterion": criterion,
        "n_ratings": n_ratings,
        "values": values,
    }


def _say_flags(statuses: Mapping[str, int], unit: str) -> None:
    flags = Counter[str]()
    for status, count in statuses.items():
        flags.update(dict.fromkeys(status.split("+"), count))
    listed = ", ".join(f"{count:,} {name}" for name, count in flags.most_common())
    print(f"Status of {sum(statuses.values()):,} {unit}: {listed}")
