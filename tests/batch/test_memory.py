import sys

import pytest

from metajax import batch
from metajax.batch import memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
GIB = 2**30


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/memory.max": GIB, "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": GIB}),
        ("3:cpu:/other\n4:memory:/job", {"memory/job/memory.limit_in_bytes": GIB}),
    ],
    ids=["slurm", "container", "version 1"],
)
def test_the_jobs_limit_counts_and_not_the_machines(tmp_path, monkeypatch, membership, files):
    for name, text in {"own": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    batch.check_memory(0, "", host=GIB // 2)
    with pytest.raises(ValueError, match=r"about 1\.5 GiB of memory, and there are 1\.0: shrink"):
        batch.check_memory(0, "shrink", host=3 * GIB // 2)
