"""What `metagen.fit` found out about detectors."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from metajax.plots import style
from metajax.plots.fonts import Figure

_MOST_CATEGORIES = 40
_COLOURS = (style.BLUE, style.VERMILION, style.GREEN, style.ORANGE, style.PURPLE, style.SKY)
_TITLES = {"false_alarm": "False alarms", "miss": "Misses", "prevalence": "Prevalence"}
_LONGEST_NAME = 28


def rates(audit: Any) -> Figure:
    """Each category's rates and intervals, the commonest first; for a crowd, each source's."""
    table = audit.rates if "detector" in audit.rates else audit.rates.assign(detector="")
    table = table.astype({"detector": str, "category": str})
    detectors = table["detector"].unique()
    common = table.drop_duplicates("category").sort_values(
        "prevalence", ascending=False, kind="stable"
    )
    names = common["category"].head(_MOST_CATEGORIES).tolist()
    if len(detectors) > len(_COLOURS):
        return _crowd(table, names)
    top = 0.4 + 0.25 * (len(detectors) > 1)
    height = top + 0.55 + (0.14 + 0.06 * len(detectors)) * max(len(names), 3)
    figure = Figure(figsize=(style.PAGE_WIDTH, height))
    margin = 0.25 + 0.065 * min(max(map(len, names)), _LONGEST_NAME)
    grid = figure.add_gridspec(
        1, 3, left=margin / style.PAGE_WIDTH, right=0.98, top=1 - top / height, bottom=0.5 / height
    )
    for column, (name, title) in enumerate(_TITLES.items()):
        axes, shared = figure.add_subplot(grid[column]), name == "prevalence"
        for place, detector in enumerate(detectors[:1] if shared else detectors):
            own = table[table["detector"] == detector].set_index("category").loc[names]
            shift = 0 if shared else 0.7 * ((place + 0.5) / len(detectors) - 0.5)
            rows, colour = np.arange(len(names)) + shift, style.BLACK if shared else _COLOURS[place]
            axes.hlines(rows, own[f"{name}_low"], own[f"{name}_high"], colour, linewidth=1)
            axes.plot(own[name], rows, "o", color=colour, markersize=3, clip_on=False)
        if name == "miss":
            for row, status in enumerate(common["status"].head(_MOST_CATEGORIES)):
                if table.loc[table["category"] == names[row], name].isna().all():
                    axes.text(0.5, row, status, ha="center", va="center", size=6.5, color="#666666")
        style.label_panel(axes, "ABC"[column], title, "share of scenes" if shared else "per frame")
        axes.set(xlim=(0, 1 if name == "miss" else None), ylim=(len(names) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4))
        shown = names if column == 0 else []
        axes.set_yticks(range(len(shown)), short_labels(shown))
    if len(detectors) > 1:
        lines = figure.axes[0].lines
        figure.legend(
            lines,
            short_labels(detectors),
            loc="upper center",
            ncols=len(lines),
            frameon=False,
            fontsize=7,
        )
    if len(common) > len(names):
        figure.text(0.01, 0.05 / height, f"{len(names)} of {len(common):,} categories", size=7)
    return figure


def calibration(audit: Any) -> Figure | None:
    """How often the detected pairs of each probability were really there."""
    if audit.calibration is None or audit.calibration["pairs"].sum() == 0:
        return None
    figure, (axes,) = style.panels(1)
    table = audit.calibration.dropna()
    axes.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8)
    sizes = 8 + 100 * table["pairs"] / table["pairs"].max()
    axes.scatter(table["probability"], table["present"], sizes, style.BLUE, zorder=2)
    style.label_panel(axes, "", "Calibration (area: pairs)", "probability given", "share present")
    return figure


def confusion(audit: Any) -> Figure | None:
    """Averaged over the sources."""
    if audit.confusion is None:
        return None
    table = audit.confusion.groupby(["category", "label"], sort=False)["probability"].mean()
    names = list(table.index.unique("category"))
    if len(names) > _MOST_CATEGORIES:
        return None
    side = 2.8 + 0.12 * len(names)
    figure = Figure(figsize=(side + 0.6, side), layout="constrained")
    axes = figure.add_subplot()
    image = axes.imshow(table.to_numpy().reshape(len(names), -1), cmap="Blues", vmin=0, vmax=1)
    labels = short_labels([name or "(nothing)" for name in names])
    axes.set_xticks(range(len(names)), labels, rotation=90)
    axes.set_yticks(range(len(names)), labels)
    figure.colorbar(image, shrink=0.7).ax.tick_params(labelsize=style.TEXT_SIZE - 1)
    style.label_panel(axes, "", "Confusion", "label given", "class held")
    return figure


def _crowd(table: Any, names: list[str]) -> Figure:
    figure, (axes,) = style.panels(1)
    for name, colour in zip(names, _COLOURS, strict=False):
        own = table[table["category"] == name]
        axes.plot(own["false_alarm"], own["miss"], "o", color=colour, markersize=3, alpha=0.6)
    axes.legend(axes.lines, short_labels(names[: len(_COLOURS)]), frameon=False, fontsize=7)
    title = f"Each of {table['detector'].nunique():,} sources"
    style.label_panel(axes, "", title, "false alarms per frame", "misses per frame")
    axes.set(xlim=(0, None), ylim=(0, None))
    return figure


def short_labels(names: Any) -> list[str]:
    short = (x if len(x) <= _LONGEST_NAME else x[: _LONGEST_NAME - 1] + "…" for x in names)
    return list(map(style.literal, short))
