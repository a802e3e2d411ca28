"""Every hand-set number of the models. `docs/detector-model.md` has their equations."""

# A named tuple is a safe default.
# ruff: noqa: RUF009

import dataclasses
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from metajax.checks import check_number


class Normal(NamedTuple):
    mean: float
    sd: float

    def log_density(self, value: Array | np.ndarray) -> Array:
        """Summed, and up to a constant."""
        return -0.5 * (((value - self.mean) / self.sd) ** 2).sum()


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, kw_only=True)
class Priors:
    """A pair is a normal prior's mean and standard deviation. A `_spread` is the standard
    deviation of a departure from the rest, such as one category's or one source's."""

    # Layer 1: is there a steady source? (scenes.py)
    score_floor: float = 0.05
    peak_of: float = 20.0
    chance_rate: Normal = Normal(-5.0, 1.0)
    chance_rate_spread: float = 0.4
    noisy_evidence: float = 5.0
    shyness: float = 0.5
    chance_concentration: float = 500.0
    hit_rate: Normal = Normal(0.0, 1.0)
    brevity: float = 3.0
    transience: float = 4.0
    long_scene: float = 500.0
    hit_rate_spread: float = 1.5
    hit_concentration: Normal = Normal(1.0, 0.5)
    score_width: float = 2.5
    score_shape_spread: float = 1.0
    chance_tilt: Normal = Normal(-0.8, 0.3)
    steady_tilt: Normal = Normal(0.2, 0.3)
    steady_tilt_spread: float = 0.5
    independence: Normal = Normal(0.8, 0.2)
    weight: Normal = Normal(0.0, 1.0)
    weight_spread: float = 0.5
    weight_tail: float = 4.0
    size_spread: float = 3.0

    # Layer 2: is it real? (appraisal.py and reality.py)
    reality: Normal = Normal(2.0, 1.5)
    reality_category_spread: float = 1.4
    reality_score_spread: float = 0.4
    reality_hits_spread: float = 0.4
    clutter: float = 2.25
    least_doubtful: float = 0.1
    undetected: float = -1.3
    no_score: float = 1.0
    inflation: float = 2.5
    inflation_from: float = 2.0
    sure_quantile: float = 0.85
    two_groups: float = 0.2
    group_gap: float = 1.3
    group_evidence: float = 300.0
    lower_group: float = 3.5
    answer_error: float = 0.1

    # Reported rates (rates.py)
    longest_scene: float = 100.0
    rate_error: float = 0.05

    # Timelines (timelines/chain.py and timelines/prior.py)
    arrival: Normal = Normal(-5.0, 1.5)
    arrival_spread: float = 1.5
    departure: Normal = Normal(-3.0, 1.0)
    departure_spread: float = 1.0
    departure_tilt: Normal = Normal(-0.2, 0.2)
    drift: Normal = Normal(-3.0, 1.5)
    jump: Normal = Normal(-4.0, 1.5)
    frame_hit_rate: Normal = Normal(1.5, 1.0)
    frame_hit_rate_spread: float = 1.0
    hit_tilt: Normal = Normal(0.3, 0.2)
    score_noise: Normal = Normal(-1.0, 0.7)
    score_tail: float = 5.0
    noise_tail: float = 0.15
    lone_count: float = 10.0
    lone_slope: float = 4.0
    longest_gap: float = 10.0
    frame_score: float = 1.5
    frame_brevity: float = 0.5
    frame_clutter: float = 0.5
    least_faint: float = 0.02
    frame_lower_group: float = 1.5
    stillness: Normal = Normal(-1.25, 1.0)
    answer_reach: float = 1.0
    least_present: float = 0.4
    live_memory: float = 100_000.0

    # One class a scene (crowds.py)
    share_spread: float = 1.5
    vote_strength: float = 2.0
    clear_share: Normal = Normal(0.0, 1.0)
    unclear: float = 0.05
    ability: Normal = Normal(2.5, 0.5)
    ability_spread: float = 1.0
    confusion_spread: float = 0.2
    own_confusion_spread: float = 0.3
    bias_spread: float = 0.5
    label_correlation: float = 0.15
    sure_score: float = 0.5
    longest_view: float = 20.0
    outlier: float = 0.02
    rule_precision: float = 0.62
    rule_strength: float = 10.0
    rule_outlier: float = 0.15
    worker_likeness: float = 10.0
    rule_lift: float = 0.15
    rule_share: float = 0.9
    confusion_strength: float = 5.0

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            name, value = field.name, getattr(self, field.name)
            if field.type is not Normal:
                value = _checked(name, value, *_RANGES.get(name, _POSITIVE))
            elif isinstance(value, tuple | list) and len(value) == 2:
                value = Normal(
                    _checked(name, value[0], *_ANY), _checked(name, value[1], *_POSITIVE)
                )
            else:
                raise ValueError(f"the prior {name} takes a mean and a standard deviation")
            object.__setattr__(self, name, value)

    def recorded(self) -> dict[str, float | list[float]]:
        """As JSON holds them. `Priors(**recorded)` gives them back."""
        return {name: list(x) if isinstance(x, Normal) else x for name, x in vars(self).items()}


_ANY, _POSITIVE = (-100, 100), (1e-3, 1e9)
_RANGES = {
    **dict.fromkeys(("shyness", "clutter", "inflation", "inflation_from", "lower_group"), _ANY),
    **dict.fromkeys(("undetected", "no_score", "brevity", "transience"), _ANY),
    **dict.fromkeys(("unclear", "label_correlation", "outlier", "rule_outlier"), (0, 1)),
    **dict.fromkeys(
        ("score_floor", "sure_quantile", "two_groups", "rule_precision", "rule_lift", "rule_share"),
        (1e-3, 0.999),
    ),
    **dict.fromkeys(("frame_brevity", "frame_clutter", "frame_lower_group"), _ANY),
    "least_present": (0, 0.5),
    "peak_of": (1, 1e9),
    "group_gap": (0.1, 5),
    "answer_error": (1e-3, 0.49),
    "rate_error": (0, 10),
}


def _checked(name: str, value: object, low: float, high: float) -> float:
    return check_number(f"the prior {name}", value, low, high)
