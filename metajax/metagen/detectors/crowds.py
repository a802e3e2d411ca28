"""One class a scene: an item has a class k and a clarity d, and each source j gives it a label l.

    P(l | k, d, j) = softmax over l of  d · ((A + a[j]) · [l = k] + U[k, l] + O[j, k, l]) + b[j, l]

This is Dawid and Skene's (1979) model with pooled confusions, and items that are hard for everyone.
A labelling rule abstains unless it knows the label, so its firing multiplies the weight of class
k by P(k | it fires) / P(k | some rule fires).
"""

import math
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from metajax.metagen.detectors.padding import AnyArray
from metajax.metagen.detectors.priors import Normal, Priors


class Parameters(NamedTuple):
    share: Float[Array, " truth"]
    clear_share: Float[Array, " 1"]
    ability: Float[Array, " 1"]
    own_ability: Float[Array, " source"]
    confusion: Float[Array, "label truth"]
    own_confusion: Float[Array, "source label truth"]
    bias: Float[Array, "source label"]
    precision: Float[Array, "rule truth"]
    """The logits of P(truth | it fires), as departures from the prior's."""


class Rules(NamedTuple):
    """A source of this kind is one rule for each label that it gives."""

    cell: Int[AnyArray, " rule"]
    """A place in a table `[source, label]`; past its end for padding."""
    expected: Float[AnyArray, "rule truth"]
    """The prior mean of P(truth | it fires)."""
    strength: Float[AnyArray, " rule"]
    """Of that Dirichlet prior."""
    share: Float[AnyArray, " rule"]
    """Of all firings. Without rules, any shares will do."""


class Crowd(NamedTuple):
    item: Int[AnyArray, " answer"]
    """In order."""
    cell: Int[AnyArray, " answer"]
    """A place in a table `[source, label]`."""
    weight: Float[AnyArray, " answer"]
    """How many such labels; 0 for padding."""
    score: Float[AnyArray, " answer"] | None
    """A label is meant with this probability. Otherwise it is any label."""
    counted: Float[AnyArray, " item"]
    """1 for an item that is learned from."""
    fired: Bool[AnyArray, " item"]
    told: Float[AnyArray, "truth item"] | None
    """The log likelihood of what the user said."""
    rules: Rules
    vote: Float[AnyArray, " truth"]
    """The counts of a Dirichlet prior on the classes' shares."""
    voice: Float[AnyArray, " source"]
    """Each worker's share of the workers' labels."""


class Tally(NamedTuple):
    """Expected counts. Those of earlier items stand in for them in a later fit."""

    labels: Float[AnyArray, "clarity truth source label"]
    classes: Float[AnyArray, "2 truth"]
    """Of the items for which no rule fired, and of the others."""
    clarities: Float[AnyArray, " clarity"]


class Posterior(NamedTuple):
    log_classes: Float[Array, "truth item"]
    tally: Tally
    log_labels: Float[AnyArray, "clarity truth source label"]


def log_joint(
    parameters: Parameters, crowd: Crowd, earlier: Tally, priors: Priors
) -> tuple[Float[Array, ""], Posterior]:
    rules = crowd.rules
    log_precision = jax.nn.log_softmax(jnp.log(rules.expected) + parameters.precision)
    log_fired = jnp.log((rules.share[:, None] * jnp.exp(log_precision)).sum(axis=0))
    of_workers, log_shares = log_labels(parameters, priors), jax.nn.log_softmax(parameters.share)
    by_cell = of_workers.reshape(2, len(log_shares), -1)
    by_cell = by_cell.at[..., rules.cell].set(
        (log_precision - log_fired[None]).T[None], mode="drop"
    )
    logs = Tally(
        by_cell.reshape(of_workers.shape),
        jnp.stack([log_shares, log_fired]),
        jax.nn.log_sigmoid(parameters.clear_share * jnp.array([1, -1])),
    )
    now = lax.stop_gradient(logs)
    log_likelihood, log_classes, tally = _sum_over_classes(now, crowd)
    # The gradient of a sum over latent states is their expected count.
    for log, fixed, count, before in zip(logs, now, tally, earlier, strict=True):
        log_likelihood += (count * (log - fixed) + before * log).sum()
    dirichlet = (rules.strength[:, None] * rules.expected * log_precision).sum()
    each = normal_priors(priors, len(log_shares))
    normal = map(Normal.log_density, each, parameters[:-1], strict=True)
    # A crowd that is wrong on average would explain the labels as well, with the classes swapped.
    right = jnp.exp(of_workers[0].diagonal(axis1=0, axis2=2)).mean(axis=1)
    above_chance = jnp.log(crowd.voice @ right - 1 / max(len(log_shares), 2))
    log_prior = sum(normal, dirichlet + crowd.vote @ log_shares + above_chance)
    return log_likelihood + log_prior, Posterior(log_classes, tally, logs.labels)


def probabilities(
    log_classes: Float[np.ndarray, "truth item"],
    labels: Float[np.ndarray, " item"],
    firings: Float[np.ndarray, " item"],
    priors: Priors,
) -> Float[np.ndarray, "truth item"]:
    """An item's labels are not independent even given its clarity, so they count for fewer, by a
    design effect. And they may all be wrong together, above all those that are rules' firings."""
    labels = np.maximum(labels, 1)
    effect = np.float32(1 + priors.label_correlation * (labels - 1))
    outlier = np.float32(priors.outlier + (priors.rule_outlier - priors.outlier) * firings / labels)
    shares = np.exp((log_classes - log_classes.max(axis=0)) / effect)
    return shares * ((1 - outlier) / shares.sum(axis=0)) + outlier / len(shares)


def log_labels(
    parameters: Parameters, priors: Priors
) -> Float[Array, "clarity truth source label"]:
    classes = len(parameters.share)
    ability = (parameters.ability + parameters.own_ability)[None, :, None]
    seen = (
        ability * jnp.eye(classes)[:, None]
        + parameters.confusion.T[:, None]
        + parameters.own_confusion.transpose(2, 0, 1)
    )
    clarity = jnp.array([1, priors.unclear])[:, None, None, None]
    return jax.nn.log_softmax(clarity * seen[None] + parameters.bias[None, None])


def normal_priors(priors: Priors, classes: int) -> list[Normal]:
    """For each field of `Parameters` but the last."""
    spreads = priors.ability_spread, priors.confusion_spread, priors.own_confusion_spread
    return [
        Normal(0, priors.share_spread),
        priors.clear_share,
        # The same ability must beat more wrong labels.
        Normal(priors.ability.mean + math.log(max(classes - 1, 1)), priors.ability.sd),
        *(Normal(0, spread) for spread in (*spreads, priors.bias_spread)),
    ]


def _sum_over_classes(logs: Tally, crowd: Crowd) -> tuple[Array, Array, Tally]:
    classes, items = logs.labels.shape[1], len(crowd.counted)
    rows = cast("Array", logs.labels).reshape(2 * classes, -1).T
    each = meant = rows.at[crowd.cell].get(mode="promise_in_bounds")
    if crowd.score is not None:
        meant += jnp.log(crowd.score)[:, None]
        each = jnp.logaddexp(meant, jnp.log((1 - crowd.score) / classes)[:, None])
    heard = each * crowd.weight[:, None]
    heard = jax.ops.segment_sum(heard, crowd.item, items, True, mode="promise_in_bounds")
    prior = jnp.where(crowd.fired[None], logs.classes[1, :, None], logs.classes[0, :, None])
    prior = prior if crowd.told is None else prior + crowd.told
    joint = heard.T.reshape(2, classes, items) + prior[None] + logs.clarities[:, None, None]
    log_total = jax.nn.logsumexp(joint, axis=(0, 1))
    log_posterior = joint - log_total[None, None]

    counted = jnp.exp(log_posterior) * crowd.counted[None, None]
    own = counted.reshape(-1, items).T.at[crowd.item].get(mode="promise_in_bounds")
    own *= crowd.weight[:, None]
    own = own if crowd.score is None else own * jnp.exp(meant - each)
    labels = jnp.zeros_like(rows).at[crowd.cell].add(own, mode="promise_in_bounds")
    tally = Tally(
        labels.T.reshape(logs.labels.shape),
        (jnp.stack([~crowd.fired, crowd.fired])[:, None] * counted.sum(axis=0)[None]).sum(axis=2),
        counted.sum(axis=(1, 2)),
    )
    return (log_total * crowd.counted).sum(), jnp.logaddexp(*log_posterior), tally
