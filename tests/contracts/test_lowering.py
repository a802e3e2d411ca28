"""Every public kernel lowers for CUDA and TPU, with no host callback and no float64."""

import re

import jax
import numpy as np
import pandas as pd
import pytest

from metajax import metad, metagen, spe
from metajax.metagen.evaluation.scoring import Scorer
from tests.support import METHODS, keys

MODEL, EXTENDED = metagen.paper_model(), spe.model("feedback+asymmetric+ratings")
TRIALS = pd.DataFrame({"task": [1, 2], "feedback": [0, 1]}).assign(subject=1, block=1, correct=1)


def infer(method, categories, **options):
    def kernel(key):
        data = metagen.simulate(key, MODEL, scenes=4, categories=categories)
        return metagen.infer(key, MODEL, data.detected, data.frames, method, **options)

    return kernel


def blocks_of(key):
    blocks = jax.tree.map(lambda x: x[0], spe.load(TRIALS).groups[0].blocks)
    return jax.tree.map(jax.numpy.asarray, blocks)._replace(k_ch=jax.random.uniform(key))


def learn_and_choose(key):
    percept = spe.perceive(key, spe.k_ch_from_accuracy(0.8, 1.0), 0.5, np.ones(3))
    expected = spe.expected_confidence(0.8, 0.5, 1.0, percept.correct)
    return spe.p_task1(spe.trajectory(percept.confidence), spe.trajectory(expected))


KERNELS = {
    **{f"metagen.infer {method}": infer(method, 40) for method in METHODS},
    "metagen.infer with intervals": infer("em", 2, interval=0.9),
    "metagen.step": lambda key: metagen.step(
        MODEL, metagen.init(key, MODEL, 2), jax.random.bernoulli(key, shape=(2,)), 3
    ),
    "metagen.live.step": lambda key: metagen.live.step(
        metagen.live.init(2), jax.random.uniform(key, (2,))
    ),
    "metagen.study": lambda key: Scorer("paper", 10, 3, 4)(key[None], MODEL, MODEL),
    "metad.fit_counts": lambda key: metad.fit_counts(jax.random.uniform(key, (2, 2, 3))),
    "metad.confidence.fit_models": lambda key: metad.confidence.fit_models(
        jax.random.uniform(key, (2, 2, 2, 3))
    ),
    "metad.confidence.sample_counts": lambda key: metad.confidence.sample_counts(
        key, "IG", metad.confidence.Parameters(np.ones(1), 0, -np.ones(1), np.ones(1), m=1), 50
    ),
    "spe's learner": learn_and_choose,
    "spe.log_likelihood": lambda key: jax.grad(spe.log_likelihood, 1)(
        EXTENDED, {"k_conf": 0.5}, blocks_of(key)
    ),
    "spe.fit_k_conf": lambda key: spe.fit_k_conf(spe.model(), blocks_of(key)),
    "spe.sample_beliefs": lambda key: spe.sample_beliefs(key, EXTENDED, {}, blocks_of(key), runs=4),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernels_lower_for_accelerators(name):
    batched = jax.jit(jax.vmap(KERNELS[name]))
    program = jax.export.export(batched, platforms=["cuda", "tpu"])(keys(2)).mlir_module()
    assert "callback" not in "".join(re.findall(r"custom_call @\w+", program))
    assert not re.search(r"[<x]f64>", program)
