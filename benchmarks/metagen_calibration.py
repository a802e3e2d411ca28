"""Whether the default method's probabilities and intervals mean what they say."""

import jax
import numpy as np

from benchmarks import metagen_data as data
from metajax import metagen

SETTINGS = [((5, 15), 5), ((2, 6), 9)]


def run(quick):
    rows = []
    for frames, categories in SETTINGS[:1] if quick else SETTINGS:
        model = metagen.paper_model(frames=frames)
        truth = data.simulate(2 if quick else 1024, model, categories=categories)
        infer = data.batched(lambda fit: fit, batch_size=min(len(truth.miss), 32), interval=0.9)
        fit = jax.device_get(jax.jit(infer)(data.inputs(truth)))
        rows.append(
            {
                "frames": "{}-{}".format(*frames),
                "categories": categories,
                "calibration_error": _calibration_error(fit.presence, truth.worlds),
                "false_alarm_coverage": _coverage(fit.false_alarm_interval, truth.false_alarm),
                "miss_coverage": _coverage(fit.miss_interval, truth.miss),
                "not_mixed": float(np.mean(fit.status != metagen.Status.OK)),
            }
        )
    return rows


def _calibration_error(probability, present):
    """Expected calibration error, over ten equal bins."""
    bins = np.minimum(probability * 10, 9).astype(int).ravel()
    gaps = np.bincount(bins, weights=(probability - np.asarray(present)).ravel())
    return float(np.abs(gaps).sum() / bins.size)


def _coverage(interval, truth):
    return float(np.mean((interval[..., 0] <= truth) & (truth <= interval[..., 1])))
