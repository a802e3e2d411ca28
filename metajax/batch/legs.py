"""The loop beneath every long run: legs of a few seconds, shared by processes and then saved."""

import contextlib
import functools
import json
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from metajax.batch import processes
from metajax.batch.checkpoint import Checkpoint
from metajax.batch.reduction import Merger, merge

SECONDS_IN_A_LEG = 4.0
_FASTEST_GROWTH = 16


def drive(
    work: Callable[[range], Iterator[Any]],
    like: Any,
    count: int,
    stride: int,
    *,
    checkpoint: Checkpoint | None = None,
    progress: Callable[[int], None] | None = None,
) -> Any:
    """The merged results of ids 0 to `count - 1`.

    `work(starts)` yields, for each start, the result of up to `stride` ids from there. Results are
    pytrees of NumPy arrays with the structure of `like`. Every process must make the same call.
    """
    rank, ranks = jax.process_index(), jax.process_count()
    report, whole = progress or (lambda _: None), Merger()
    with contextlib.ExitStack() as held:

        def resume() -> Any:
            if checkpoint is None:
                return 0, None
            held.enter_context(checkpoint.opened())
            return checkpoint.load(like)

        done, earlier = processes.on_leader(resume) or (0, None)
        settings = zlib.crc32(json.dumps(checkpoint and checkpoint.settings).encode())
        plans = processes.exchange(np.array([done, count, stride, settings]), 0)
        if any((plan[1:] != plans[0][1:]).any() for plan in plans):
            raise ValueError("every process needs the same settings and the same number of devices")
        if done := int(plans[0][0]):
            whole.add(processes.exchange(earlier, like)[0])
            report(done)

        rounds = 1
        while done < count:
            began, own = time.monotonic(), Merger()
            rounds = min(rounds, -(-(count - done) // (ranks * stride)))
            stop = min(done + ranks * rounds * stride, count)
            starts = range(done, stop, stride)[rank * rounds : (rank + 1) * rounds]
            for finished, result in enumerate(work(starts), start=1):
                own.add(result)
                report(min(done + finished * ranks * stride, stop))
            seconds = max(processes.exchange(np.float64(time.monotonic() - began), 0))
            shares = processes.exchange(own.result() if starts else None, like)
            leg = merge([share for share in shares if share is not None])
            if checkpoint is not None:
                processes.on_leader(functools.partial(checkpoint.save, done, stop, leg))
            whole.add(leg)
            growth = min(SECONDS_IN_A_LEG / max(seconds, 1e-6), _FASTEST_GROWTH)
            done, rounds = stop, max(int(rounds * growth), 1)
    return whole.result()
