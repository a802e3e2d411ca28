"""Whether files that name no recording are about one. Each reading needs evidence of its own."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from metajax.io import cells
from metajax.io.detectors.schema import Output

# A category is there in a stretch of frames if a few of them have a sure detection. Single frames
# would not do: two detectors miss different frames of something that is always there.
_SURE, _STRETCH, _SHORT_STRETCH = 0.5, (10, 3), (3, 2)
_LEAST_KAPPA_OF_DETECTORS, _MOST_KAPPA_OF_RECORDINGS = 0.5, 0.2
_MOST_LUCK = 0.01  # of things coming and going together, for that to show one recording
_FEWEST_CONTRADICTIONS, _LEAST_SHARE_CONTRADICTED, _MOST_SHARE_OF_STRANGERS = 2, 0.2, 0.1
_PLACE = ["recording", "stretch"]
_KEYS = ["category", *_PLACE]


def files_are(groups: Iterable[list[Output]]) -> str | None:
    """Different "detectors" or "recordings", if each group says so of the next."""
    sightings = (pd.concat(map(_sightings, outputs)) for outputs in groups)
    verdicts = itertools.starmap(_compare, itertools.pairwise(sightings))
    first = next(verdicts)
    return first if first and all(verdict == first for verdict in verdicts) else None


def _sightings(output: Output) -> pd.DataFrame:
    """Each category of each frame, and whether it is `sure`."""
    boxes = output.boxes.assign(sure=~(output.boxes["score"] < _SURE))
    found = boxes.groupby(["frame", "category"], observed=True)["sure"].any().reset_index()
    number = cells.to_numbers(cells.arrow(output.texts("frame")))
    return found.assign(
        recording=output.texts("recording").array[found["frame"].to_numpy()],
        number=number[found["frame"]],
        category=found["category"].astype(str).str.lower(),
    )


def _compare(first: pd.DataFrame, second: pd.DataFrame) -> str | None:
    """A short video has few changes, so only their exact times show that two files share them."""
    if _in_stretches(first, second, *_SHORT_STRETCH) == "detectors":
        return "detectors"
    return _in_stretches(first, second, *_STRETCH)


def _in_stretches(first: pd.DataFrame, second: pd.DataFrame, length: int, few: int) -> str | None:
    steps = [np.diff(np.unique(x["number"])).min(initial=np.inf) for x in (first, second)]
    step = max((x for x in steps if x < np.inf), default=1)
    seen = [
        x.assign(stretch=x["number"] // (step * length)).groupby(_KEYS)["sure"].sum()
        for x in (first, second)
    ]
    traces = [x.index.to_frame(index=False) for x in seen]
    ours, theirs = (x[(n >= few).to_numpy()] for x, n in zip(traces, seen, strict=True))
    if ours.empty or theirs.empty:
        return None
    spans = pd.concat(traces).groupby("recording")["stretch"].agg(["min", "max"])
    stretches = int((spans["max"] - spans["min"] + 1).sum())
    kappa = _kappa(ours, theirs, stretches)
    alike, renamed = _luck(_changes(ours, spans), _changes(theirs, spans), stretches)
    if kappa >= _LEAST_KAPPA_OF_DETECTORS and alike <= _MOST_LUCK:
        return "detectors"
    if kappa <= _MOST_KAPPA_OF_RECORDINGS and renamed > _MOST_LUCK:
        return "recordings" if _contradict([ours, theirs], traces) else None
    return None


def _kappa(ours: pd.DataFrame, theirs: pd.DataFrame, stretches: int) -> float:
    """Cohen's, over stretches and categories. NaN if the same things are always there."""
    by_chance = (ours["category"].value_counts() * theirs["category"].value_counts()).sum()
    possible = (len(ours) + len(theirs)) / 2 - by_chance / stretches
    agreed = len(ours.merge(theirs)) - by_chance / stretches
    return float(agreed / possible) if possible > 0 else np.nan


def _changes(there: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """The stretches in which a category `comes` or goes, but for a recording's two ends."""
    after = there.assign(stretch=there["stretch"] + 1)
    both = there.merge(after, "outer", indicator="comes")
    ends = spans.loc[both["recording"]].set_axis(both.index)
    inside = (both["stretch"] > ends["min"]) & (both["stretch"] <= ends["max"])
    return both[inside & (both["comes"] != "both")]


def _luck(ours: pd.DataFrame, theirs: pd.DataFrame, stretches: int) -> tuple[float, float]:
    """The chance that unrelated files change together so often, to within a stretch.

    First for categories of the same name, then for the closest pair of any names.
    """
    near = pd.concat(theirs.assign(stretch=theirs["stretch"] + x) for x in (-1, 0, 1))
    near = near.drop_duplicates()
    met = ours.merge(near, on=[*_PLACE, "comes"]).groupby(["category_x", "category_y"]).size()
    if met.empty:
        return 1, 1
    one, other = (met.index.get_level_values(level) for level in (0, 1))
    tries, chance = ours["category"].value_counts(), near["category"].value_counts() / 2 / stretches
    pairs = ours["category"].nunique() * theirs["category"].nunique()
    each = _tail(met.to_numpy(), tries[one].to_numpy(), chance[other].to_numpy())
    alike = float(_tail(met[one == other].sum(), len(ours), (tries * chance).sum() / len(ours)))
    return alike, min(alike, each.min() * pairs)


def _tail(
    hits: np.ndarray | int, tries: np.ndarray | int, chance: np.ndarray | float
) -> np.ndarray:
    """Chernoff's bound on the binomial probability of so many hits or more."""
    chance = np.clip(chance, 1e-12, 1 - 1e-12)
    share = np.maximum(hits / tries, chance)
    divergence = share * np.log(share / chance)
    divergence += (1 - share) * np.log(np.maximum(1 - share, 1e-12) / (1 - chance))
    return np.asarray(np.exp(-tries * divergence))


def _contradict(there: list[pd.DataFrame], traces: list[pd.DataFrame]) -> bool:
    """Each file is often sure of something of which the other has no trace, at any score.

    What the other never reports may be unknown to it, or a false alarm of this one. That counts
    only if the files have names in common, and almost nothing else.
    """
    names = set(traces[0]["category"]) & set(traces[1]["category"])
    mutual = strangers = bool(names)
    for own, other in zip(there, reversed(traces), strict=True):
        known, confirmed = int(own["category"].isin(names).sum()), len(own.merge(other))
        mutual &= known - confirmed >= max(
            _FEWEST_CONTRADICTIONS, _LEAST_SHARE_CONTRADICTED * known
        )
        strangers &= confirmed <= _MOST_SHARE_OF_STRANGERS * len(own)
        strangers &= len(own) >= _FEWEST_CONTRADICTIONS
    return mutual or strangers
