"""One class a scene: an item has a class k and a clarity d, and each source j gives it a label l.

    P(l | k, d, j) = softmax over l of  d · ((A + a[j]) · [l = k] + U[k, l] + O[j, k, l]) + b[j, l]

This is Dawid and Skene's (1979) model with pooled confusions, and items that are hard for everyone.
A labelling rule has one label and otherwise abstains, so its firing multiplies the weight of class
k by P(k | it fires) / P(k | some rule fires).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from metajax.metagen.detectors.priors import Normal, Priors


class Parameters(NamedTuple):
    share: Float[Array, " truth"]
    clear_share: Float[Array, " 1"]
    ability: Float[Array, " 1"]
    own_ability: Float[Array, " source"]
    confusion: Float[Array, "label truth"]
    own_confusion: Float[Array, "source label truth"]
    bias: Float[Array, "source label"]
    precision: Float[Array, "source truth"]
    """Of a rule: the logits of P(truth | it fires), as departures from the prior's."""


class Rules(NamedTuple):
    is_rule: Bool[Array, " source"]
    expected: Float[Array, "source truth"]
    """The prior mean of P(truth | it fires)."""
    strength: Float[Array, " source"]
    """Of that Dirichlet prior."""
    share: Float[Array, " source"]
    """Of all firings. Without rules, any shares will do."""


class Crowd(NamedTuple):
    item: Int[Array, " answer"]
    """In order."""
    cell: Int[Array, " answer"]
    """A place in a table `[source, label]`."""
    weight: Float[Array, " answer"]
    """How many such labels; 0 for padding."""
    score: Float[Array, " answer"] | None
    """A label is meant with this probability. Otherwise it is any label."""
    counted: Float[Array, " item"]
    """1 for an item that is learned from."""
    fired: Bool[Array, " item"]
    told: Float[Array, "truth item"] | None
    """The log likelihood of what the user said."""
    rules: Rules


class Tally(NamedTuple):
    """Expected counts. Those of earlier items stand in for them in a later fit."""

    labels: Float[Array, "clarity truth source label"]
    classes: Float[Array, "2 truth"]
    """Of the items for which no rule fired, and of the others."""
    clarities: Float[Array, " clarity"]


class Posterior(NamedTuple):
    log_classes: Float[Array, "truth item"]
    tally: Tally
    log_labels: Float[Array, "clarity truth source label"]


def log_joint(
    parameters: Parameters, crowd: Crowd, earlier: Tally, priors: Priors
) -> tuple[Float[Array, ""], Posterior]:
    rules = crowd.rules
    log_precision = jax.nn.log_softmax(jnp.log(rules.expected) + parameters.precision)
    log_fired = jnp.log((rules.share[:, None] * jnp.exp(log_precision)).sum(axis=0))
    firings = (log_precision - log_fired[None]).T[None, :, :, None]
    logs = Tally(
        jnp.where(rules.is_rule[None, None, :, None], firings, log_labels(parameters, priors)),
        jnp.stack([jax.nn.log_softmax(parameters.share), log_fired]),
        jax.nn.log_sigmoid(parameters.clear_share * jnp.array([1, -1])),
    )
    now = lax.stop_gradient(logs)
    log_likelihood, log_classes, tally = _sum_over_classes(now, crowd)
    # The gradient of a sum over latent states is their expected count.
    for log, fixed, count, before in zip(logs, now, tally, earlier, strict=True):
        log_likelihood += (count * (log - fixed) + before * log).sum()
    dirichlet = (rules.strength[:, None] * rules.expected * log_precision).sum()
    log_prior = sum(
        map(Normal.log_density, normal_priors(priors), parameters[:-1], strict=True), dirichlet
    )
    return log_likelihood + log_prior, Posterior(log_classes, tally, logs.labels)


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


def normal_priors(priors: Priors) -> list[Normal]:
    """For each field of `Parameters` but the last."""
    spreads = priors.ability_spread, priors.confusion_spread, priors.own_confusion_spread
    return [
        Normal(0, priors.share_spread),
        priors.clear_share,
        priors.ability,
        *(Normal(0, spread) for spread in (*spreads, priors.bias_spread)),
    ]


def _sum_over_classes(logs: Tally, crowd: Crowd) -> tuple[Array, Array, Tally]:
    classes, items = logs.labels.shape[1], len(crowd.counted)
    rows = logs.labels.reshape(2 * classes, -1).T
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
