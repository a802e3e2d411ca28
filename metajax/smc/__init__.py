"""Sequential Monte Carlo that knows no model. Arrays end in the axes (particle, system)."""

from metajax.smc.filter import Filter, Info, State, init, run, step
from metajax.smc.metropolis import truncated_normal_move
from metajax.smc.resampling import multinomial, systematic, take, tally
from metajax.smc.weights import average, effective_sample_size, normalise

__all__ = [
    "Filter",
    "Info",
    "State",
    "average",
    "effective_sample_size",
    "init",
    "multinomial",
    "normalise",
    "run",
    "step",
    "systematic",
    "take",
    "tally",
    "truncated_normal_move",
]
