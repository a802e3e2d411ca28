"""Fitted parameters, and what their intervals say of them."""

from typing import Any, NamedTuple

import numpy as np

from metajax.spe.models import Model

AT_A_BOUND = 1e-4
_FLAT = 1e-4


class Estimates(NamedTuple):
    """`[unit, parameter]` for all of a model's parameters. A unit is a subject or the group."""

    values: np.ndarray
    bounds: np.ndarray
    """`[unit, parameter, 2]`."""
    depth: np.ndarray
    """How far the profile of the log-likelihood falls over the parameter's range."""

    @classmethod
    def fixed(cls, model: Model, units: int) -> "Estimates":
        values = np.tile([float(parameter.value) for parameter in model.parameters], (units, 1))
        return cls(values, np.full((*values.shape, 2), np.nan), np.full(values.shape, np.inf))

    @property
    def flat(self) -> np.ndarray:
        """Where nothing that was observed depends on the parameter, so that any value fits."""
        return self.depth < _FLAT

    def columns(self, model: Model, mean_level: Any) -> dict[str, np.ndarray]:
        """The free parameters and their bounds, in the user's units."""
        columns = {}
        for name in model.free:
            index, unit = model.names.index(name), mean_level if name == "k_conf" else 1
            columns[name] = np.where(self.flat[:, index], np.nan, self.values[:, index] / unit)
            columns[f"{name}_low"], columns[f"{name}_high"] = self.bounds[:, index].T / unit
        return columns

    def status(self, model: Model, name: str, sampled: bool = False) -> np.ndarray:
        """For each unit: "ok", or the words that apply. `sampled` intervals never reach a bound."""
        widest = 0.9 if sampled else 1 - AT_A_BOUND
        index = model.names.index(name)
        position_of = model.parameters[index].position_of
        value, ends = position_of(self.values[:, index]), position_of(self.bounds[:, index])
        flags = {
            "at_lower_bound": (value < AT_A_BOUND) & ~self.flat[:, index],
            "at_upper_bound": (value > 1 - AT_A_BOUND) & ~self.flat[:, index],
            "unidentified": np.ptp(ends, axis=1) > widest,
        }
        words = (np.array(list(flags))[row] for row in np.transpose(list(flags.values())))
        return np.array(["+".join(each) or "ok" for each in words], object)
