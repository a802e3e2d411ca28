"""The group's model: fixed effects, and correlated effects of each subject's own.

For each outcome, row i of subject s has

    y_i = x_i . effects + w_i . (spreads * L z_s) + residual * e_i,

where x holds the design's columns, w those that vary within subjects, L L' is a correlation matrix
with an LKJ(2) prior, and z and e are standard normal.
"""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from metajax.bayes.design import MOST_WITHIN_SUBJECTS, Design, Regressors, label

if TYPE_CHECKING:
    from numpyro.distributions import Distribution


class Cells(NamedTuple):
    """Draws `[chain, draw]` of one outcome, by "[the cell's name]", or "" if there is one cell."""

    means: dict[str, np.ndarray]
    sds: dict[str, np.ndarray]
    """Between subjects."""
    slopes: dict[str, np.ndarray]
    """By covariate and cell, as in "age[on]"."""
    differences: dict[str, np.ndarray]
    correlations: dict[str, np.ndarray]
    """Of the cells that share subjects."""


def regress(
    data: Regressors, outcomes: int, intercept_sd: float, spread: "Distribution"
) -> Float[Array, "outcome row"]:
    """Declares the NumPyro sites. Effects are standard normal, and `spread` is each sd's prior."""
    import numpyro
    from numpyro.distributions import ImproperUniform, LKJCholesky, Normal, constraints

    def normal(name: str, *shape: int) -> Array:
        return numpyro.sample(name, Normal().expand([outcomes, *shape]).to_event())

    def sd(name: str, *shape: int) -> Array:
        # Through a softplus: in its logarithm the upper tail is a wall at which NUTS diverges.
        free = ImproperUniform(constraints.real, (), (outcomes, *shape))
        raw = numpyro.sample(f"raw_{name}", free)
        value = numpyro.deterministic(name, spread.mean / 4 * jax.nn.softplus(raw))
        numpyro.factor(f"{name}_prior", (jax.nn.log_sigmoid(raw) + spread.log_prob(value)).sum())
        return value

    own, (groups, subjects) = len(data.varying), data.groups.shape
    scale = np.r_[intercept_sd, np.ones(len(data.fixed) - 1)]
    effects = numpyro.deterministic("effects", normal("raw_effects", len(scale)) * scale[None])
    z = normal("z", own, subjects)
    if own > 1:
        factor = numpyro.sample("factor", LKJCholesky(own, 2.0).expand([outcomes]).to_event())
        z = jnp.matmul(factor, z, precision="highest")
    z *= (sd("spreads", own, groups)[..., None] * data.groups[None, None]).sum(axis=2)
    y = (effects[..., None] * data.fixed[None]).sum(axis=1)
    y += (z[..., data.subject] * data.varying[None]).sum(axis=1)
    return y + sd("residual", 1) * normal("e", y.shape[1]) if data.residual else y


def effects_of(design: Design, coefficients: np.ndarray) -> dict[str, np.ndarray]:
    """Names the last axis of draws of the effects."""
    return dict(
        zip(design.matrix(design.rows).columns, np.moveaxis(coefficients, -1, 0), strict=True)
    )


def cells_of(design: Design, sites: Mapping[str, np.ndarray], outcome: int = 0) -> Cells:
    """What the regression implies for each combination of the factors' levels."""
    cells, effects = design.cells(), sites["effects"][:, :, outcome]
    tags = [f"[{name}]" if name else "" for name in cells.index]
    matrix = design.matrix(cells).to_numpy()
    slopes: dict[str, np.ndarray] = {}
    for name, (mean, sd) in design.covariates.items():
        step = design.matrix(cells.assign(**{name: mean + sd})) - matrix
        slopes |= {name + tag: effects @ x for tag, x in zip(tags, step.to_numpy(), strict=True)}

    # A cell's deviation is its loadings times z.
    spreads = sites["spreads"][:, :, outcome][..., design.group_of(cells)].swapaxes(-1, -2)
    loadings = spreads * design.matrix(cells, within=True).to_numpy()
    if "factor" in sites:
        loadings = loadings @ sites["factor"][:, :, outcome]
    residual = sites["residual"][:, :, outcome] if "residual" in sites else 0
    means, sds = effects @ matrix.T, np.sqrt((loadings**2).sum(axis=-1) + residual**2)

    differences, correlations = {}, {}
    members = design.rows["subject"].groupby(np.array(label(design.rows, design.factors))).agg(set)
    listed = enumerate(cells.index) if len(cells) <= MOST_WITHIN_SUBJECTS else ()
    for (i, first), (j, second) in itertools.combinations(listed, 2):
        differences[f"[{second} - {first}]"] = means[..., j] - means[..., i]
        if members[first] & members[second]:
            shared = (loadings[..., i, :] * loadings[..., j, :]).sum(axis=-1)
            correlations[f"[{first}, {second}]"] = shared / (sds[..., i] * sds[..., j])
    by_cell = (dict(zip(tags, np.moveaxis(x, -1, 0), strict=True)) for x in (means, sds))
    return Cells(next(by_cell), next(by_cell), slopes, differences, correlations)
