"""Figure 3 of Berke et al. (2020): one visual system's scenes, and what was made of them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from metajax.plots import style
from metajax.plots.fonts import Figure

if TYPE_CHECKING:  # drawing needs no JAX
    from metajax.metagen import Study

_EMPTY = "#F0F0F0"
_SHARES = LinearSegmentedColormap.from_list("shares", [_EMPTY, style.BLUE])
# In the order of present + 2 * inferred.
_OUTCOMES = {
    "Correctly absent": _EMPTY,
    "Miss": style.BLACK,
    "False alarm": style.ORANGE,
    "Correctly present": style.BLUE,
}


def figure3(study: "Study") -> Figure:
    """The truth (A), the detections (B), two inferences (C, D) and their errors (E, F)."""
    grids = study.example.pivot(index="category", columns="scene")
    truth = grids["present"].to_numpy()
    figure = Figure(figsize=(style.PAGE_WIDTH, 4.8))
    margins = {"left": 0.065, "right": 0.985, "top": 0.94, "bottom": 0.2}
    panels = figure.subplots(3, 2, gridspec_kw={**margins, "hspace": 0.6, "wspace": 0.1})

    _draw_grid(panels[0, 0], "A", "True scenes", truth, _SHARES, 1)
    shares = _draw_grid(panels[0, 1], "B", "Detections", grids["detected_share"], _SHARES, 1)
    for column, name in enumerate(["Thresholding", "MetaGen"]):
        inferred = grids[name.lower()].to_numpy()
        _draw_grid(panels[1, column], "CD"[column], name, inferred, _SHARES, 1)
        title = f"{name}: {(inferred == truth).all(axis=0).mean():.0%} of scenes right"
        outcomes = ListedColormap(list(_OUTCOMES.values()))
        _draw_grid(panels[2, column], "EF"[column], title, truth + 2 * inferred, outcomes, 3)
    for axes in panels[:, 0]:
        axes.set_ylabel("Category")
    for axes in panels[-1]:
        axes.set_xlabel("Scene")

    scale = figure.colorbar(
        shares,
        figure.add_axes((0.065, 0.05, 0.3, 0.02)),
        orientation="horizontal",
        ticks=[0, 0.5, 1],
    )
    scale.ax.tick_params(labelsize=style.TEXT_SIZE - 1, length=2)
    scale.ax.set_title("A–D: presence, or share of frames", size=style.TEXT_SIZE, y=1, pad=4)
    figure.legend(
        handles=[Patch(color=colour, label=label) for label, colour in reversed(_OUTCOMES.items())],
        title="E, F",
        title_fontsize=style.TEXT_SIZE,
        loc="lower right",
        ncols=4,
        frameon=False,
        fontsize=style.TEXT_SIZE,
        handlelength=1,
        columnspacing=1,
    )
    return figure


def _draw_grid(axes: Axes, letter: str, title: str, values: Any, colours: Any, top: int) -> Any:
    edges = [np.arange(count + 1) + 0.5 for count in reversed(values.shape)]
    gaps: Any = {"edgecolors": "white", "linewidth": 0.2} if len(values) <= 20 else {}
    mesh = axes.pcolormesh(*edges, values, cmap=colours, vmin=0, vmax=top, **gaps)
    axes.invert_yaxis()
    style.label_panel(axes, letter, title)
    axes.spines[:].set_visible(False)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5], min_n_ticks=1))
    return mesh
