"""The process that draws figures, when it or the command is stopped."""

import os
import signal
import sys
import time

import psutil
import pytest

from metajax.cli.painter import painter

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
FIGURE = "figure3"


class Signalling:
    """A result that sends these signals when a figure reads it."""

    def __init__(self, *signals):
        self.signals = signals

    def __getattr__(self, name):
        if name.startswith("__") or name == "signals":
            raise AttributeError(name)
        for process, number in self.signals:
            os.kill(process or os.getpid(), number)
        time.sleep(60)


def painters():
    def command(process):
        return " ".join(process.info["cmdline"] or ())

    ours = f"metajax.plots {FIGURE} {FIGURE}"
    return [each for each in psutil.process_iter(["cmdline"]) if ours in command(each)]


def test_a_killed_fork_ends_in_an_error_and_not_a_hang():
    with pytest.raises(OSError, match="could not be drawn"), painter([FIGURE]) as paint:
        paint(Signalling((None, signal.SIGKILL)))


def test_an_interrupt_while_drawing_leaves_no_process():
    with pytest.raises(KeyboardInterrupt), painter([FIGURE, FIGURE]) as paint:
        paint(Signalling((os.getpid(), signal.SIGINT)))
    psutil.wait_procs(painters(), timeout=5)
    assert not painters()
