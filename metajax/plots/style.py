"""What all figures share."""

import math

from matplotlib.axes import Axes

from metajax.plots.fonts import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, SKY, GREEN, ORANGE = "#0072B2", "#56B4E9", "#009E73", "#E69F00"
VERMILION, PURPLE, GREY, BLACK = "#D55E00", "#CC79A7", "#999999", "#000000"

PAGE_WIDTH = 7.2
"""Inches: two columns of a journal."""
TEXT_SIZE = 8


def label_panel(axes: Axes, letter: str, title: str, x: str = "", y: str = "") -> None:
    # Giving the title a height saves Matplotlib from measuring every tick label to find one.
    axes.set_title(
        literal(f"{letter}  {title}".strip()), loc="left", y=1, size=TEXT_SIZE + 1, weight="bold"
    )
    axes.set_xlabel(literal(x), size=TEXT_SIZE)
    axes.set_ylabel(literal(y), size=TEXT_SIZE)
    axes.tick_params(labelsize=TEXT_SIZE - 1, length=2.5)
    axes.spines[["top", "right"]].set_visible(False)


def literal(text: str) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return text.replace("$", r"\$")


def panels(count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width, height = min(PAGE_WIDTH, 3.6 * columns), 2.6 * rows
    figure = Figure(figsize=(width, height))
    margins = {"left": 0.7 / width, "right": 0.98, "top": 1 - 0.4 / height, "bottom": 0.45 / height}
    grid = figure.add_gridspec(rows, columns, **margins, hspace=0.5, wspace=0.45)
    return figure, [figure.add_subplot(grid[divmod(index, columns)]) for index in range(count)]
