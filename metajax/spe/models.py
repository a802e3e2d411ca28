"""Models as data: an update rule, a choice rule, perhaps a rating rule, and their parameters."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from metajax.checks import check_choice, check_number
from metajax.spe import learner, responses


class Parameter(NamedTuple):
    """A fit searches from `low` to `high`. Where the parameter is not free, it is `value`."""

    name: str
    low: float
    high: float
    value: float
    typical: tuple[float, float] | None = None
    """Simulated subjects are uniform on this range; on the whole range by default."""
    logarithmic: bool = False

    def at(self, position: Any) -> Any:
        """The value at a position from 0 to 1 in the range."""
        if self.logarithmic:
            return self.low * (self.high / self.low) ** position
        return self.low + (self.high - self.low) * position

    def position_of(self, value: Any) -> Any:
        if self.logarithmic:
            return np.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


# Fits hold k_conf times the subject's mean dot difference, so that its range suits any stimulus
# scale. At the paper's mean of 42, this is its range of 0.0001 to 0.028.
K_CONF = Parameter("k_conf", 0.0001 * 42, 0.028 * 42, 0.5)
_PRIOR = (
    Parameter("prior_mean", 0.05, 0.95, 2 / 3, (0.3, 0.6)),
    Parameter("prior_strength", 0.5, 100, 9, (2, 20), logarithmic=True),
)
_EXTENDED = (
    Parameter("temperature", 0.05, 10, 1, (0.3, 0.8), logarithmic=True),
    Parameter("feedback_bias", -3, 3, 0, (0, 1)),
    Parameter("feedback_asymmetry", -1.9, 1.9, 0, (0, 1.2)),
    Parameter("confidence_asymmetry", -1.9, 1.9, 0, (-1.2, 0)),
)
_CARRY = Parameter("carry_variance", 1e-4, 0.1, 2 / 90, (0.002, 0.01), logarithmic=True)
_RATING = Parameter("rating_precision", 1, 1000, 20, (10, 60), logarithmic=True)

EXTENSIONS = {
    "paper": (),
    "feedback": ("feedback_bias",),
    "temperature": ("temperature",),
    "asymmetric": ("feedback_asymmetry", "confidence_asymmetry"),
    "prior": ("prior_mean", "prior_strength"),
    "ratings": ("rating_precision",),
    "carry": ("carry_variance",),
}


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Model:
    """The paper's model by default. `spe.model` makes the named ones; `replace` swaps a part."""

    name: str = "paper"
    update: learner.Update = learner.counting
    choose: responses.Choose = responses.posterior_choice
    rate: responses.Rate | None = None
    parameters: tuple[Parameter, ...] = (K_CONF, *_PRIOR)
    free: tuple[str, ...] = ("k_conf",)
    carry: learner.Carry | None = None
    """Without one, every block starts from the prior."""

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    def parameter(self, name: str) -> Parameter:
        return self.parameters[self.names.index(name)]

    def replace(self, name: str, *new: Parameter, **parts: Any) -> "Model":
        """A model of your own: other parts, and the free parameters that they need."""
        added = [parameter.name for parameter in new]
        kept = [parameter for parameter in self.parameters if parameter.name not in added]
        free = tuple(dict.fromkeys([*self.free, *added]))
        return dataclasses.replace(self, name=name, parameters=(*kept, *new), free=free, **parts)

    def structure(self) -> "Model":
        """Without what fits pass as arrays, so that models of the same parts compile once."""
        parameters = tuple(parameter._replace(value=0) for parameter in self.parameters)
        return dataclasses.replace(self, name="", parameters=parameters, free=())


def model(name: "str | Model" = "paper", *, prior: tuple[float, float] | None = None) -> Model:
    """A named model, such as "feedback+temperature", with Beta(`prior`) in place of Beta(6, 3)."""
    chosen = name if isinstance(name, Model) else _named(name)
    if prior is None:
        return chosen
    if np.shape(prior) != (2,):
        raise ValueError(f"prior must be alpha and beta, not {prior!r}")
    for part, value in zip(("alpha", "beta"), prior, strict=True):
        check_number(f"the prior's {part}", value, 0.01, 1e6)
    values = {"prior_mean": prior[0] / sum(prior), "prior_strength": float(sum(prior))}
    parameters = [
        each._replace(value=values.get(each.name, each.value)) for each in chosen.parameters
    ]
    return dataclasses.replace(chosen, parameters=tuple(parameters))


def extended(model: Model) -> Model:
    """The paper's rules as a special case of the extensions' parts; other models as they are."""
    papers = (model.update, model.choose) == (learner.counting, responses.posterior_choice)
    if not papers or any(each.name in model.names for each in _EXTENDED):
        return model
    parameters = (*model.parameters[:3], *_EXTENDED, *model.parameters[3:])
    parts: Any = {"update": learner.asymmetric, "choose": responses.probit_choice}
    return dataclasses.replace(model, parameters=parameters, **parts)


def check_values(model: Model, values: Mapping[str, Any]) -> None:
    """Values that a user sets by name."""
    for name, value in values.items():
        check_choice(f"parameter of model {model.name}", name, [*model.free, "k_ch", "accuracy"])
        check_number(name, value, *allowed_range(model, name))


def allowed_range(model: Model, name: str) -> tuple[float, float]:
    """Sensitivities are in the user's own units, so nearly anything goes."""
    fixed = {"accuracy": (0, 1), "k_ch": (0, 1e9), "k_conf": (0, 1e9)}
    return ({each.name: (each.low, each.high) for each in model.parameters} | fixed)[name]


def _named(name: str) -> Model:
    words = [word.strip() for word in str(name).lower().split("+")]
    for word in words:
        check_choice("model", word, EXTENSIONS)
    words = [word for word in EXTENSIONS if word in words and word != "paper"]
    free = ("k_conf", *(parameter for word in words for parameter in EXTENSIONS[word]))
    unused = "prior_strength" if "carry" in words else None  # the variance stands in for it
    named = Model("+".join(words) or "paper", free=tuple(x for x in free if x != unused))
    if "ratings" in words:
        named = named.replace(named.name, _RATING, rate=responses.beta_rating)
    if "carry" in words:
        named = named.replace(named.name, _CARRY, carry=learner.fixed_variance)
    return extended(named) if set(words) - {"ratings", "carry"} else named
