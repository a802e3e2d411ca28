"""What commands do about the machine: its cache, its GPUs and its libraries."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from metajax import metad, spe
from metajax.cli import runtime, shell

SIMULATE = "metad", "simulate", "--n-subjects=2", "--out=simulated"


def test_a_truncated_entry_of_the_cache_is_replaced(metajax, tmp_path):
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache")}
    metajax(*SIMULATE, **cache)
    entries = list(tmp_path.glob("cache/*-cache"))
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:50])
    again = metajax(*SIMULATE, **cache)
    assert (again.returncode, again.stderr) == (0, "")
    assert min(entry.stat().st_size for entry in entries) > 50


def test_named_gpus_are_the_only_ones_taken(monkeypatch):
    settings = {}
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    monkeypatch.setattr(jax, "local_devices", lambda backend: ["first", "second"])
    runtime.start_devices(runtime.Cluster(gpus="2,3"))
    assert settings["jax_cuda_visible_devices"] == "2,3"
    with pytest.raises(ValueError, match="finds 2 of those"):
        runtime.start_devices(runtime.Cluster(gpus="2,3,4"))
    with pytest.raises(ValueError, match="between commas"):
        runtime.start_devices(runtime.Cluster(gpus="all"))


def test_the_manuals_call_leaves_a_slurm_task_every_gpu():
    page = (Path(__file__).parents[2] / "docs/large-runs.md").read_text()
    (call,) = re.findall(r"```py\n(.*?)```", page, re.S)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    slurm = {
        "JOB_ID": "1",
        "STEP_NODELIST": "localhost",
        "NTASKS": "1",
        "PROCID": "0",
        "LOCALID": "0",
    }
    environment = {f"SLURM_{name}": x for name, x in slurm.items()} | {"COORDINATOR": address}
    check = "assert jax.config.values['jax_cuda_visible_devices'] == 'all'"
    subprocess.run([sys.executable, "-c", call + check], env=os.environ | environment, check=True)


def test_arviz_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(shell.importlib.util, "find_spec", lambda name: name != "h5py")
    monkeypatch.setattr(sys, "version_info", (3, 15, 0))
    with pytest.raises(ValueError, match=r"--arviz needs h5py: .* use Python 3\.14"):
        shell.run("metad fit", {}, "unused", False, arviz=True)


def test_a_summary_names_the_precision_that_was_used():
    fits = [each.fit(each.simulate(n_subjects=2).trials) for each in (metad, spe)]
    assert fits[0].summary["precision"] == {"estimates": "float64"}
    assert fits[1].summary["precision"] == {"estimates": "float32", "predictions": "float64"}
    recency = spe.recency(spe.simulate(n_subjects=2).trials)
    assert recency.summary["precision"] == {"estimates": "float64"}
    assert '"float64": false' not in json.dumps([fit.summary for fit in fits])
