"""What all figures share."""

from matplotlib.axes import Axes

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
