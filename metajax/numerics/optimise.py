"""Maximisation in the unit box."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

_MOST_STEPS = 200
_OFF_THE_WALL = 1e-3


def maximise(
    function: Callable[[Array], Array], start: Float[Array, " axis"], free: Bool[Array, " axis"]
) -> tuple[Float[Array, " axis"], Float[Array, ""]]:
    """A local maximum over the `free` axes of [0, 1]^n, and its value, by L-BFGS.

    It moves angles whose squared sines are the point. A logistic would put the walls at infinity,
    where a maximum is approached for ever; here it is an ordinary stationary point.
    """
    import optax  # only fits of several parameters should pay for this import

    def point(angles: Array) -> Array:
        return jnp.where(free, jnp.sin(angles) ** 2, start)

    def loss(angles: Array) -> Array:
        return -function(point(angles))

    def step(carry: Any) -> Any:
        angles, state, done, _ = carry
        value, slope = optax.value_and_grad_from_state(loss)(angles, state=state)
        move, state = solver.update(slope, state, angles, value=value, grad=slope, value_fn=loss)
        gain = value - optax.tree.get(state, "value")
        steep = jnp.abs(optax.tree.get(state, "grad")).max() > 1e-4
        rounding = 4 * jnp.finfo(start.dtype).eps * jnp.abs(value)
        return angles + move, state, done + 1, steep & (gain > rounding + 1e-10)

    def unfinished(carry: Any) -> Array:
        return carry[3] & (carry[2] < _MOST_STEPS)

    solver = optax.lbfgs()
    angles = jnp.arcsin(jnp.sqrt(jnp.clip(start, _OFF_THE_WALL, 1 - _OFF_THE_WALL)))
    angles, state, *_ = lax.while_loop(unfinished, step, (angles, solver.init(angles), 0, True))
    return point(angles), -optax.tree.get(state, "value")
