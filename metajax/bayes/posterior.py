"""Named draws, their diagnostics, and their export."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metajax.numerics.convergence import r_hat

_LARGEST_R_HAT = 1.01


@dataclasses.dataclass(frozen=True)
class Posterior:
    """Arrays of `[chain, draw]` for the group, and of `[chain, draw, subject]` for its members."""

    group: Mapping[str, np.ndarray]
    members: Mapping[str, np.ndarray]
    labels: Sequence[str]
    statistics: Mapping[str, np.ndarray]
    """The sampler's `diverging` and `energy`."""
    effects: Mapping[str, Mapping[str, np.ndarray]] = dataclasses.field(default_factory=dict)
    """By parameter and term. A model with one parameter names it ""."""

    @functools.cached_property
    def scalars(self) -> dict[str, np.ndarray]:
        """The group's parameters and the effects, which are named as in "effect[group]"."""
        effects = {
            f"{name}_effect[{term}]".removeprefix("_"): draws
            for name, terms in self.effects.items()
            for term, draws in terms.items()
        }
        return {**self.group, **effects}

    @functools.cached_property
    def diagnostics(self) -> dict[str, Any]:
        """The worst R-hat over all parameters, and the least ESS over the group's."""
        chains, draws = self.statistics["diverging"].shape
        return {
            "chains": chains,
            "draws": draws,
            "r_hat": max(
                float(_r_hat(x).max()) for x in (*self.scalars.values(), *self.members.values())
            ),
            "ess": min(map(_ess, self.scalars.values())),
            "divergences": int(self.statistics["diverging"].sum()),
        }

    @property
    def converged(self) -> bool:
        return self.diagnostics["r_hat"] < _LARGEST_R_HAT and not self.diagnostics["divergences"]

    def group_table(self, level: float) -> pd.DataFrame:
        return pd.DataFrame([{"parameter": k, **_row(x, level)} for k, x in self.group.items()])

    def effects_table(self, level: float) -> pd.DataFrame:
        rows = [
            {**({"parameter": name} if name else {}), "term": term, **_row(draws, level)}
            for name, terms in self.effects.items()
            for term, draws in terms.items()
        ]
        return pd.DataFrame(rows)

    def draws_table(self) -> pd.DataFrame:
        """A row for each draw, with the index columns of R's `posterior` package."""
        chain, iteration = np.indices(self.statistics["diverging"].shape).reshape(2, -1) + 1
        index = {".chain": chain, ".iteration": iteration, ".draw": np.arange(len(chain)) + 1}
        return pd.DataFrame(index | {name: x.ravel() for name, x in self.scalars.items()})

    def to_arviz(self) -> Any:
        """The draws as ArviZ holds them. Needs the `arviz` extra."""
        return self.to_datatree()

    def to_datatree(self) -> Any:
        """An `xarray.DataTree` in ArviZ's layout."""
        import xarray

        def dataset(arrays: Mapping[str, np.ndarray], **coordinates: Any) -> Any:
            chains, draws = self.statistics["diverging"].shape
            axes = ("chain", "draw", "subject")
            variables = {name.replace("/", "_"): (axes[: x.ndim], x) for name, x in arrays.items()}
            return xarray.Dataset(
                variables, {"chain": range(chains), "draw": range(draws), **coordinates}
            )

        members = {f"subject_{name}": draws for name, draws in self.members.items()}
        posterior = dataset({**self.scalars, **members}, subject=list(self.labels))
        return xarray.DataTree.from_dict(
            {"posterior": posterior, "sample_stats": dataset(self.statistics)}
        )


def summarise(draws: np.ndarray, level: float) -> dict[str, Any]:
    """Over the first two axes: the mean, the sd and an equal-tailed interval."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=(0, 1))
    mean, sd = draws.mean(axis=(0, 1), dtype=float), draws.std(axis=(0, 1), dtype=float)
    return {"mean": mean, "sd": sd, "low": low, "high": high}


def _row(draws: np.ndarray, level: float) -> dict[str, float]:
    return {**summarise(draws, level), "r_hat": float(_r_hat(draws)), "ess": _ess(draws)}


def _r_hat(draws: np.ndarray) -> np.ndarray:
    """A chain that never moved has none, and counts as unconverged."""
    return np.nan_to_num(r_hat(draws.astype(float)), nan=np.inf)


def _ess(draws: np.ndarray) -> float:
    from numpyro.diagnostics import effective_sample_size

    return float(effective_sample_size(draws.astype(float)))
