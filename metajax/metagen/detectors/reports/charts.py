"""Events as the rows and bars of a page's chart."""

from typing import NamedTuple

import numpy as np
import pandas as pd

WIDTH = 1000
_MOST_ROWS, _MOST_TITLED_BARS = 40, 1500


class Bar(NamedTuple):
    left: float
    width: float
    present: bool
    title: str


class Chart(NamedTuple):
    title: str
    rows: dict[str, list[Bar]]
    ticks: list[tuple[float, str]]
    rows_left_out: int


def chart(
    title: str, events: pd.DataFrame, span: tuple[float, float], ticks: list[tuple[float, str]]
) -> Chart:
    """`events` has `category, start, stop, probability, present` and `label`. The categories that
    are present longest come first. Bars too many to tell apart are merged."""
    scale, length = WIDTH / (span[1] - span[0]), events["stop"] - events["start"]
    weight = length * (events["present"] + 1e-6 * events["probability"])
    order = weight.groupby(events["category"], observed=True).sum().sort_values(ascending=False)
    events = events.assign(left=(events["start"] - span[0]) * scale, width=length * scale)
    events = events[events["category"].isin(order.index[:_MOST_ROWS])].sort_values("present")
    own = dict(iter(events.groupby("category", observed=True)))
    draw = _titled if len(events) <= _MOST_TITLED_BARS else _merged
    rows = {str(name): draw(own[name]) for name in order.index[:_MOST_ROWS]}
    places = [(round((x - span[0]) * scale, 1), label) for x, label in ticks]
    return Chart(title, rows, places, len(order) - len(rows))


def _titled(events: pd.DataFrame) -> list[Bar]:
    rows = events[["left", "width", "present", "label", "probability"]].itertuples(index=False)
    return [
        Bar(round(left, 2), round(max(width, 1), 2), bool(present), f"{label}: {probability:.0%}")
        for left, width, present, label, probability in rows
    ]


def _merged(events: pd.DataFrame) -> list[Bar]:
    bars = []
    for present, own in events.groupby("present"):
        left = own["left"].to_numpy().astype(int)
        right = np.maximum((own["left"] + own["width"]).to_numpy().round().astype(int), left + 1)
        depth = np.cumsum(
            np.bincount(left, minlength=WIDTH + 2) - np.bincount(right, minlength=WIDTH + 2)
        )
        edges = np.flatnonzero(np.diff(depth > 0, prepend=False)).reshape(-1, 2)
        bars += [Bar(int(a), int(b - a), bool(present), "") for a, b in edges]
    return bars
