import os
import subprocess
import sys

import pytest


@pytest.fixture
def metajax(tmp_path, compile_cache):
    """Runs the command in a fresh process, in `tmp_path`."""

    def run(*arguments, **environment):
        line = [sys.executable, "-m", "metajax", *map(str, arguments)]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(compile_cache)} | environment
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)

    return run
