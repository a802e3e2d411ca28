"""A file under the paper's model: independent frames, no scores, and one source."""

import dataclasses
from typing import Any

import jax
import numpy as np
import pandas as pd

from metajax.metagen import validation
from metajax.metagen.audit import learning, packing
from metajax.metagen.audit.evidence import Evidence
from metajax.metagen.audit.learned import Learned
from metajax.metagen.audit.rate_tables import interval_columns
from metajax.metagen.inference import Fit, infer
from metajax.metagen.parts import Model
from metajax.metagen.real import kernels


def learn(
    key: Any, model: Model, evidence: Evidence, before: Learned, method: str, level: float
) -> tuple[learning.Outcome, Fit]:
    """The outcome's reports are the rates as counted under the paper's judgement."""
    if len(before.detectors) > 1:
        raise ValueError("the paper's model has one detector: choose it with --where detector=NAME")
    pairs, size = evidence.pairs, (len(evidence.frames), len(before.categories))
    validation.check_size(model, size[1], scenes=size[0])
    detected = np.zeros(size, np.int32)
    detected[pairs.scene, pairs.category] = pairs.hits[0]
    fit = jax.device_get(infer(key, model, detected, evidence.frames, method, interval=level))

    learned = learning.with_counts(before, evidence)
    shape = learning.padded(learned.shape())
    layout = packing.lay_out(evidence, shape)
    judged = (layout.by_block(x, shape.categories) for x in (fit.presence, fit.worlds))
    counted = kernels.count(
        learning.model_of(learned, evidence), packing.pack(evidence, shape, layout), *judged
    )
    outcome = learning.unpadded(counted, layout, evidence, learned)
    arrays = learning.with_statistics(learned.arrays, counted.statistics)
    return outcome._replace(learned=dataclasses.replace(learned, arrays=arrays)), fit


def with_its_rates(rates: pd.DataFrame, fit: Any) -> pd.DataFrame:
    """The paper's posterior in place of the counts, wherever the data say something."""
    for name in ("false_alarm", "miss"):
        values = np.vstack([getattr(fit, name), getattr(fit, f"{name}_interval").T]).astype(float)
        values[1:] = (
            np.minimum(*values[:2]),
            np.maximum(*values[::2]),
        )  # chains and filter may differ
        rates = rates.assign(**interval_columns(name, np.where(rates[name].isna(), np.nan, values)))
    return rates
