"""Summed scores, as the study's tables."""

from typing import Any

import numpy as np
import pandas as pd

from metajax.defaults import FEWEST_SCENES_IN_A_WINDOW
from metajax.metagen.evaluation import published
from metajax.metagen.evaluation.scoring import (
    COMPARED_BY_NOISE,
    NOISE_BINS,
    THRESHOLD_STEPS,
    Example,
    Score,
)

MODELS = ("online", "retrospective", "lesioned", "thresholding", "oracle")
_NOISE_WINDOW = 0.05


def by_scene(score: Score, systems: int) -> pd.DataFrame:
    """Figures 2A and 2B."""
    sums = {f"mse_{name}": error for name, error in score.squared_error._asdict().items()}
    sums |= {name: score.correct[name] for name in MODELS}
    table = pd.DataFrame(sums) / systems
    table.insert(0, "scene", table.index + 1)
    return table


def by_noise(score: Score) -> pd.DataFrame:
    """Figures 2C and 2D: accuracy over the scenes whose noise is in [noise - .05, noise + .05)."""
    bins = pd.DataFrame(score.by_noise, columns=["scenes", *COMPARED_BY_NOISE])
    windows = bins.rolling(round(2 * _NOISE_WINDOW * NOISE_BINS), center=True, min_periods=1).sum()
    table = windows.div(windows["scenes"], axis=0).assign(scenes=windows["scenes"].astype(int))
    table.insert(0, "noise", table.index / NOISE_BINS)
    table["difference"] = table["retrospective"] - table["thresholding"]
    return table[table["scenes"] > 0].reset_index(drop=True)


def peak_lead(noise: pd.DataFrame) -> dict[str, float] | None:
    """Where Figure 2D peaks, if any window has the scenes to tell."""
    reliable = noise[noise["scenes"] >= FEWEST_SCENES_IN_A_WINDOW]
    if reliable.empty:
        return None
    peak = reliable.iloc[int(reliable["difference"].argmax())]
    return {name: float(peak[name]) for name in ("noise", "retrospective", "thresholding")}


def best_threshold(score: Score) -> tuple[float, int]:
    """The middle of the first best range of thresholds, and how many scenes it gets right."""
    correct = np.cumsum(score.threshold_gain)
    first = int(correct.argmax())
    steps = int(np.argmax(correct[first:] < correct[first])) or 1
    return (first + steps // 2) / THRESHOLD_STEPS, int(correct[first])


def with_errors(score: Score, systems: int) -> pd.DataFrame:
    """Each measure's mean over systems, and its standard error."""
    measures = [*MODELS, "mse_false_alarm", "mse_miss"]
    mean, square = np.transpose([score.moments[name] for name in measures]) / systems
    error = np.sqrt(np.maximum(square - mean**2, 0) / (systems - 1 or np.nan))
    return pd.DataFrame({"measure": measures, "mean": mean, "se": error})


def each_system(score: Any) -> pd.DataFrame:
    return pd.DataFrame(score.rows.value).rename_axis("system").reset_index()


def example(system: Example) -> pd.DataFrame:
    """Figure 3."""
    scene, category = np.indices(system.world.shape) + 1
    columns = {
        "scene": scene,
        "category": category,
        "present": system.world.astype(int),
        "detected_share": system.share,
        "thresholding": system.thresholding.astype(int),
        "metagen": system.metagen.astype(int),
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def comparison(summary: dict[str, Any], *, with_paper: bool) -> pd.DataFrame:
    """Our figures, with the paper's where it gives one for the same setting."""
    rows = [
        (f"accuracy_{name}", value, published.ACCURACY.get(name))
        for name, value in summary["accuracy"].items()
    ]
    for name, curve in summary["mse"].items():
        if len(curve) >= 40:
            rows.append((f"mse_{name}_40", curve[39], published.MSE_AFTER_40[name]))
        rows.append((f"mse_{name}_last", curve[-1], None))
    for name, value in (summary["peak_lead"] or {}).items():
        rows.append((f"peak_lead_{name}", value, published.PEAK_LEAD.get(name)))
    table = pd.DataFrame(rows, columns=["measure", "metajax", "paper"]).astype({"paper": float})
    return table if with_paper else table.assign(paper=np.nan)
