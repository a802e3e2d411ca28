"""What every result records about the run that made it."""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

import jax

from metajax import __version__

_NOT_SETTINGS = ("reading", "progress", "checkpoint", "chunk")


def provenance(command: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The first entries of a `summary.json`."""
    return {
        "command": command,
        "version": __version__,
        "jax": jax.__version__,
        "seed": settings["seed"],
        "settings": plain_settings(settings),
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "processes": jax.process_count(),
    }


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A call's arguments as JSON holds them."""
    named = {name: x for name, x in settings.items() if name not in _NOT_SETTINGS}
    named["float64"] = jax.dtypes.canonicalize_dtype(float).itemsize == 8
    return json.loads(json.dumps({**named, **settings.get("reading", {})}, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "name", "") if dataclasses.is_dataclass(value) else type(value).__name__
