import subprocess
import sys

from metajax import staging

KILLED = """
import os, pathlib, sys
from metajax import staging
with staging.aside(pathlib.Path(sys.argv[1])) as path:
    path.write_text("half")
    os._exit(9)
"""


def test_the_next_writer_removes_what_a_killed_one_left_and_nothing_else(tmp_path):
    theirs = tmp_path / ".metajax-settings"
    theirs.mkdir()
    (theirs / "mine.txt").write_text("kept")
    with staging.aside(tmp_path) as living:
        living.write_text("in use")
        subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False)
        assert len(list(tmp_path.glob("*/results"))) == 2
        with staging.aside(tmp_path):
            assert list(tmp_path.glob("*/results")) == [living]
    assert list(tmp_path.iterdir()) == [theirs]
    assert (theirs / "mine.txt").read_text() == "kept"
