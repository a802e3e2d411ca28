"""The behavioural panels of Rouault et al. (2019), for any data, with the model laid over them."""

import math
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from metajax.io.cells import natural_order
from metajax.plots import style
from metajax.plots.fonts import Figure

if TYPE_CHECKING:
    from metajax.spe import Fit

_MOST_POINTS_DRAWN = 3000
_MEASURES = {
    "accuracy": "Accuracy (%)",
    "confidence": "Confidence (%)",
    "chosen": "Task chosen (%)",
}
_MODEL: dict[str, Any] = {
    "markersize": 4,
    "linestyle": "",
    "markerfacecolor": "white",
    "zorder": 3,
}


def behaviour(fit: "Fit") -> Figure:
    """Accuracy, confidence and task choice: by condition above, and by duration below."""
    figure = Figure(figsize=(style.PAGE_WIDTH, 4.8))
    margins = {"left": 0.075, "right": 0.99, "top": 0.94, "bottom": 0.17}
    grid = figure.subplots(
        2, 3, sharey="col", gridspec_kw={**margins, "hspace": 0.5, "wspace": 0.33}
    )
    conditions = list(fit.conditions.groupby("condition", sort=False))
    for column, (measure, label) in enumerate(_MEASURES.items()):
        overall, by_duration = grid[:, column]
        for place, (condition, rows) in enumerate(conditions):
            pooled, timed = rows[rows["duration"].isna()], rows[rows["duration"].notna()]
            _draw(overall, [place], pooled, measure, _look(str(condition)), offset=0.25)
            _draw(by_duration, timed["duration"], timed, measure, _look(str(condition)), offset=0)
        names = [
            str(name)
            .replace(", ", "\n")
            .replace("no feedback", "no fb.")
            .replace("feedback", "fb.")
            for name, _ in conditions
        ]
        overall.set_xticks(range(len(names)), names)
        overall.set_xlim(-0.5, len(names) - 0.4)
        _mark_durations(by_duration, fit.conditions)
        style.label_panel(overall, "ABC"[column], label[:-4], y=label)
        style.label_panel(by_duration, "DEF"[column], "By duration", "Trials in the block", label)
        if fit.conditions[[measure, f"model_{measure}"]].isna().all(axis=None):
            for axes in grid[:, column]:
                axes.set_yticks([])
                axes.text(
                    0.5,
                    0.5,
                    "Not recorded",
                    ha="center",
                    size=style.TEXT_SIZE,
                    transform=axes.transAxes,
                )
    keys = [
        Line2D([], [], label=str(name).capitalize(), **_look(str(name))) for name, _ in conditions
    ]
    _legend(figure, keys, fit)
    return figure


def choices(fit: "Fit") -> Figure | None:
    """For each pairing of conditions, how often the first is chosen, by duration."""
    timed = fit.pairings[fit.pairings["duration"].notna()]
    pairings = list(timed.groupby(["condition", "against"], sort=False))
    if not pairings:
        return None
    rows = math.ceil(len(pairings) / 3)
    height = 2.1 * rows + 0.5
    figure = Figure(figsize=(style.PAGE_WIDTH, height))
    margins = {"left": 0.075, "right": 0.99, "top": 1 - 0.42 / height, "bottom": 0.75 / height}
    grid = figure.add_gridspec(rows, 3, **margins, hspace=0.6, wspace=0.28)
    look: Any = {"color": style.BLUE, "marker": "o", "markersize": 4, "linewidth": 1.2}
    for index, ((first, second), table) in enumerate(pairings):
        axes = figure.add_subplot(grid[divmod(index, 3)])
        axes.axhline(50, color=style.GREY, linewidth=0.6, linestyle=":")
        _draw(axes, table["duration"], table, "chosen", look, offset=0)
        axes.set_ylim(-3, 103)
        _mark_durations(axes, timed)
        style.label_panel(axes, "", "", "Trials in the block", "First chosen (%)")
        axes.set_title(f"{str(first).capitalize()}\nagainst {second}", y=1, size=style.TEXT_SIZE)
    _legend(figure, [Line2D([], [], label="Subjects (mean ± s.e.m.)", **look)], fit)
    return figure


def ratings(fit: "Fit") -> Figure | None:
    """Each block's rating against the model's belief, and both through the experiment."""
    if not fit.summary["ratings"]:
        return None
    # With a formula, a subject's rows are in the order of their conditions.
    labels = fit.blocks["block"].astype(str)
    order = labels.map({label: x for x, label in enumerate(natural_order(labels.unique()))})
    place = order.groupby(fit.blocks["subject"]).rank("dense")
    figure, (against, through) = style.panels(2)
    for task, colour in {1: style.BLUE, 2: style.VERMILION}.items():
        both = 100 * fit.blocks[[f"rating_task{task}", f"model_rating_task{task}"]].dropna()
        both, label = both.set_axis(["rated", "model"], axis=1), f"Task {task}"
        some = both.head(_MOST_POINTS_DRAWN)
        against.plot(some["model"], some["rated"], "o", c=colour, markersize=2.5, alpha=0.5, mew=0)
        each = both.groupby(place)
        mean, errors = each.mean(), each["rated"].sem().fillna(0)
        through.errorbar(mean.index, mean["rated"], errors, fmt="o", c=colour, ms=4, label=label)
        through.plot(mean.index + 0.2, mean["model"], c=colour, marker="o", **_MODEL)
    against.axline((70, 70), slope=1, color=style.GREY, linewidth=0.8)
    through.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    through.legend(frameon=False, fontsize=style.TEXT_SIZE - 1)
    style.label_panel(against, "A", "Each block", "The model's belief (%)", "Rating (%)")
    style.label_panel(through, "B", "By block (open: model)", "Block", "Rating (%)")
    return figure


def _look(condition: str) -> dict[str, Any]:
    colour = {"easy": style.GREEN, "hard": style.ORANGE}.get(condition[:4], style.BLUE)
    marker, line = ("s", "--") if "no feedback" in condition else ("o", "-")
    return {"color": colour, "marker": marker, "linestyle": line, "markersize": 4, "linewidth": 1.2}


def _draw(axes: Axes, x: Any, rows: pd.DataFrame, measure: str, look: Any, offset: float) -> None:
    axes.errorbar(x, 100 * rows[measure], 100 * rows[f"{measure}_se"].fillna(0), **look)
    axes.plot(
        [each + offset for each in x],
        100 * rows[f"model_{measure}"],
        c=look["color"],
        marker=look["marker"],
        **_MODEL,
    )


def _mark_durations(axes: Axes, table: pd.DataFrame) -> None:
    durations = sorted(table["duration"].dropna().unique())
    axes.set_xticks(durations, [f"{each:g}" for each in durations])


def _legend(figure: Figure, keys: list[Line2D], fit: "Fit") -> None:
    model = Line2D(
        [],
        [],
        label=style.literal(f"Open: model {fit.summary['model']}"),
        color=style.BLACK,
        marker="o",
        **_MODEL,
    )
    figure.legend(
        handles=[*keys, model], loc="lower center", ncols=3, frameon=False, fontsize=style.TEXT_SIZE
    )
