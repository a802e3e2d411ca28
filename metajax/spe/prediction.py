"""Beliefs and choice probabilities of a whole experiment, at given parameters."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from metajax import batch
from metajax.numerics.precision import best_precision
from metajax.spe.experiment import Experiment
from metajax.spe.likelihood import UNKNOWN, Blocks, evidence, predict_at
from metajax.spe.models import Model
from metajax.spe.packing import Group

BELIEFS = ["alpha1", "beta1", "alpha2", "beta2"]
PERCEIVED = [f"model_{name}{task}" for name in ("accuracy", "confidence") for task in (1, 2)]
_COLUMNS = [*BELIEFS, "p_task1", "log_likelihood", *PERCEIVED]


@best_precision()
def predict_experiment(
    model: Model, experiment: Experiment, groups: Sequence[Group], values: np.ndarray
) -> pd.DataFrame:
    """A row for each block; NaN for subjects in no group. `values` is `[subject, parameter]`."""
    table = np.full((len(experiment.blocks) + 1, len(_COLUMNS)), np.nan)  # padding goes last
    for group in groups:
        items = values[group.subjects], group.blocks
        table[group.rows] = batch.each(_predict, items, model.structure(), chunk=group.chunk())
    return pd.DataFrame(table[:-1], columns=_COLUMNS)


def _predict(model: Model, item: tuple[Array, Blocks]) -> Any:
    values, blocks = item
    (alpha, beta), p_task1, log_likelihood = predict_at(model, values, blocks)

    def perceived(feedback: bool, counted: Array) -> Array:
        """The perceptual module's mean, as if nothing had been recorded."""
        blind = blocks._replace(
            feedback=jnp.full_like(blocks.feedback, feedback),
            outcome=jnp.full_like(blocks.outcome, UNKNOWN),
            confidence=jnp.full_like(blocks.confidence, jnp.nan),
        )
        k_conf = values[model.names.index("k_conf")] / blocks.mean_level
        return evidence(k_conf, blind).mean(axis=0, where=counted)

    accuracy = perceived(True, blocks.counted)
    confidence = perceived(False, blocks.counted & ~blocks.feedback)
    beliefs = alpha[0], beta[0], alpha[1], beta[1]
    return jnp.stack([*beliefs, p_task1, log_likelihood, *accuracy, *confidence], axis=1)
