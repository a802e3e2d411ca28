"""The inference methods. Each learns any `Model`, one scene at a time."""

from metajax.metagen.engines import collapsed, em, paper
from metajax.metagen.engines.engine import Engine, Report

ENGINES: dict[str, Engine] = {"smc": collapsed.ENGINE, "paper": paper.ENGINE, "em": em.ENGINE}

__all__ = ["ENGINES", "Engine", "Report"]
