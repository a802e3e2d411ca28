"""What `metagen.timeline` found, over time."""

from typing import Protocol

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from metajax.plots import style
from metajax.plots.detectors import short_labels
from metajax.plots.fonts import Figure

_MOST_CATEGORIES, _MOST_RECORDINGS = 40, 12
_DOUBTFUL = "#F0C674"


class Events(Protocol):
    @property
    def events(self) -> pd.DataFrame: ...

    @property
    def recordings(self) -> pd.DataFrame: ...


def timeline(result: Events) -> Figure:
    """Each category's events, those present longest first. Recordings lie end to end."""
    clocks = result.recordings.head(_MOST_RECORDINGS).set_index("recording")
    step = ((clocks["end"] - clocks["start"]) / (clocks["frames"] - 1)).fillna(1)
    lengths = clocks["end"] - clocks["start"] + step
    offsets = lengths.cumsum() - lengths - clocks["start"] * (len(clocks) > 1)
    events = result.events[result.events["recording"].isin(clocks.index)]
    left = events["start"] + offsets[events["recording"]].to_numpy()
    right = left + events["end"] - events["start"] + step[events["recording"]].to_numpy()
    weight = (right - left) * (events["present"] + 1e-6)
    order = weight.groupby(events["category"], observed=True).sum().sort_values(ascending=False)
    names = order.index[:_MOST_CATEGORIES].astype(str)
    row = names.get_indexer(pd.Index(events["category"].astype(str)))

    height = 1.05 + 0.17 * max(len(names), 3)
    figure = Figure(figsize=(style.PAGE_WIDTH, height))
    labels = short_labels(names)
    margin = (0.25 + 0.065 * max(map(len, labels), default=0)) / style.PAGE_WIDTH
    axes = figure.add_axes((margin, 0.5 / height, 0.98 - margin, 1 - 0.9 / height))
    corners = np.stack(
        [[left, left, right, right], row + np.array([-0.4, 0.4, 0.4, -0.4])[:, None]]
    ).T
    for present, colour in enumerate((_DOUBTFUL, style.BLUE)):
        own = corners[(row >= 0) & (events["present"] == present)]
        bars = PolyCollection(own, color=colour, linewidth=0.2)  # type: ignore[arg-type]
        axes.add_collection(bars, autolim=False)
    axes.set_yticks(range(len(names)), labels)
    starts = offsets + clocks["start"]
    axes.set(
        xlim=(starts.iloc[0], starts.iloc[0] + lengths.sum()), ylim=(max(len(names), 1) - 0.4, -0.6)
    )
    unit, rate = "frame", clocks["frame_rate"].iloc[0]
    if len(clocks) > 1:
        axes.vlines(starts.iloc[1:], -1, len(names), style.GREY, linewidth=0.5)
        axes.set_xticks(
            starts + lengths / 2,
            [style.literal(str(x)[-120 // len(clocks) :]) for x in clocks.index],
        )
        unit = "recording" + f" (the first {len(clocks)} of {len(result.recordings):,})" * (
            len(clocks) < len(result.recordings)
        )
    elif rate > 0 and rate != 1:
        unit += f" ({rate:.4g} a second)"
    left_out = f" ({len(names)} of {len(order):,} categories)" * (len(order) > len(names))
    style.label_panel(axes, "", f"Events{left_out}" if len(names) else "No events", unit)
    keys = [
        Patch(color=style.BLUE, label="present"),
        Patch(color=_DOUBTFUL, label="doubtful, judged absent"),
    ]
    figure.legend(handles=keys, loc="upper right", ncols=2, frameon=False, fontsize=7)
    return figure
