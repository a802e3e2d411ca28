"""The figures of meta-d': ROCs, conditions, a group's posterior and its check, and power."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from metajax.plots import style
from metajax.plots.estimates import forest
from metajax.plots.fonts import Figure

if TYPE_CHECKING:
    from metajax.metad import Fit, Power

_MOST_CONDITIONS, _MOST_HISTOGRAMS, _MOST_SUBJECTS_DRAWN = 64, 6, 200
_COLOURS = (style.BLUE, style.VERMILION, style.GREEN, style.ORANGE, style.PURPLE, style.SKY)


def roc(fit: "Fit") -> Figure | None:
    """Observed points with their standard errors, and the fitted curve, for each response."""
    table = fit.roc
    if table.empty:
        return None
    parts = _by_condition(table, fit)
    figure, panels = style.panels(len(parts))
    for axes, (name, rows) in zip(panels, parts, strict=True):
        axes.plot([0, 1], [0, 1], ":", color=style.GREY, linewidth=0.8)
        for response, colour in {"S1": style.BLUE, "S2": style.VERMILION}.items():
            own = rows[rows["response"] == response]
            errors = own["hits_se"].fillna(0), own["false_alarms_se"].fillna(0)
            axes.errorbar(
                own["false_alarms"],
                own["hits"],
                *errors,
                "o",
                color=colour,
                markersize=3,
                linewidth=0.8,
                label=f"Response {response}",
            )
            fitted = (np.r_[1, own[column], 0] for column in ("fitted_false_alarms", "fitted_hits"))
            axes.plot(*fitted, color=colour, linewidth=1, label="Fitted")
        style.label_panel(
            axes, "", name or "Type-2 ROC", "P(confident | wrong)", "P(confident | right)"
        )
    panels[0].legend(loc="lower right", frameon=False, fontsize=style.TEXT_SIZE - 2)
    return figure


def posterior(fit: "Fit") -> Figure | None:
    """Each of the group's parameters, with its interval."""
    if fit.posterior is None or fit.group is None:
        return None
    rows = fit.group[~fit.group["parameter"].str.startswith("mu_")]
    if len(rows) > _MOST_HISTOGRAMS:
        kinds = rows["parameter"].str.partition("[")
        rows = rows.assign(cell=kinds[2].str.removesuffix("]"))
        parts = {str(kind): own for kind, own in rows.groupby(kinds[0], sort=False)}
        return forest(parts, "cell", f"Mean, {_percent(fit)} interval")
    figure, panels = style.panels(len(rows))
    for axes, row in zip(panels, rows.to_dict("records"), strict=True):
        draws = fit.posterior.group[row["parameter"]].ravel()
        axes.hist(draws, 40, density=True, histtype="stepfilled", color=style.SKY)
        axes.plot([row["low"], row["high"]], [0, 0], color=style.BLACK, linewidth=4)
        label = f"{row['mean']:.2f} ({row['low']:.2f} to {row['high']:.2f})"
        style.label_panel(axes, "", "", label, "Posterior density")
        axes.set_title(style.literal(row["parameter"]), y=1, size=style.TEXT_SIZE)
    return figure


def conditions(fit: "Fit") -> Figure | None:
    """The group's M-ratio in each condition with its interval, over the subjects' own."""
    table = fit.conditions.dropna(subset="m_ratio").head(_MOST_CONDITIONS)
    keys = list(table.columns[: list(table).index("subjects")])
    if table.empty:
        return None
    places = np.arange(len(table))
    people = fit.subjects.dropna(subset="m_ratio")
    people = people[people["subject"].isin(people["subject"].unique()[:_MOST_SUBJECTS_DRAWN])]
    spread = pd.factorize(people["subject"])[0] * 0.618 % 1  # even, and the same in each condition
    figure = Figure(figsize=(max(3.4, 1 + 0.7 * len(table)), 3), layout="constrained")
    axes = figure.subplots()
    if set(keys) <= set(people):
        place_of = dict(zip(map(tuple, table[keys].to_numpy()), places, strict=True))
        own = [place_of.get(tuple(row), np.nan) for row in people[keys].to_numpy()]
        x = np.array(own) - 0.3 + 0.25 * spread
        axes.plot(x, people["m_ratio"], "o", color=style.SKY, markersize=2.5, mew=0, alpha=0.8)
    axes.vlines(places + 0.1, table["low"], table["high"], color=style.BLACK)
    axes.plot(places + 0.1, table["m_ratio"], "o", color=style.BLACK, markersize=5)
    axes.axhline(1, color=style.GREY, linewidth=0.8, linestyle=":")
    names = [style.literal("\n".join(map(str, row))) for row in table[keys].to_numpy()]
    axes.set_xticks(places, names)
    low, high = axes.get_ylim()
    axes.set(
        xlim=(-0.6, len(table) - 0.4),
        ylim=(max(min(low, 0), -2), min(high, max(3, 1.2 * table["m_ratio"].max()))),
    )
    middle = "median" if fit.posterior is None else "group"
    label = f"Subjects; {middle} and {_percent(fit)} interval"
    style.label_panel(axes, "", "M-ratio", ", ".join(keys), label)
    return figure


def check(fit: "Fit") -> Figure | None:
    """Each rating's share of right and of wrong answers, beside what the fit predicts."""
    if fit.check is None:
        return None
    parts = _by_condition(fit.check, fit)
    figure, panels = style.panels(len(parts))
    for axes, (name, rows) in zip(panels, parts, strict=True):
        for answer, colour in {"right": style.BLUE, "wrong": style.VERMILION}.items():
            own = rows[rows["answer"] == answer]
            axes.fill_between(
                own["rating"], own["low"], own["high"], color=colour, alpha=0.25, lw=0
            )
            label = f"{answer.capitalize()} answers"
            axes.plot(own["rating"], own["observed"], "o", c=colour, markersize=3, label=label)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_ylim(bottom=0)
        label = f"Rating (band: {_percent(fit)} predicted)"
        style.label_panel(axes, "", name or "Predictive check", label, "Share of the answers")
    panels[0].legend(frameon=False, fontsize=style.TEXT_SIZE - 2)
    return figure


def power(result: "Power") -> Figure:
    """Power against the number of subjects, for each number of trials."""
    figure, (axes,) = style.panels(1)
    each = result.power.sort_values("subjects").groupby("trials")
    for (trials, rows), colour in zip(each, itertools.cycle(_COLOURS)):
        errors = abs(rows[["power_low", "power_high"]].T - rows["power"])
        look: dict[str, Any] = {"color": colour, "ms": 4, "linewidth": 1.2, "elinewidth": 0.6}
        axes.errorbar(
            rows["subjects"], rows["power"], errors, fmt="o-", label=f"{trials} trials", **look
        )
    axes.axhline(0.8, color=style.GREY, linewidth=0.8, linestyle=":")
    axes.set(ylim=(0, 1.03), xticks=result.power["subjects"].unique())
    axes.legend(frameon=False, fontsize=style.TEXT_SIZE - 1)
    kind, effect = result.summary["design"], result.summary["effect"]
    title = (
        f"A slope of {effect:g}"
        if kind == "slope"
        else f"A difference of {effect:g} {kind} subjects"
    )
    style.label_panel(axes, "", title, "Subjects", "Power")
    return figure


def _by_condition(table: pd.DataFrame, fit: "Fit") -> list[tuple[str, pd.DataFrame]]:
    if not (keys := fit.summary["conditions"]):
        return [("", table)]
    parts = itertools.islice(table.groupby(keys), _MOST_CONDITIONS)
    return [(", ".join(map(str, name)), rows) for name, rows in parts]


def _percent(fit: "Fit") -> str:
    return f"{100 * fit.summary['settings']['interval']:g}%"
