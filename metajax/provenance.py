"""What every result records about the run that made it."""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

import jax

from metajax import __version__
from metajax.numerics.precision import default_float

_NOT_SETTINGS = ("reading", "progress", "checkpoint", "chunk")


def provenance(command: str, settings: dict[str, Any], **precision: str) -> dict[str, Any]:
    """The first entries of a `summary.json`.

    `precision` names the float of each part of the work that does not use JAX's default one.
    """
    return {
        "command": command,
        "version": __version__,
        "jax": jax.__version__,
        "seed": settings["seed"],
        "settings": plain_settings(settings),
        "precision": {"estimates": default_float(), **precision},
        "device": jax.local_devices()[0].device_kind,
        "devices": jax.device_count(),
        "processes": jax.process_count(),
    }


def plain_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A call's arguments as JSON holds them."""
    named = {name: x for name, x in settings.items() if name not in _NOT_SETTINGS}
    if default_float() == "float64":
        named["float64"] = True
    return json.loads(json.dumps({**named, **settings.get("reading", {})}, default=_plain))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "name", "") if dataclasses.is_dataclass(value) else type(value).__name__
