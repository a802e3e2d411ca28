"""The JAX settings that the command line, and only it, makes."""

import atexit
import contextlib
import gc
import os
import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

_UNREADABLE_ENTRY = r"Error reading persistent compilation cache entry for '([\w.-]+)'"


class Cluster(NamedTuple):
    """Where a command runs: its place among several processes, and its own GPUs."""

    coordinator: str | None = None
    processes: int | None = None
    process_id: int | None = None
    gpus: str | None = None


ALONE = Cluster()


def configure_jax() -> None:
    """Make each core a device, and keep compiled code between runs, unless the user chose."""
    # Importing and tracing make millions of objects and little garbage: collect less often, and
    # not at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    import jax

    from metajax.batch import programs

    # JAX would turn SIGTERM into a notice for a framework to act on.
    jax.config.update("jax_enable_preemption_service", False)
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and "JAX_NUM_CPU_DEVICES" not in os.environ:
        jax.config.update("jax_num_cpu_devices", os.process_cpu_count() or 1)
    cache = os.environ.get("JAX_COMPILATION_CACHE_DIR", platformdirs.user_cache_dir("metajax"))
    jax.config.update("jax_compilation_cache_dir", cache)
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _replace_unreadable_entries(Path(cache))
    if cache and "://" not in cache and jax.config.values["jax_enable_compilation_cache"]:
        programs.folder = Path(cache)


def _replace_unreadable_entries(cache: Path) -> None:
    """JAX warns of an entry that a kill or a full disk cut short, but never writes over one."""
    show = warnings.showwarning

    def remove_or_show(message: Warning | str, *where: Any) -> None:
        if not (unreadable := re.match(_UNREADABLE_ENTRY, str(message))):
            return show(message, *where)
        for entry in cache.glob(f"{unreadable[1]}-*-cache"):  # the warning names only the function
            with contextlib.suppress(OSError):
                entry.unlink()
        return None

    warnings.filterwarnings("always", _UNREADABLE_ENTRY)
    warnings.showwarning = remove_or_show  # type: ignore[assignment]


def start_devices(cluster: Cluster) -> None:
    """Take the GPUs that were named, or all, and meet the other processes, if there are any."""
    import jax

    if cluster.gpus is not None:
        if not re.fullmatch(r"\d+(,\d+)*", cluster.gpus):
            raise ValueError(
                f"--gpus takes numbers between commas, as in 0,1, not {cluster.gpus!r}"
            )
        for maker in ("cuda", "rocm"):
            jax.config.update(f"jax_{maker}_visible_devices", cluster.gpus)
    _join_processes(cluster.coordinator, cluster.processes, cluster.process_id)
    if cluster.gpus is not None:
        found = 0
        with contextlib.suppress(RuntimeError):  # JAX finds no GPU at all
            found = len(jax.local_devices(backend="gpu"))
        if found != len(set(cluster.gpus.split(","))):
            raise ValueError(f"--gpus names {cluster.gpus}, and JAX finds {found} of those GPUs")


def _join_processes(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Only when asked, and only at the address given: JAX's own defaults listen on every interface
    and look for a cluster."""
    if (coordinator, processes, process_id) == (None, None, None):
        return
    if coordinator is None or processes is None or process_id is None:
        raise ValueError("--coordinator, --processes and --process-id go together")
    if not re.fullmatch(r".+:\d{1,5}", coordinator) or not 0 <= process_id < processes:
        raise ValueError(
            "--coordinator takes HOST:PORT, and --process-id 0 to one under --processes"
        )
    import jax

    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
        initialization_timeout=60,
        heartbeat_timeout_seconds=15,
        shutdown_timeout_seconds=60,
    )
