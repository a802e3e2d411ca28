"""The JAX settings that the command line, and only it, makes."""

import atexit
import gc
import os

import platformdirs


def configure_jax() -> None:
    """Make each core a device, and keep compiled code between runs, unless the user chose."""
    # Importing and tracing make millions of objects and little garbage: collect less often, and
    # not at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    import jax

    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and "JAX_NUM_CPU_DEVICES" not in os.environ:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jax.config.update("jax_num_cpu_devices", cores or 1)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("metajax"))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
