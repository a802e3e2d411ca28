"""Accuracy and error over the grid of a sweep."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from metajax.metagen import Sweep
from metajax.plots import style
from metajax.plots.fonts import Figure

_COLOURS = [style.BLUE, style.VERMILION, style.GREEN, style.PURPLE, style.ORANGE, style.SKY]
_MOST_LINES = 12
_PANELS = {
    "retrospective": ("Retrospective accuracy", "Accuracy (%); dotted: oracle", 100),
    "mse_false_alarm": ("False-alarm rates", "Final mean squared error", 1),
    "mse_miss": ("Miss rates", "Final mean squared error", 1),
}


def sweep(result: Sweep) -> Figure:
    """The setting with the most values runs along x, and each mix of the others is a line."""
    table, asked = result.sweep, result.summary["settings"]
    axes_names = [name for name in table.columns if name not in ("measure", "mean", "se")]
    varied = [
        name
        for name in axes_names
        if table[name].nunique() > 1 and asked[name] not in (None, [None])
    ]
    x = max(varied or ["method"], key=lambda name: (name != "method", table[name].nunique()))
    others = [name for name in varied if name != x]
    names = table[others].astype(str).apply(lambda column: f"{column.name} " + column)
    table = table.assign(line=names.agg(", ".join, axis=1) if others else "")
    lines = list(table.groupby("line", sort=False))

    figure = Figure(
        figsize=(style.PAGE_WIDTH, 2.8 + 0.1 * min(len(lines), _MOST_LINES)), layout="constrained"
    )
    panels = figure.subplots(1, len(_PANELS))
    for axes, letter, (measure, (title, label, unit)) in zip(
        panels, "ABC", _PANELS.items(), strict=True
    ):
        for index, (name, rows) in enumerate(lines[:_MOST_LINES]):
            look: Any = {"color": _COLOURS[index % len(_COLOURS)], "linewidth": 1.2}
            own = rows[rows["measure"] == measure].sort_values(x, key=_order)
            marker = "os"[index // len(_COLOURS)]
            axes.errorbar(
                own[x],
                unit * own["mean"],
                unit * own["se"].fillna(0),
                label=name,
                marker=marker,
                markersize=3,
                **look,
            )
            if measure == "retrospective":
                oracle = rows[rows["measure"] == "oracle"].sort_values(x, key=_order)
                axes.plot(oracle[x], unit * oracle["mean"], ":_", **look)
        style.label_panel(axes, letter, title, x.replace("_", " ").capitalize(), label)
        _mark(axes, table[x])
    if others:
        note = f"The first {_MOST_LINES} of {len(lines)}" if len(lines) > _MOST_LINES else None
        handles = panels[0].get_legend_handles_labels()
        figure.legend(
            *handles,
            title=note,
            loc="outside lower center",
            ncols=2,
            frameon=False,
            fontsize=style.TEXT_SIZE,
        )
    return figure


def _order(values: "pd.Series[Any]") -> Any:
    """Numbers rise, and text keeps the order in which it was given."""
    return values if pd.api.types.is_numeric_dtype(values) else pd.Series(range(len(values)))


def _mark(axes: Axes, values: "pd.Series[Any]") -> None:
    if not pd.api.types.is_numeric_dtype(values):
        axes.tick_params(axis="x", labelrotation=45)
        return
    if values.max() >= 10 * values.min():
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = sorted(values.unique())[:: 1 + values.nunique() // 8]
    axes.set_xticks(ticks, [f"{each:g}" for each in ticks])
