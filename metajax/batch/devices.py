"""One compiled program on every device of this process."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

# XLA stops at 256 bits unless told otherwise. A processor without wider vectors ignores this.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def on_each_device(function: Callable[[Any, Any], Any], devices: Any) -> Callable[[Any, Any], Any]:
    """`function(shared, rows)`, with the first axis of `rows` and of the result split over devices.

    Devices exchange nothing, so none waits for another.
    """
    mesh, split = Mesh(np.array(devices), ("device",)), PartitionSpec("device")
    specs = (PartitionSpec(), split)
    sharded = jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=split, check_vma=False)
    return jax.jit(sharded, compiler_options=_CPU_OPTIONS if devices[0].platform == "cpu" else None)
