"""Figure 2 of Berke et al. (2020), with the oracle."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from metajax.defaults import FEWEST_SCENES_IN_A_WINDOW
from metajax.plots import style
from metajax.plots.fonts import Figure

if TYPE_CHECKING:  # drawing needs no JAX
    from metajax.metagen import Study

_MODELS: dict[str, dict[str, Any]] = {
    "oracle": {"label": "Oracle", "color": style.BLACK, "linestyle": "--", "linewidth": 0.9},
    "retrospective": {"label": "Retrospective MetaGen", "color": style.BLUE},
    "online": {"label": "Online MetaGen", "color": style.VERMILION},
    "lesioned": {"label": "Lesioned MetaGen", "color": style.PURPLE},
    "thresholding": {"label": "Thresholding", "color": style.GREY},
}
_RATES = {"false_alarm": ("False-alarm rate", style.ORANGE), "miss": ("Miss rate", style.GREEN)}


def figure2(study: "Study") -> Figure:
    """Error of the rates (A) and accuracy (B) by scene; accuracy (C) and lead (D) by noise."""
    figure = Figure(figsize=(style.PAGE_WIDTH, 5.6))
    margins = {"left": 0.085, "right": 0.98, "top": 0.95, "bottom": 0.14}
    grid = figure.subplots(2, 2, gridspec_kw={**margins, "hspace": 0.4, "wspace": 0.22})
    errors, accuracy, noise, lead = grid.flat
    reliable = study.by_noise[study.by_noise["scenes"] >= FEWEST_SCENES_IN_A_WINDOW]
    _draw_errors(errors, study.by_scene, study.summary["prior_mse"])
    _draw_models(accuracy, study.by_scene, "scene")
    _draw_models(noise, reliable, "noise")
    _draw_lead(lead, reliable, study.summary["peak_lead"])

    style.label_panel(errors, "A", "Learning the error rates", "Scenes seen", "Mean squared error")
    style.label_panel(accuracy, "B", "Inferring the scenes", "Scene", "Accuracy (%)")
    style.label_panel(noise, "C", "Accuracy under noise", "Perceptual noise", "Accuracy (%)")
    style.label_panel(
        lead, "D", "Lead over thresholding", "Perceptual noise", "Difference (points)"
    )
    for axes in (errors, accuracy):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5], min_n_ticks=1))
    noise.set_ylim(-2, 102)
    if reliable.empty:
        for axes in (noise, lead):
            axes.set_xlim(0, 1)
            axes.text(0.5, 0.6, "Too few scenes", ha="center", transform=axes.transAxes)
    figure.legend(
        handles=accuracy.lines, loc="lower center", ncols=5, frameon=False, fontsize=style.TEXT_SIZE
    )
    return figure


def _draw_errors(axes: Axes, by_scene: pd.DataFrame, prior: dict[str, float]) -> None:
    for name, (label, colour) in _RATES.items():
        curve = by_scene[f"mse_{name}"]
        axes.plot(by_scene["scene"], curve, label=label, color=colour, marker=_marker(by_scene))
    for index, level in enumerate(set(prior.values())):
        axes.axhline(level, color=style.GREY, linestyle=":", label=None if index else "Prior")
    axes.set_ylim(bottom=0)
    axes.legend(loc="center right", frameon=False, fontsize=style.TEXT_SIZE)


def _draw_models(axes: Axes, table: pd.DataFrame, x: str) -> None:
    for name, line in _MODELS.items():
        if name in table:
            on_top = 3 if name == "oracle" else 2
            look = {"linewidth": 1.3, "zorder": on_top, "marker": _marker(table), **line}
            axes.plot(table[x], 100 * table[name], **look)


def _draw_lead(axes: Axes, by_noise: pd.DataFrame, peak: dict[str, float] | None) -> None:
    axes.axhline(0, color=style.GREY, linewidth=1.3)
    leads = by_noise[["oracle", "retrospective"]].sub(by_noise["thresholding"], axis=0)
    _draw_models(axes, leads.assign(noise=by_noise["noise"]), "noise")
    axes.margins(y=0.12)
    if peak is not None:
        place = peak["noise"], 100 * (peak["retrospective"] - peak["thresholding"])
        axes.plot(*place, "o", color=style.BLUE, markersize=4, zorder=4)
        note = f"Peak: {peak['retrospective']:.1%} against {peak['thresholding']:.1%}"
        axes.text(0.03, 0.95, note, transform=axes.transAxes, size=style.TEXT_SIZE, c=style.BLUE)


def _marker(table: pd.DataFrame) -> str:
    """A line of one point is invisible."""
    return "o" if len(table) == 1 else ""
