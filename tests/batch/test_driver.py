import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from metajax import batch

KEY = jax.random.key(3)


def draw(key, scale):
    value = jax.random.uniform(key)
    return {"sum": scale * value, "high": value > 0.5, "best": batch.Best(value, -value)}


@pytest.mark.parametrize(("count", "chunk"), [(1, 256), (2, 1), (100, 7), (100, 256)])
def test_each_id_counts_once_whatever_the_chunks(count, chunk):
    values = np.array([jax.random.uniform(jax.random.fold_in(KEY, i)) for i in range(count)])
    done = []
    result = batch.total(draw, KEY, count, 2.0, chunk=chunk, progress=done.append)
    np.testing.assert_allclose(result["sum"], 2 * values.sum(), rtol=1e-6)
    assert result["high"] == (values > 0.5).sum()
    assert result["best"].value == -values.max()
    assert done == sorted(set(done))
    assert done[-1] == count


def test_totals_outgrow_32_bits():
    result = batch.total(lambda _: (jnp.int32(2**20), jnp.float32(1 + 2**-12)), KEY, 100_001)
    assert result == (100_001 * 2**20, 100_001 * (1 + 2**-12))


def test_other_counts_keys_and_shared_values_do_not_compile_again():
    once = chex.assert_max_traces(lambda key, scale: draw(key, scale), n=1)
    first = batch.total(once, KEY, 1000, 1.0, chunk=8)
    assert batch.total(once, jax.random.key(4), 77, 2.0, chunk=8)["sum"] < first["sum"]


def test_one_large_chunk_is_summed_in_64_bits():
    count = 131_072
    values = jnp.int32(50_000), jnp.uint32(2**32 - 1), jnp.float16(3), jnp.float32(1 + 2**-23)
    result = batch.total(lambda _: values, KEY, count, chunk=count)
    assert result == tuple(count * value.item() for value in values)


@pytest.mark.parametrize("chunk", [1, 3, 64])
def test_the_best_score_is_never_nan(chunk):
    def scored(key):
        value = jax.random.uniform(key)
        return batch.Best(jnp.where(value < 0.8, jnp.nan, value), value), batch.Rows(value)

    best, rows = batch.total(scored, KEY, 40, chunk=chunk)
    assert rows.value[0] < 0.8 < rows.value.max() == best.value == best.score
