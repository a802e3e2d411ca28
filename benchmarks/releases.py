"""This checkout's package beside that of version 0.2.0, which git provides."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT, EARLIER, ITS_COMMIT = Path(__file__).parents[1], "0.2.0", "173f309"


@contextlib.contextmanager
def both():
    """Yields the folder that holds each version's `metajax`."""
    archive = subprocess.check_output(["git", "archive", ITS_COMMIT, "metajax"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder)
        yield {EARLIER: Path(folder), "now": ROOT}


def python(release, *arguments, **environment):
    """What a new Python prints, with this release as its `metajax`."""
    environment = (
        os.environ | {"PYTHONPATH": os.pathsep.join([str(release), *sys.path])} | environment
    )
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    line = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.check_output(line, env=environment, text=True)


def call(release, module, function, *arguments, **environment):
    """The result of a benchmark's function, run in a new Python on this release."""
    program = f"import json, {module} as m; print(json.dumps(m.{function}(*{arguments!r})))"
    return json.loads(python(release, "-c", program, **environment).splitlines()[-1])


def row(name, figures):
    return {"name": name, **figures, "ratio": figures["now"] / (figures[EARLIER] or float("nan"))}
