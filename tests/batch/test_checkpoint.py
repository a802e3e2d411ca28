import errno
import json
import os
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

from metajax import batch, metagen

KEY = jax.random.key(0)
STORED = Path(__file__).parent / "format_1"


def draw(key):
    value = jax.random.uniform(key)
    return {"sum": value, "rows": batch.Rows(value), "best": batch.Best(value, value)}


def run(folder, stop_after=None, chunk=2, key=KEY, **settings):
    seen = []

    def progress(done):
        seen.append(done)
        if stop_after is not None and done > stop_after:
            raise KeyboardInterrupt

    checkpoint = batch.Checkpoint(folder, settings)
    return batch.total(draw, key, 500, chunk=chunk, checkpoint=checkpoint, progress=progress), seen


def assert_unbroken(result):
    values = jax.vmap(lambda i: jax.random.uniform(jax.random.fold_in(KEY, i)))(np.arange(500))
    np.testing.assert_array_equal(result["rows"].value, values)
    assert result["sum"] == pytest.approx(float(values.sum()), rel=1e-6)
    assert result["best"].value == values.max()


@pytest.fixture
def stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, stop_after=300)
    return tmp_path


def last_saved(folder):
    return max(folder.glob("*.npz"))


def test_a_stopped_run_goes_on_with_another_chunk(stopped):
    saved = int(last_saved(stopped).stem.split("-")[1])
    result, seen = run(stopped, chunk=7)
    assert seen[0] == saved > 0
    assert_unbroken(result)


def test_a_damaged_file_is_done_again(stopped):
    last_saved(stopped).write_bytes(last_saved(stopped).read_bytes()[:-40])
    assert_unbroken(run(stopped)[0])


def test_other_settings_and_newer_formats_are_never_mixed_in(stopped):
    with pytest.raises(ValueError, match=r"other settings \(scale\)"):
        run(stopped, scale=2)
    with pytest.raises(ValueError, match=r"other settings \(key\)"):
        run(stopped, key=jax.random.key(1))
    (stopped / "checkpoint.json").write_text(json.dumps({"format": 2, "settings": {}}))
    with pytest.raises(ValueError, match="newer metajax"):
        run(stopped)


def test_a_second_run_is_kept_out(tmp_path):
    with batch.Checkpoint(tmp_path, {}).opened(), pytest.raises(ValueError, match="another run"):
        run(tmp_path)


def test_a_full_disk_leaves_the_checkpoint_whole(stopped, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in stopped.glob("*.*")}
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space left on device; earlier checkpoints are whole"):
            run(stopped)
    assert {path: path.read_bytes() for path in stopped.glob("*.*")} == before
    assert_unbroken(run(stopped)[0])


def test_a_study_stored_in_format_1_goes_on(tmp_path):
    """The stored files were written by release 0.1.0, and must never be made again."""
    options, seen = (
        {"systems": 64, "method": "em", "scenes": 3, "categories": 2, "per_system": True},
        [],
    )
    resumed = metagen.study(
        **options, checkpoint=shutil.copytree(STORED, tmp_path / "c"), progress=seen.append
    )
    assert seen[0] == 16
    with np.load(last_saved(STORED)) as stored:
        for name in resumed.systems.columns.drop("system"):
            np.testing.assert_array_equal(
                resumed.systems[name][:16], stored[f"result.rows.value['{name}']"]
            )
    np.testing.assert_allclose(
        resumed.systems[16:], metagen.study(**options).systems[16:], rtol=1e-4
    )
    assert resumed.summary["accuracy"]["oracle"] == pytest.approx(resumed.systems["oracle"].mean())


def test_other_shared_values_are_other_settings(tmp_path):
    checkpoint = batch.Checkpoint(tmp_path, {})
    assert batch.total(lambda _, x: x, KEY, 10, 1.0, checkpoint=checkpoint) == 10
    with pytest.raises(ValueError, match=r"other settings \(shared\)"):
        batch.total(lambda _, x: x, KEY, 10, 2.0, checkpoint=checkpoint)


def test_damage_to_any_byte_is_noticed_or_harmless(tmp_path):
    checkpoint, saved = batch.Checkpoint(tmp_path, {}), {"x": np.arange(12.0)}
    checkpoint.save(0, 5, saved)
    path = last_saved(tmp_path)
    whole, noticed = path.read_bytes(), 0
    for position in range(len(whole)):
        for flip in (0x01, 0x63):
            damaged = bytearray(whole)
            damaged[position] ^= flip
            path.write_bytes(damaged)
            done, result = checkpoint.load(saved)
            noticed += not done
            assert not done or result["x"].tolist() == saved["x"].tolist()
    assert noticed > len(whole)


@pytest.mark.parametrize(
    "header", ["", "[]", '{"format": "x", "settings": {}}', "[" * 10**6], ids=len
)
def test_a_damaged_header_is_named(tmp_path, header):
    (tmp_path / "checkpoint.json").write_text(header)
    with pytest.raises(ValueError, match=r"checkpoint\.json is damaged"):
        run(tmp_path)
