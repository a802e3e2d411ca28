"""The JAX settings that the command line, and only it, makes."""

import atexit
import gc
import os
import re

import platformdirs


def configure_jax() -> None:
    """Make each core a device, and keep compiled code between runs, unless the user chose."""
    # Importing and tracing make millions of objects and little garbage: collect less often, and
    # not at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    import jax

    # JAX would turn SIGTERM into a notice for a framework to act on.
    jax.config.update("jax_enable_preemption_service", False)
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and "JAX_NUM_CPU_DEVICES" not in os.environ:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jax.config.update("jax_num_cpu_devices", cores or 1)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("metajax"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def join_processes(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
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
