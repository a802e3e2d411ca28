"""A file under the paper's model: independent frames, no scores, and one detector."""

import dataclasses

import jax
import numpy as np

from metajax.metagen import validation
from metajax.metagen.detectors import scene_rates
from metajax.metagen.detectors.appraisal import KINDS
from metajax.metagen.detectors.evidence import Evidence, runs_of
from metajax.metagen.detectors.judgement import Judgement
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.rates import Rates
from metajax.metagen.inference import infer
from metajax.metagen.parts import Model
from metajax.metagen.scene_size import PoissonSize

_DECISIVE = 10.0  # the logarithm of a Bayes factor


def judge(
    seed: int, model: Model, evidence: Evidence, method: str, level: float
) -> tuple[Judgement, Rates]:
    """The rates are the paper's posterior. Those by score are counted under its judgement."""
    if evidence.detectors > 1:
        raise ValueError("the paper's model has one detector: choose it with --where detector=NAME")
    validation.check_size(model, evidence.categories, scenes=len(evidence.frames))
    key, data = jax.random.key(seed), (evidence.detected(), evidence.frames)
    if isinstance(model.world, PoissonSize) and not model.world.allow_empty:
        lenient = dataclasses.replace(
            model, world=dataclasses.replace(model.world, allow_empty=True)
        )
        without, with_empty = (infer(key, x, *data, "em").log_evidence for x in (model, lenient))
        if with_empty - without > _DECISIVE:
            raise ValueError(
                "many of these scenes seem to be empty, and the paper's model allows no empty "
                "scene: leave out --model paper, or pass model=paper_model(allow_empty=True)"
            )
    fit = jax.device_get(infer(key, model, *data, method, interval=level))

    priors, kind = Priors(), np.full(fit.presence.shape, scene_rates.SETTLED)
    runs = runs_of(evidence, priors)
    sums = scene_rates.count(evidence, runs, fit.presence, kind, fit.presence, priors)
    cells = 1, evidence.categories
    rates = scene_rates.estimate(
        sums, np.ones((*cells, KINDS)), np.zeros((4, *cells)), True, priors, level
    )
    for counted, mean, bounds in (
        (rates.false_alarm, fit.false_alarm, fit.false_alarm_interval),
        (rates.miss, fit.miss, fit.miss_interval),
    ):
        # The chains behind the interval and the filter behind the mean may differ a little.
        own = mean, np.minimum(mean, bounds[:, 0]), np.maximum(mean, bounds[:, 1])
        counted[:, 0, :, 0] = np.where(np.isnan(counted[:, 0, :, 0]), np.nan, own)
    return Judgement(fit.presence, fit.worlds, np.zeros(0, int), 1), rates
