"""Nine process models of confidence, in the parameters under which they were published.

Tables are `[difficulty, stimulus, response, rating]`, with the least confident rating first.
Everything here is pure, and works under `jit`, `vmap` and `grad`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from metajax.checks import check_choice
from metajax.metad.confidence import families
from metajax.metad.confidence.families import Cells, Criteria, mirrored


class Parameters(NamedTuple):
    """One subject's. A model reads only those of the last four that `OWN_PARAMETERS` lists."""

    d: Float[ArrayLike, " difficulty"]
    c: Float[ArrayLike, ""]
    theta_minus: Float[ArrayLike, " criterion"]
    """The confidence criteria of response S1, which fall."""
    theta_plus: Float[ArrayLike, " criterion"]
    """Those of response S2, which rise."""
    sigma: Float[ArrayLike, ""] | None = None
    w: Float[ArrayLike, ""] | None = None
    b: Float[ArrayLike, ""] | None = None
    m: Float[ArrayLike, ""] | None = None


def _sdt(d: Array, c: Array, t: Criteria) -> Cells:
    """Signal detection (Green and Swets 1966): confidence is the evidence itself."""
    return _itgc(d, c, t, jnp.ones_like(c))


def _ig(d: Array, c: Array, t: Criteria, m: Array) -> Cells:
    """Independent Gaussian (Rausch and Zehetleitner 2017)."""
    return families.independent(d, c, m, t)


def _itgc(d: Array, c: Array, t: Criteria, m: Array) -> Cells:
    """Independent truncated Gaussian, cut at c as in HMeta-d (Fleming 2017)."""
    return families.truncated(d, c, m, c, t - mirrored(c)[:, None])


def _itgcm(d: Array, c: Array, t: Criteria, m: Array) -> Cells:
    """The same, cut at m c as in meta-d' (Maniscalco and Lau 2012)."""
    return families.truncated(d, c, m, m * c, t - mirrored(m * c)[:, None])


def _gn(d: Array, c: Array, t: Criteria, sigma: Array) -> Cells:
    """Gaussian noise (Maniscalco and Lau 2016): confidence is x plus noise."""
    return _linear(d, c, t, evidence=1, variance=sigma**2)


def _pda(d: Array, c: Array, t: Criteria, b: Array) -> Cells:
    """Post-decisional accumulation (Rausch et al. 2018): x goes on growing for a time b."""
    return _linear(d, c, t, evidence=1, drift=b, variance=b)


def _wev(d: Array, c: Array, t: Criteria, sigma: Array, w: Array) -> Cells:
    """Weighted evidence and visibility (Rausch et al. 2018): (1 - w) x + w d, plus noise."""
    return _linear(d, c, t, evidence=1 - w, visibility=w, variance=sigma**2)


def _rce(d: Array, c: Array, t: Criteria) -> Cells:
    """Response-congruent evidence (Peters et al. 2017): the chosen one of two channels."""
    return _linear(d, c, t, evidence=1 / 2, visibility=1 / 4, variance=jnp.full_like(c, 1 / 4))


def _logn(d: Array, c: Array, t: Criteria, sigma: Array) -> Cells:
    """Lognormal criteria (Shekhar and Rahnev 2021), whose means are t."""
    medians = (t - mirrored(c)[:, None]) * jnp.exp(-(sigma**2) / 2)
    return families.lognormal(d, c, sigma, medians)


def _linear(
    d: Array,
    c: Array,
    t: Criteria,
    *,
    evidence: Array | float,
    variance: Array,
    drift: Array | float = 0,
    visibility: Array | float = 0,
) -> Cells:
    """Confidence is evidence * x + drift * (the mean of x) + visibility * d + normal noise."""
    sd = jnp.sqrt(evidence**2 + variance)
    slack = variance / (sd * (sd + evidence))
    return families.correlated(d, c, slack, (evidence + drift) / sd, visibility / sd, t / sd)


class _Model(NamedTuple):
    cells: Callable[..., Cells]
    own: tuple[str, ...]
    bounded: bool
    """Its criteria lie beyond the response's."""


_MODELS = {
    "SDT": _Model(_sdt, (), True),
    "IG": _Model(_ig, ("m",), False),
    "ITGc": _Model(_itgc, ("m",), True),
    "ITGcm": _Model(_itgcm, ("m",), True),
    "GN": _Model(_gn, ("sigma",), False),
    "PDA": _Model(_pda, ("b",), False),
    "WEV": _Model(_wev, ("sigma", "w"), False),
    "RCE": _Model(_rce, (), False),
    "logN": _Model(_logn, ("sigma",), True),
}
MODELS = tuple(_MODELS)
EXTRAS = ("sigma", "w", "b", "m")
OWN_PARAMETERS = {name: model.own for name, model in _MODELS.items()}
_SYNONYMS = {"logWEV": "WEV", "CAS": "logN"}


def check_models(models: str | Sequence[str]) -> list[str]:
    """The names, each once."""
    names = [models] if isinstance(models, str) else list(dict.fromkeys(models))
    for name in names or [""]:
        if name in _SYNONYMS:
            raise ValueError(f"{name} is {_SYNONYMS[name]} in other parameters: ask for that model")
        check_choice("model", name, MODELS)
    return names


def lowest_criteria(model: str, parameters: Parameters) -> Float[Array, " 2"]:
    """Where the model's mirrored criteria may begin, for each response."""
    c = jnp.asarray(parameters.c)
    if not _MODELS[model].bounded:
        return jnp.full(2, -jnp.inf)
    return mirrored(c * jnp.asarray(parameters.m) if model == "ITGcm" else c)


@functools.partial(jax.jit, static_argnames="model")
def log_probabilities(model: str, parameters: Parameters) -> Float[Array, "difficulty 2 2 rating"]:
    """log P(response, rating | difficulty, stimulus). NaN for parameters outside the model."""
    check_models(model)
    needed = ("d", "c", "theta_minus", "theta_plus", *OWN_PARAMETERS[model])
    if lacking := [name for name in needed if getattr(parameters, name) is None]:
        raise ValueError(f"{model} needs the parameter {lacking[0]}")
    given = [jnp.asarray(getattr(parameters, name)) for name in needed]
    d, c, minus, plus, *own = (x.astype(jnp.result_type(*given, 1.0)) for x in given)
    if any(x.ndim for x in (c, *own)) or {d.ndim, plus.ndim} != {1} or minus.shape != plus.shape:
        raise ValueError(
            "parameters are one subject's: d is a vector, theta_minus and theta_plus are vectors "
            "of one length, and the others are numbers. Use vmap for several subjects"
        )
    t = jnp.stack([-minus, plus])
    lowest = lowest_criteria(model, parameters).astype(t.dtype)
    rounding = 8 * jnp.finfo(t.dtype).eps * (1 + jnp.abs(t))
    valid = (jnp.diff(t, prepend=lowest[:, None]) >= -rounding).all()
    for name, value in zip(OWN_PARAMETERS[model], own, strict=True):
        valid &= (value >= 0) & (value <= (1 if name == "w" else jnp.inf))
    return jnp.where(valid, jnp.moveaxis(_MODELS[model].cells(d, c, t, *own), -1, 0), jnp.nan)


def log_likelihood(
    model: str, parameters: Parameters, counts: Float[ArrayLike, "difficulty 2 2 rating"]
) -> Float[Array, ""]:
    """Of the responses and ratings, without the multinomial coefficient. It adds no padding."""
    cells = log_probabilities(model, parameters)
    if jnp.shape(counts) != cells.shape:
        raise ValueError(
            f"these parameters need counts of the shape {list(cells.shape)}, for [difficulty, "
            f"stimulus, response, rating], not {list(jnp.shape(counts))}"
        )
    return (counts * cells).sum()


def sample_counts(
    key: PRNGKeyArray,
    model: str,
    parameters: Parameters,
    trials: Float[ArrayLike, "#difficulty #2"],
) -> Float[Array, "difficulty 2 2 rating"]:
    """A table with `trials` of each difficulty and stimulus."""
    cells = jnp.exp(log_probabilities(model, parameters))
    rows = cells.reshape(*cells.shape[:2], -1)
    counts = jax.random.multinomial(key, jnp.broadcast_to(trials, rows.shape[:2]), rows)
    return counts.reshape(cells.shape)
