"""Fitted parameters, their recovery, and comparisons of models."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from metajax.plots import style
from metajax.plots.fonts import Figure

if TYPE_CHECKING:
    from metajax.spe import Comparison, Recency

_MOST_SUBJECTS_DRAWN = 300
_MOST_POINTS_DRAWN = 3000


def parameters(fit: Any) -> Figure | None:
    """Each subject's estimate and interval, in rising order. Many subjects are evenly thinned."""
    table = fit.subjects
    names = [name for name in table if f"{name}_low" in table and table[name].notna().any()]
    if not names:
        return None
    figure, panels = style.panels(len(names))
    for axes, name in zip(panels, names, strict=True):
        rows = table.dropna(subset=name).sort_values(name).reset_index(drop=True)
        rows = rows.iloc[:: math.ceil(len(rows) / _MOST_SUBJECTS_DRAWN)]
        axes.vlines(
            rows.index + 1, rows[f"{name}_low"], rows[f"{name}_high"], color=style.SKY, linewidth=1
        )
        axes.plot(rows.index + 1, rows[name], "o", color=style.BLUE, markersize=2.5)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        label = f"Estimate, {100 * fit.summary['settings']['interval']:g}% interval"
        style.label_panel(axes, "", name, "Rank of the subject", label)
    return figure


def effects(fit: Any) -> Figure | None:
    """Each term of a hierarchical fit's regression with its interval, for each parameter."""
    if fit.effects is None or (table := fit.effects[fit.effects["term"] != "intercept"]).empty:
        return None
    names = table.get("parameter", pd.Series("log M-ratio", table.index))
    levels = fit.summary["design"]["levels"]
    signs = {name: f"{name} ({x[1]} − {x[0]})" for name, x in levels.items() if len(x) == 2}
    signs |= {name: f"{name} (per SD)" for name in fit.summary["design"]["covariates"]}
    table = table.assign(term=table["term"].replace(signs))
    label = f"Mean, {100 * fit.summary['settings']['interval']:g}% interval"
    parts = {f"Effects on {name}": rows for name, rows in table.groupby(names, sort=False)}
    return forest(parts, "term", label)


def forest(parts: Mapping[str, pd.DataFrame], names: str, label: str) -> Figure:
    """A panel for each part, and in it a line for each row's `mean`, `low` and `high`."""
    heights = [0.75 + 0.2 * len(rows) for rows in parts.values()]
    figure = Figure(figsize=(0.8 * style.PAGE_WIDTH, 0.3 + sum(heights)), layout="constrained")
    grid = figure.subplots(len(parts), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (title, rows) in zip(grid, parts.items(), strict=True):
        places = np.arange(len(rows))
        axes.axvline(0, color=style.GREY, linewidth=0.8, linestyle=":")
        axes.hlines(places, rows["low"], rows["high"], color=style.BLUE, linewidth=1.5)
        axes.plot(rows["mean"], places, "o", color=style.BLUE, markersize=4)
        axes.set_yticks(places, list(map(style.literal, rows[names])))
        axes.set_ylim(len(rows) - 0.4, -0.6)
        style.label_panel(axes, "", title, label if axes is grid[-1] else "")
    return figure


def recovery(result: Any) -> Figure | None:
    """Fitted against true values for each case; or their histogram, if all share one truth."""
    keys = [name for name in result.estimates if name in result.recovery]
    cases = list(result.estimates.groupby(keys, sort=False))
    if not cases:
        return None
    figure, panels = style.panels(len(cases))
    for axes, (_, rows), score in zip(
        panels, cases, result.recovery.to_dict("records"), strict=True
    ):
        beyond = _draw_recovery(axes, rows.dropna(subset="estimate"), score["parameter"])
        axes.xaxis.set_major_locator(MaxNLocator(4))
        case = [
            f"{score[key]} {key}" if key in ("blocks", "trials") else score[key]
            for key in keys
            if key != "parameter"
        ]
        fit = f"r = {score['correlation']:.2f}, " if np.isfinite(score["correlation"]) else ""
        title = f"{', '.join(case)}\n{fit}RMSE {score['rmse']:.2g}"
        title += f", {beyond} off the axis" if beyond else ""
        axes.set_title(style.literal(title), y=1, size=style.TEXT_SIZE - 1)
    return figure


def _draw_recovery(axes: Axes, rows: pd.DataFrame, name: str) -> int:
    """A few wild estimates would squash the others, so they are left out and counted."""
    low, high = rows["estimate"].quantile([0.05, 0.95])
    shown = rows[rows["estimate"].between(2 * low - high, 2 * high - low)]
    beyond, shown = len(rows) - len(shown), shown.head(_MOST_POINTS_DRAWN)
    if rows["true"].nunique() == 1:
        axes.hist(shown["estimate"], 30, histtype="stepfilled", color=style.SKY)
        axes.axvline(rows["true"].iloc[0], color=style.BLACK, linewidth=1)
        style.label_panel(axes, "", "", f"Fitted {name} (line: true)", "Subjects")
    else:
        look: dict[str, Any] = {"color": style.BLUE, "markersize": 2.5, "alpha": 0.5, "mew": 0}
        axes.plot(shown["true"], shown["estimate"], "o", **look)
        axes.axline(
            (np.nan_to_num(rows["true"].mean()),) * 2, slope=1, color=style.GREY, linewidth=0.8
        )
        style.label_panel(axes, "", "", f"True {name}", "Fitted")
    return beyond


def comparison(result: "Comparison") -> Figure:
    """Each model's gain in held-out log-likelihood, with its standard error."""
    table = result.models.iloc[::-1]
    figure = Figure(figsize=(style.PAGE_WIDTH, 1.1 + 0.3 * len(table)), layout="constrained")
    axes = figure.subplots()
    axes.barh(
        list(map(style.literal, table["model"])),
        table["gain"],
        xerr=table["gain_se"].fillna(0),
        color=style.SKY,
        height=0.6,
    )
    axes.axvline(0, color=style.BLACK, linewidth=0.8)
    label = f"Gain in held-out log-likelihood over {result.summary['baseline']} (± s.e.)"
    style.label_panel(axes, "", "Model comparison", label)
    return figure


def recency(result: "Recency") -> Figure:
    """Supplementary Fig. 1 of Rouault et al. (2019)."""
    quarters = result.coefficients.iloc[1:]
    figure, (axes,) = style.panels(1)
    axes.bar(
        ["1", "2", "3", "4"],
        quarters["coefficient"],
        yerr=quarters["se"],
        color=style.SKY,
        width=0.6,
    )
    for place, (_, row) in enumerate(quarters.iterrows()):
        top = max(row["coefficient"] + row["se"], 0)
        axes.text(
            place, top, f"p = {row['p']:.2g}", ha="center", va="bottom", size=style.TEXT_SIZE - 1
        )
    axes.margins(y=0.15)
    style.label_panel(
        axes, "", "Accuracy's weight in the choice", "Quarter of the block", "Coefficient (± s.e.)"
    )
    return figure
