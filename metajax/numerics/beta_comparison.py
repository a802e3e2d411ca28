"""The probability that one Beta variable exceeds another.

For X ~ Beta(a, b) and Y ~ Beta(c, d), let h = B(a + c, b + d) / (B(a, b) B(c, d)). Adding 1 to b
lowers P(X > Y) by h / b, and adding 1 to c lowers it by h / c (Cook 2005). Doing both in turn takes
it to 0, so it is the sum of those steps. They are positive, which keeps a tail's relative accuracy,
and each is a rational multiple of the last. A few times sqrt(a + b + c + d) of them are enough.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from metajax.numerics.beta import Beta

_STEPS_AT_A_TIME = 4
_STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188)


@jax.jit
def log_exceedance(first: Beta, second: Beta) -> tuple[Float[Array, "*shape"], ...]:
    """log P(first > second) and log P(second > first). Differentiable in both modes."""
    dtype = jnp.result_type(*first, *second, 1.0)
    a, b, c, d = jnp.broadcast_arrays(*(jnp.asarray(x, dtype) for x in (*first, *second)))
    first_is_lower = a * d <= b * c
    swapped = zip((a, b, c, d), (c, d, a, b), strict=True)
    cells = [jnp.where(first_is_lower, kept, other) for kept, other in swapped]
    smaller = _log_tail(*cells)
    larger = jnp.log1p(-jnp.exp(smaller))
    return jnp.where(first_is_lower, smaller, larger), jnp.where(first_is_lower, larger, smaller)


@jax.custom_jvp
def _log_tail(a: Array, b: Array, c: Array, d: Array) -> Array:
    return _log_h(a, b, c, d) + jnp.log(_sum_together(a, b, c, d))


@_log_tail.defjvp
def _log_tail_with_slopes(cells: Any, tangents: Any) -> Any:
    """By hand: a loop of unknown length cannot be reversed, and autodiff of `_log_h` is slow."""
    a, b, c, d = cells
    total, slopes = _sum_steps(a, b, c, d, with_slopes=True)
    digammas = _digamma(jnp.stack([a, b, c, d, a + b, c + d, a + c, b + d, a + b + c + d]))
    of_rows, of_columns = jnp.repeat(digammas[4:6], 2, 0), jnp.concatenate([digammas[6:8]] * 2)
    slopes = slopes / total[None] + of_rows + of_columns - digammas[:4] - digammas[8:]
    return _log_h(a, b, c, d) + jnp.log(total), sum(
        map(jnp.multiply, slopes, tangents, strict=True)
    )


def _sum_steps(a: Array, b: Array, c: Array, d: Array, with_slopes: bool) -> tuple[Array, Any]:
    """The sum of the steps over h, and if asked its derivatives by a, b, c and d."""
    negligible = max(float(jnp.finfo(a.dtype).eps), 1e-13)

    def add_steps(carry: Any) -> Any:
        done, step, total, log_slopes, slopes = carry
        for _ in range(1 if with_slopes else _STEPS_AT_A_TIME):
            new_b, new_c = b + done, c + done
            size = a + d + new_b + new_c
            to_c = (new_b + d) * (a + new_b) / (size * new_c)
            to_b = (a + new_c) * (new_c + d) / ((size + 1) * (new_b + 1))
            if with_slopes:
                ab, bd, ac, cd = 1 / (a + new_b), 1 / (new_b + d), 1 / (a + new_c), 1 / (new_c + d)
                first = jnp.stack([ab, ab + bd, -1 / new_c, bd]) - 1 / size[None]
                second = jnp.stack([ac, -1 / (new_b + 1), ac + cd, cd]) - 1 / (size[None] + 1)
                slopes += step[None] * (log_slopes + to_c[None] * (log_slopes + first))
                log_slopes += first + second
            done, step, total = done + 1, step * to_c * to_b, total + step * (1 + to_c)
        return done, step, total, log_slopes, slopes

    def unfinished(carry: Any) -> Array:
        _, step, total, _, _ = carry
        return jnp.any(step > negligible * total)

    zero = jnp.zeros_like(b)
    slopes: Any = (
        (jnp.stack([zero, -1 / b, zero, zero]), jnp.stack([zero] * 4)) if with_slopes else (0, 0)
    )
    start = (jnp.zeros((), b.dtype), 1 / b, zero, *slopes)
    _, _, total, _, slopes = lax.while_loop(unfinished, add_steps, start)
    return total, slopes


@custom_vmap
def _sum_together(a: Array, b: Array, c: Array, d: Array) -> Array:
    return _sum_steps(a, b, c, d, with_slopes=False)[0]


@_sum_together.def_vmap
def _one_loop_for_a_batch(size: int, batched: Any, *cells: Array) -> tuple[Array, bool]:
    """`vmap` would stop each member's loop apart, which costs more than the steps that it saves."""
    whole = (
        x if has else jnp.broadcast_to(x, (size, *x.shape))
        for x, has in zip(cells, batched, strict=True)
    )
    return _sum_together(*whole), True


def _digamma(z: Array) -> Array:
    """To 1e-10, for positive z, at a tenth of the cost of JAX's, which serves negative z too."""
    inverse = 1 / (z + 6)
    series = sum((2 * k + 1) * x * inverse ** (2 * k + 2) for k, x in enumerate(_STIRLING_SERIES))
    return jnp.log(z + 6) - inverse / 2 - series - sum(1 / (z + k) for k in range(6))


def _log_h(a: Array, b: Array, c: Array, d: Array) -> Array:
    """By Stirling's series, with its large terms cancelled by hand so that float32 is enough.

    The series needs arguments of a few units, so all four first go up the recurrence of Gamma.
    """
    shift, terms = (6, 5) if a.dtype == jnp.float64 else (3, 3)
    climbed = jnp.zeros_like(a)
    for _ in range(shift):
        ratio = jnp.ones_like(a)
        for _ in range(2):
            size = a + b + c + d
            ratio *= (a + b) * (a + c) / (size * a) * ((c + d) * (b + d) / ((size + 1) * d))
            a, b, c, d = b, a + 1, d + 1, c  # h is the same with its columns swapped
        climbed += jnp.log(ratio)

    def rest(z: Array) -> Array:
        inverse = 1 / z
        return inverse * jnp.polyval(
            jnp.array(_STIRLING_SERIES[terms - 1 :: -1], z.dtype), inverse**2
        )

    rows, columns, size = (a + b, c + d), (a + c, b + d), a + b + c + d
    excess = a * d - b * c
    deviance = (
        a * jnp.log1p(excess / (rows[0] * columns[0]))
        + b * jnp.log1p(-excess / (rows[0] * columns[1]))
        + c * jnp.log1p(-excess / (rows[1] * columns[0]))
        + d * jnp.log1p(excess / (rows[1] * columns[1]))
    )
    spread = (a / rows[0]) * (b / columns[1]) * (c / columns[0]) * (d / rows[1]) * size
    rests = sum(map(rest, (*rows, *columns))) - sum(map(rest, (a, b, c, d, size)))
    return 0.5 * jnp.log(spread / (2 * math.pi)) - deviance + rests - climbed
