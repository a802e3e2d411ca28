"""`metajax metagen`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

app = typer.Typer(no_args_is_help=True, help="Learn a detector's error rates without labels.")

_TABLES = ("comparison", "by_scene", "by_noise", "example")
_FIGURES = ("figure2", "figure3")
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
    out: Annotated[Path, Option(help="The folder for tables, figures and summary.json.")],
    systems: Annotated[int, Option(help="How many visual systems to simulate.")] = 35_000,
    method: Annotated[str, Option(metavar="smc|paper|em", help="The inference method.")] = "smc",
    particles: Annotated[int | None, Option(help="Overrides the method's own number.")] = None,
    categories: Annotated[int, Option(help="How many kinds of object there are.")] = 5,
    scenes: Annotated[int, Option(help="How many scenes each system sees.")] = 75,
    seed: Annotated[int, Option(help="The same seed gives the same result.")] = 0,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace results that other settings gave.")
    ] = False,
) -> None:
    """Run the simulation study of Berke et al. (2020), and draw its figures."""
    from metajax.cli.runtime import configure_jax

    configure_jax()
    from metajax import metagen, plots
    from metajax.cli import terminal
    from metajax.io.results import check_destination, write_results
    from metajax.metagen.evaluation.study import study_settings

    options: dict[str, Any] = {
        "systems": systems,
        "method": method,
        "particles": particles,
        "categories": categories,
        "scenes": scenes,
        "seed": seed,
    }
    names = [f"{name}.csv" for name in _TABLES] + [f"{name}.png" for name in _FIGURES]
    check_destination(out, names, "metagen study", study_settings(**options), overwrite=overwrite)
    with terminal.progress_bar("Visual systems", systems) as progress:
        result = metagen.study(**options, progress=progress)
    files = {f"{name}.csv": getattr(result, name) for name in _TABLES}
    files |= {f"{name}.png": getattr(plots, name)(result) for name in _FIGURES}
    write_results(out, result.summary, files, overwrite=overwrite)

    figures: Any = result.comparison.set_index("measure").dropna(axis="columns", how="all")
    rows = [
        [label, *("" if math.isnan(x) else format(x, form) for x in figures.loc[measure])]
        for measure, (label, form) in _MEASURES.items()
        if measure in figures.index
    ]
    terminal.print_table([f"{systems:,} systems, method {method}", *figures.columns], rows)
    print(f"Tables and figures are in {out}")
