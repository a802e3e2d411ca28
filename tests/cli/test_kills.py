"""`kill -9` a lone process, or one of two, and run the same command again.

METAJAX_KILLS sets how many times; the moments are seeded.
"""

import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

STUDY = "metagen study --systems 400001 --scenes 20 --categories 3 --method em --per-system"
KILLS = int(os.environ.get("METAJAX_KILLS", "2"))
PATIENCE = 120


def start(out, cache, processes, devices=1):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {
        "JAX_NUM_CPU_DEVICES": str(devices),
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PLATFORMS": "cpu",
    }
    line = [sys.executable, "-m", "metajax", *STUDY.split(), "--out", out]
    together = ["--coordinator", address, "--processes", str(processes), "--process-id"]
    lines = (
        [[*line, *together, str(rank)] for rank in range(processes)] if processes > 1 else [line]
    )
    return [
        subprocess.Popen(each, env=os.environ | settings, stdout=subprocess.DEVNULL)
        for each in lines
    ]


def finish(running):
    try:
        return [process.wait(PATIENCE) for process in running]
    finally:
        for process in running:
            process.kill()


def results(out):
    summary = json.loads((out / "summary.json").read_text())
    return summary["accuracy"], pd.read_parquet(out / "systems.parquet")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, compile_cache):
    out = tmp_path_factory.mktemp("unbroken")
    assert finish(start(out, compile_cache, 1)) == [0]
    return results(out)


@pytest.mark.parametrize("attempt", range(KILLS))
def test_a_killed_run_ends_with_the_unbroken_result(tmp_path, compile_cache, unbroken, attempt):
    rng, processes = np.random.default_rng(attempt), 1 + attempt % 2
    running, deadline = start(tmp_path, compile_cache, processes), time.monotonic() + PATIENCE
    while not list(tmp_path.rglob("*.npz")):
        assert time.monotonic() < deadline
        assert running[0].poll() is None
        time.sleep(0.02)
    time.sleep(rng.uniform(0, 0.5 if attempt < 2 else 4))
    running[rng.integers(processes)].kill()
    finish(running)

    # Two processes go on from one, and three devices from two processes.
    again = start(tmp_path, compile_cache, 3 - processes, devices=2 * processes - 1)
    assert set(finish(again)) == {0}
    accuracy, systems = results(tmp_path)
    assert accuracy == pytest.approx(unbroken[0], abs=1e-4)
    pd.testing.assert_frame_equal(systems, unbroken[1], rtol=1e-4)
    assert not list(tmp_path.glob(".*"))
