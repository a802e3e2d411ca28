"""Draws a command's figures in a process of its own: a pickled result in, pickled PNGs out."""

import contextlib
import io
import multiprocessing.pool
import os
import pickle
import sys

import matplotlib.backends.backend_agg  # noqa: F401  # imported while the command computes

from metajax import plots
from metajax.defaults import PNG

FIGURES = {name: getattr(plots, name) for name in sys.argv[1:]}


def paint(name: str, result: object) -> tuple[str, bytes]:
    picture = io.BytesIO()
    FIGURES[name](result).savefig(picture, **PNG)
    return name, picture.getvalue()


# Forks share the imports and draw side by side, but only Linux makes them safely.
if sys.platform == "linux":
    pool = multiprocessing.get_context("fork").Pool(len(FIGURES))
else:
    pool = multiprocessing.pool.ThreadPool(1)
with contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):  # the command died
    result = pickle.load(sys.stdin.buffer)
    pickle.dump(dict(pool.starmap(paint, [(name, result) for name in FIGURES])), sys.stdout.buffer)
    sys.stdout.flush()
os._exit(0)  # taking the modules apart would keep the command waiting
