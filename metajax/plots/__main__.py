"""Draws a command's figures in a process of its own: a pickled result in, pickled PNGs out."""

import contextlib
import io
import itertools
import multiprocessing
import os
import pickle
import sys
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor

import matplotlib.backends.backend_agg  # noqa: F401  # imported while the command computes

from metajax import plots
from metajax.defaults import PNG

FIGURES = {name: getattr(plots, name) for name in sys.argv[1:]}


def paint(name: str, result: object) -> tuple[str, bytes]:
    picture = io.BytesIO()
    FIGURES[name](result).savefig(picture, **PNG)
    return name, picture.getvalue()


# Forks share the imports and draw side by side, but only Linux makes them safely.
pool: Executor
if sys.platform == "linux":
    pool = ProcessPoolExecutor(len(FIGURES), multiprocessing.get_context("fork"))
else:
    pool = ThreadPoolExecutor(1)
with (
    pool,
    contextlib.suppress(EOFError, pickle.UnpicklingError, BrokenPipeError),
):  # the command died
    result = pickle.load(sys.stdin.buffer)
    try:
        pictures = dict(pool.map(paint, FIGURES, itertools.repeat(result)))
    except BrokenExecutor:  # a fork was killed, which the command reports
        sys.exit(1)
    pickle.dump(pictures, sys.stdout.buffer)
    sys.stdout.flush()
os._exit(0)  # taking the modules apart would keep the command waiting
