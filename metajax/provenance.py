"""What every result records about the run that made it."""

from typing import Any

import jax

from metajax import __version__


def provenance(command: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The first entries of a `summary.json`."""
    return {
        "command": command,
        "version": __version__,
        "jax": jax.__version__,
        "seed": settings["seed"],
        "settings": settings,
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.local_device_count(),
    }
