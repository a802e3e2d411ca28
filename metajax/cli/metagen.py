"""`metajax metagen`."""

import math
from types import SimpleNamespace
from typing import Annotated, Any

import typer
from typer import Option

from metajax.cli import audit, options, shell, terminal, timeline
from metajax.cli.painter import painter
from metajax.cli.runtime import Cluster

app = typer.Typer(no_args_is_help=True, help="Learn a detector's error rates without labels.")

app.command()(audit.fit)
app.command()(timeline.timeline)

PerSystem = Annotated[
    bool, Option("--per-system", help="Also write each system's results, as Parquet.")
]
Chunk = Annotated[int | None, Option(help="Systems for a device at a time. It changes no draw.")]
_STUDY_FIGURES = "figure2", "figure3"
_MEASURES = {
    "accuracy_online_first": ("Online, first scene", ".1%"),
    "accuracy_online_40": ("Online, scene 40", ".1%"),
    "accuracy_online_last": ("Online, last scene", ".1%"),
    "accuracy_online": ("Online, all scenes", ".1%"),
    "accuracy_retrospective": ("Retrospective", ".1%"),
    "accuracy_lesioned": ("Lesioned", ".1%"),
    "accuracy_thresholding": ("Thresholding", ".1%"),
    "accuracy_fitted_thresholding": ("Fitted thresholding", ".1%"),
    "accuracy_oracle": ("Oracle", ".1%"),
    "accuracy_chance": ("Chance", ".1%"),
    "mse_false_alarm_40": ("MSE after 40 scenes, false alarms", ".5f"),
    "mse_miss_40": ("MSE after 40 scenes, misses", ".5f"),
    "mse_false_alarm_last": ("MSE at the end, false alarms", ".5f"),
    "mse_miss_last": ("MSE at the end, misses", ".5f"),
    "peak_lead_retrospective": ("Peak of Figure 2D, MetaGen", ".1%"),
    "peak_lead_thresholding": ("Peak of Figure 2D, thresholding", ".1%"),
}


@app.command()
def study(
    out: options.Out,
    systems: Annotated[int, Option(help="How many visual systems to simulate.")] = 35_000,
    method: Annotated[str, Option(metavar="smc|paper|em", help="The inference method.")] = "smc",
    particles: Annotated[int | None, Option(help="Overrides the method's own number.")] = None,
    categories: Annotated[int, Option(help="How many kinds of object there are.")] = 5,
    scenes: Annotated[int, Option(help="How many scenes each system sees.")] = 75,
    per_system: PerSystem = False,
    chunk: Chunk = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    gpus: options.Gpus = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the simulation study of Berke et al. (2020), and draw its figures."""
    arguments = options.arguments(locals())
    with painter(_STUDY_FIGURES) as paint:
        result = shell.run(
            "metagen study",
            arguments,
            out,
            overwrite,
            figures=_STUDY_FIGURES,
            progress=("Visual systems", systems),
            cluster=Cluster(coordinator, processes, process_id, gpus),
            # A `Study` itself would make the painter import JAX.
            paint=lambda study: paint(SimpleNamespace(**study._asdict() | {"systems": None})),
        )
    figures: Any = result.comparison.set_index("measure").dropna(axis="columns", how="all")
    rows = [
        [label, *("" if math.isnan(x) else format(x, form) for x in figures.loc[measure])]
        for measure, (label, form) in _MEASURES.items()
        if measure in figures.index
    ]
    terminal.print_table([f"{systems:,} systems, method {method}", *figures.columns], rows)
    terminal.say_where(out)


@app.command()
def sweep(
    out: options.Out,
    systems: Annotated[int, Option(help="For each setting.")] = 5000,
    method: Annotated[list[str] | None, Option(metavar="smc|paper|em")] = None,
    particles: list[int] | None = None,
    categories: list[int] | None = None,
    scenes: list[int] | None = None,
    frames: Annotated[
        list[str] | None, Option(metavar="LEAST:MOST", help="5:15 by default.")
    ] = None,
    true_prior: Annotated[
        list[str] | None, Option(metavar="A:B", help="The Beta that rates come from: 2:10.")
    ] = None,
    prior: Annotated[
        list[str] | None, Option(metavar="A:B", help="The Beta that MetaGen assumes: the true one.")
    ] = None,
    true_mean_objects: Annotated[
        list[float] | None, Option(help="Of a scene's Poisson size: 1.")
    ] = None,
    mean_objects: Annotated[
        list[float] | None, Option(help="What MetaGen assumes: the true one.")
    ] = None,
    per_system: PerSystem = False,
    chunk: Chunk = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
    gpus: options.Gpus = None,
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the study over a grid. Repeat an option to give it several values."""
    arguments, cluster = (
        options.arguments(locals()),
        Cluster(coordinator, processes, process_id, gpus),
    )
    for name in arguments.keys() & {"frames", "true_prior", "prior"}:
        option = "--" + name.replace("_", "-")
        arguments[name] = [options.two_numbers(option, text) for text in arguments[name]]
    table = shell.run(
        "metagen sweep",
        arguments,
        out,
        overwrite,
        figures=["sweep"],
        progress=("Sweep", 1),
        cluster=cluster,
    ).sweep

    own, oracle = (table[table["measure"] == name] for name in ("retrospective", "oracle"))
    varied = [name for name in table.columns[:-3] if table[name].nunique() > 1] or ["method"]
    shares = {"accuracy": own["mean"], "se": own["se"], "oracle": oracle["mean"].to_numpy()}
    terminal.print_frame(own[varied].astype(str).assign(**shares), ".2%")
    terminal.say_where(out)
