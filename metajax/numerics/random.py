"""Counter-based draws for arrays whose last axis is systems, each with a seed of its own.

`jax.random` puts a batch of keys on the first axis and, on a CPU, runs its rounds as a loop through
memory. Here a draw is plain elementwise arithmetic that fuses with whatever reads it. A draw
depends only on its system's seed and its position, so never on how a batch is cut.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, UInt32

from metajax.numerics import logarithms
from metajax.numerics.layout import settle

type Seed = UInt32[Array, "2 system"]

# Random123 (Salmon et al. 2011) knows no statistical flaw in Threefry-2x32 from 13 rounds on.
_ROTATIONS = (13, 15, 26, 6, 17, 29, 16, 24, 13, 15, 26, 6, 17)
_DRAWS, _SEEDS = 0, 1
_GOLDEN_RATIO = 0x9E3779B9
_CONGRUENCES = np.array([[0x915F77F5, 0x93D765DD], [_GOLDEN_RATIO, 0x7F4A7C15]], np.uint32)
FEW_TRIALS = 15
"""Up to this many, a binomial draw needs no loop."""
# The minimax fit of erfinv(x) / x as a ratio of quintics in -log(1 - x^2).
_ERF_INV = (
    (2.07040988e-05, 0.000706930605, 0.00839899029, 0.0635315969, 0.319929811, 0.886227024),
    (1.00791049e-06, 0.000169781934, 0.00228108188, 0.0326729345, 0.0992055217, 1.0),
)


@jax.jit
def threefry(seed: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Threefry-2x32-13: two random words for each counter (`low`, `high`)."""
    shape = jnp.broadcast_shapes(seed.shape[1:], low.shape, high.shape)
    words = (seed[0], seed[1], seed[0] ^ seed[1] ^ np.uint32(0x1BD11BDA))
    schedule = [jnp.broadcast_to(word, shape) for word in words]
    x, y = jnp.broadcast_to(low, shape) + schedule[0], high + schedule[1]
    for done, rotation in enumerate(_ROTATIONS, start=1):
        x = lax.add(x, y)
        left = lax.shift_left(y, np.uint32(rotation))
        right = lax.shift_right_logical(y, np.uint32(32 - rotation))
        y = lax.bitwise_xor(lax.bitwise_or(left, right), x)
        if done % 4 == 0:
            turn = done // 4
            x, y = x + schedule[turn % 3], y + schedule[(turn + 1) % 3] + np.uint32(turn)
    return x, y


def _positions(seed: Seed, shape: tuple[int, ...]) -> Array:
    return lax.iota(np.uint32, math.prod(shape)).reshape(shape + (1,) * (seed.ndim - 1))


def _per_seed(seed: Seed, array: Array) -> tuple[int, ...]:
    """The shape of the draws that each seed makes towards `array`."""
    return array.shape[: array.ndim - (seed.ndim - 1)]


def is_typed_key(value: Any) -> bool:
    """True for `jax.random.key`'s kind, and false for `PRNGKey`'s raw words."""
    return hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)


def seed_from(key: PRNGKeyArray) -> UInt32[Array, "2"]:
    """One system's seed, from a JAX key of any kind."""
    return jax.random.bits(_one_key(key), (2,), jnp.uint32)


def key_words(key: PRNGKeyArray) -> UInt32[Array, "2"]:
    """As `seed_from`, without compiling JAX's hash, for a kernel that hashes its own draws."""
    words = jax.random.key_data(_one_key(key))
    return words if words.shape == (2,) else seed_from(key)


def _one_key(key: PRNGKeyArray) -> PRNGKeyArray:
    if getattr(key, "ndim", None) != (0 if is_typed_key(key) else 1):
        raise ValueError("key must be one JAX key, such as jax.random.key(0); vmap over several")
    return key


def split(seed: Seed, count: int = 2) -> UInt32[Array, "count 2 system"]:
    """Independent seeds, as `jax.random.split` gives keys."""
    words = threefry(seed, _positions(seed, (count,)), jnp.uint32(_SEEDS))
    return settle(jnp.stack(words, axis=1))


def branch(seed: Seed, count: int = 2) -> UInt32[Array, "count 2 system"]:
    """As `split`, with no hash to compile or launch."""
    return branches_at(seed, _positions(seed, (count,)))


@jax.jit
def branches_at(
    seed: Seed, positions: UInt32[Array, "count system"]
) -> UInt32[Array, "count 2 system"]:
    """The seeds that `branch` gives at these positions.

    Every draw is hashed with its seed as the key, so seeds need only differ. These are steps of two
    linear congruential generators, and two paths of branches meet about once in 2^64.
    """
    factors, strides = (x.reshape(1, 2, *[1] * (seed.ndim - 1)) for x in _CONGRUENCES)
    return seed[None] * factors + (positions[:, None] + 1) * strides


def uniform_pair(seed: Seed, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Two independent arrays `[*shape, system]`, uniform on the open interval (0, 1)."""
    first, second = threefry(seed, _positions(seed, shape), jnp.uint32(_DRAWS))
    return _to_unit(first), _to_unit(second)


def lattice_pair(seed: Seed, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """As `uniform_pair`, at half the cost where separate loops read the two arrays.

    Each pair is one of the 2^32 points of the golden-ratio lattice, which covers the square more
    evenly than float32 can tell.
    """
    word = settle(threefry(seed, _positions(seed, shape), jnp.uint32(_DRAWS))[0])
    return _to_unit(word), _to_unit(word * np.uint32(_GOLDEN_RATIO))


def _to_unit(word: Array) -> Array:
    dtype = jnp.result_type(float)
    bits = min(jnp.finfo(dtype).nmant, 31)
    return ((word >> (32 - bits)).astype(jnp.int32).astype(dtype) + 0.5) * 2.0**-bits


def uniform(seed: Seed, shape: tuple[int, ...]) -> Float[Array, "*shape system"]:
    """Uniform on the open interval (0, 1)."""
    return uniform_pair(seed, shape)[0]


def erf_inv(x: Array) -> Array:
    """For draws: good to 2e-7 for |x| up to 1 - 2^-31, at half the cost of XLA's."""
    depth = -logarithms.log((1 - x) * (1 + x))
    above, below = (logarithms.polynomial(each, depth) for each in _ERF_INV)
    return x * above / below


def _log_gamma(seed: Seed, concentration: Array) -> Array:
    """Logarithms of Gamma draws, by Marsaglia and Tsang's (2000) rejection method.

    Gamma(a) is Gamma(a + 1) U^(1/a), which serves a < 1 too.
    """
    shape, centre = _per_seed(seed, concentration), concentration + 2 / 3

    def attempt(carry: Any) -> Any:
        seed, draws = carry
        seed, draw_seed = branch(seed)
        for_normal, for_test = uniform_pair(draw_seed, shape)
        normal = math.sqrt(2) * erf_inv(2 * for_normal - 1)
        offset = normal * lax.rsqrt(9 * centre)
        log_cube = 3 * jnp.log1p(offset)
        bound = normal**2 / 2 + centre * (log_cube - offset * (3 + offset * (3 + offset)))
        # The bound tends to 0 as the shape grows, where rounding would swamp it.
        accepted = (jnp.log(for_test) < bound) | (centre > 1e6)
        return seed, jnp.where(jnp.isinf(draws) & accepted, log_cube, draws)

    def unfinished(carry: Any) -> Array:
        return jnp.any(jnp.isinf(carry[1]) & (concentration > 0))

    seed, boost_seed = branch(seed)
    _, draws = lax.while_loop(unfinished, attempt, (seed, jnp.full_like(centre, jnp.inf)))
    return jnp.log(centre) + draws + jnp.log(uniform(boost_seed, shape)) / concentration


@jax.jit
def beta(
    seed: Seed, alpha: Float[Array, "*shape system"], beta: Float[Array, "*shape system"]
) -> Float[Array, "*shape system"]:
    """Beta draws, kept far enough inside (0, 1) for their logarithms to be finite."""
    first, second = _log_gamma(seed, jnp.stack([alpha, beta]))
    limits = jnp.finfo(first.dtype)
    return jnp.clip(jax.nn.sigmoid(first - second), 1e-30, 1 - limits.epsneg)


@jax.jit
def gamma(seed: Seed, concentration: Float[Array, "*shape system"]) -> Array:
    """Gamma draws of unit scale, kept above 0. Divided by their sum, they are Dirichlet."""
    return jnp.exp(_log_gamma(seed, jnp.maximum(concentration, 1e-6))) + 1e-20


def binomial(
    seed: Seed,
    trials: Float[Array, "*shape system"],
    chance: Float[Array, "*shape system"],
    most_trials: ArrayLike | None,
) -> Float[Array, "*shape system"]:
    """Exact binomial draws, at a cost that is logarithmic in `most_trials`.

    Many trials are halved by drawing the median of their uniforms; few invert their CDF.
    `most_trials` is None if that is at most `FEW_TRIALS`.
    """

    def halve(_: Array, carry: Any) -> Any:
        seed, successes, trials, chance = carry
        seed, draw_seed = branch(seed)
        rank = jnp.minimum(jnp.floor(trials / 2) + 1, trials)
        median = beta(draw_seed, jnp.maximum(rank, 1), trials + 1 - rank)
        below = median <= chance
        return (
            seed,
            successes + jnp.where(below, rank, 0),
            jnp.where(below, trials - rank, jnp.maximum(rank - 1, 0)),
            jnp.where(below, (chance - median) / (1 - median), chance / median),
        )

    successes = jnp.zeros_like(chance)
    if most_trials is not None:
        halvings = 32 - lax.clz(jnp.asarray(most_trials, jnp.int32) // (FEW_TRIALS + 1))
        carry = (seed, successes, trials, chance)
        seed, successes, trials, chance = lax.fori_loop(0, halvings, halve, carry)

    # Counting the rarer outcome keeps the first term of the CDF from underflowing.
    rare = jnp.minimum(chance, 1 - chance)
    odds, term = rare / (1 - rare), jnp.exp(trials * settle(logarithms.log1p(-rare)))
    left, count = settle(uniform(seed, _per_seed(seed, term))), jnp.zeros_like(term)
    for k in range(FEW_TRIALS):
        left = left - term
        count = lax.select(left > 0, count + 1, count)
        term = term * odds * (trials - k) * (1 / (k + 1))
    count = jnp.minimum(count, trials)
    return settle(successes + jnp.where(chance > 0.5, trials - count, count))
