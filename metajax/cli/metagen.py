"""`metajax metagen`."""

import math
from typing import Annotated, Any

import typer
from typer import Option

from metajax.cli import options, shell, terminal

app = typer.Typer(no_args_is_help=True, help="Learn a detector's error rates without labels.")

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
    seed: options.Seed = 0,
    overwrite: options.Overwrite = False,
) -> None:
    """Run the simulation study of Berke et al. (2020), and draw its figures."""
    arguments = {
        "systems": systems,
        "method": method,
        "particles": particles,
        "categories": categories,
        "scenes": scenes,
        "seed": seed,
    }
    progress = "Visual systems", systems
    result = shell.run(
        "metagen study",
        arguments,
        out,
        overwrite,
        figures=["figure2", "figure3"],
        progress=progress,
    )
    figures: Any = result.comparison.set_index("measure").dropna(axis="columns", how="all")
    rows = [
        [label, *("" if math.isnan(x) else format(x, form) for x in figures.loc[measure])]
        for measure, (label, form) in _MEASURES.items()
        if measure in figures.index
    ]
    terminal.print_table([f"{systems:,} systems, method {method}", *figures.columns], rows)
    terminal.say_where(out)
