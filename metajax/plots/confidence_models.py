"""What the process models of confidence predict, and how often they are told apart."""

import math
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from metajax.plots import style
from metajax.plots.fonts import Figure

if TYPE_CHECKING:
    import pandas as pd

    from metajax.metad import Comparison, ModelRecovery

_COLOURS = {"right": style.BLUE, "wrong": style.VERMILION}
_MOST_TICKS, _LONGEST_TICK = 6, 10
_LETTERS_IN_A_PANEL = 26


def confidence(comparison: "Comparison") -> Figure | None:
    """Mean ratings of right and wrong answers at each difficulty, beside each model's."""
    table, ranking = comparison.predictions, comparison.models
    if table["observed"].isna().all():
        return None
    columns = 2 if len(ranking) == 4 else min(len(ranking), 3)
    rows = math.ceil(len(ranking) / columns)
    levels = [_shortened(x) for x in dict.fromkeys(table["difficulty"])]
    step, letters = math.ceil(len(levels) / _MOST_TICKS), max(map(len, levels))
    ticks = range(0, len(levels), step)
    upright = (letters + 1) * len(levels) / step > _LETTERS_IN_A_PANEL
    foot = 0.5 + 0.07 * letters * upright
    width, height = max(style.PAGE_WIDTH * columns / 3, 3.6), 1.75 * rows + 0.4 + foot
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.6 / width, "right": 0.98, "top": 1 - 0.6 / height, "bottom": foot / height}
    grid = figure.add_gridspec(rows, columns, **margins, hspace=0.3, wspace=0.08)

    error = table["observed_se"].fillna(0)
    values = np.r_[table["observed"] - error, table["observed"] + error, table["predicted"]]
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.08 * (high - low) + 0.02
    ratings = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    for index, row in enumerate(ranking.to_dict("records")):
        axes = figure.add_subplot(grid[divmod(index, columns)])
        _draw_model(axes, table[table["model"] == row["model"]])
        first, last = index % columns == 0, index + columns >= len(ranking)
        x = "Difficulty, hardest first" if last and levels[1:] else ""
        style.label_panel(axes, "", row["model"], x, "Mean rating" if first else "")
        share = "" if math.isnan(row["frequency"]) else f", frequency {row['frequency']:.2f}"
        score = f"ΔBIC {row['delta_bic']:,.0f}{share}"
        axes.set_title(score, loc="right", y=1, size=style.TEXT_SIZE - 1)
        # Ticks are most of the cost of a panel, so only the outer ones have any.
        labelled = ticks if last else []
        labels = [style.literal(levels[i]) for i in labelled]
        axes.set_xticks(labelled, labels, rotation=90 * upright)
        axes.set_yticks(ratings if first else [])
        axes.set(xlim=(-0.4, len(levels) - 0.6), ylim=(low - margin, high + margin))
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="upper center", ncols=2, frameon=False, fontsize=style.TEXT_SIZE - 1
    )
    return figure


def _draw_model(axes: Axes, rows: "pd.DataFrame") -> None:
    for answer, colour in _COLOURS.items():
        own = rows[rows["answer"] == answer]
        x, mean, error = np.arange(len(own)), own["observed"], own["observed_se"].fillna(0)
        axes.vlines(x, mean - error, mean + error, color=colour, linewidth=0.8)
        label = f"{answer.capitalize()}: observed ± SE"
        axes.plot(x, mean, "o", color=colour, markersize=3, label=label)
        # A line that broke at a level without errors would lose the points between such levels.
        known = own["predicted"].notna().to_numpy()
        alone = "_" if known.sum() == 1 else ""
        label = f"{answer.capitalize()}: predicted"
        line = x[known], own["predicted"][known]
        axes.plot(*line, marker=alone, markersize=16, color=colour, linewidth=1, label=label)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TICK else f"{text[: _LONGEST_TICK - 1]}…"


def model_recovery(recovery: "ModelRecovery") -> Figure:
    """Which model won when each was true: for one subject, and for the whole group."""
    table, names = recovery.confusion, list(recovery.confusion.columns[3:])
    lengths = list(dict.fromkeys(table["trials"]))
    figure = Figure(figsize=(style.PAGE_WIDTH, 3.5 * len(lengths)), layout="constrained")
    titles = {"subject": "One subject", "group": f"A group of {recovery.summary['subjects']:,}"}
    for pair, length in zip(figure.subplots(len(lengths), 2, squeeze=False), lengths, strict=True):
        for axes, (unit, title) in zip(pair, titles.items(), strict=True):
            shares = table.loc[(table["unit"] == unit) & (table["trials"] == length), names]
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), share in np.ndenumerate(shares):
                if share > 0.005:
                    ink = "white" if share > 0.6 else style.BLACK
                    axes.text(
                        column, row, f"{share:.0%}", color=ink, size=6, ha="center", va="center"
                    )
            title = f"{title}, {length:,} trials"
            style.label_panel(axes, "", title, "Winning model", "True model")
            axes.set_xticks(range(len(names)), names, rotation=45)
            axes.set_yticks(range(len(names)), names)
    return figure
