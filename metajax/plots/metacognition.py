"""Type-2 ROCs, and the posterior of a group."""

from typing import TYPE_CHECKING

import numpy as np

from metajax.plots import style
from metajax.plots.fonts import Figure

if TYPE_CHECKING:
    from metajax.metad import Fit

_MOST_PANELS = 12


def roc(fit: "Fit") -> Figure | None:
    """Observed points with their standard errors, and the fitted curve, for each response."""
    table = fit.roc
    keys = list(table.columns[: list(table.columns).index("response")])
    conditions = list(table.groupby(keys, sort=False) if keys else [((), table)])[:_MOST_PANELS]
    if table.empty:
        return None
    figure, panels = style.panels(len(conditions))
    for axes, (name, rows) in zip(panels, conditions, strict=True):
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
        title = ", ".join(map(str, name)) or "Type-2 ROC"
        style.label_panel(axes, "", title, "P(confident | wrong)", "P(confident | right)")
    panels[0].legend(loc="lower right", frameon=False, fontsize=style.TEXT_SIZE - 2)
    return figure


def posterior(fit: "Fit") -> Figure | None:
    """Each of the group's parameters, with its interval."""
    if fit.posterior is None or fit.group is None:
        return None
    rows = fit.group[~fit.group["parameter"].str.startswith("mu_")].head(_MOST_PANELS)
    figure, panels = style.panels(len(rows))
    for axes, row in zip(panels, rows.to_dict("records"), strict=True):
        draws = fit.posterior.group[row["parameter"]].ravel()
        axes.hist(draws, 40, density=True, histtype="stepfilled", color=style.SKY)
        axes.plot([row["low"], row["high"]], [0, 0], color=style.BLACK, linewidth=4)
        label = f"{row['mean']:.2f} ({row['low']:.2f} to {row['high']:.2f})"
        style.label_panel(axes, "", "", label, "Posterior density")
        axes.set_title(style.literal(row["parameter"]), y=1, size=style.TEXT_SIZE)
    return figure
