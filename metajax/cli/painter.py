"""Figures drawn in a process of their own.

Importing Matplotlib and drawing hold Python's lock for seconds. Apart, the import overlaps the
command's own start, and its figures are drawn side by side.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence


@contextlib.contextmanager
def painter(figures: Sequence[str]) -> Iterator[Callable[[object], dict[str, bytes]]]:
    """Yields a function from a result, which is copied to that process, to the figures' PNGs."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "metajax.plots", *figures],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        process_group=0,  # Ctrl-C is the command's to report
    ) as process:

        def paint(result: object) -> dict[str, bytes]:
            pictures, _ = process.communicate(pickle.dumps(result))
            if process.returncode:
                raise OSError("a figure could not be drawn, so no results were written")
            return pickle.loads(pictures)

        try:
            yield paint
        finally:
            if sys.platform == "linux":  # with its forks
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
