"""Who a simulation draws from: models fitted to a pilot's subjects, or set by a design."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from metajax.checks import check_count, check_number
from metajax.defaults import CONFIDENCE_DESIGN
from metajax.io.trials import Sources
from metajax.metad import status
from metajax.metad.confidence import scoring
from metajax.metad.confidence.models import (
    EXTRAS,
    OWN_PARAMETERS,
    Parameters,
    log_probabilities,
    lowest_criteria,
)
from metajax.metad.confidence.ordering import hardest_first
from metajax.metad.counting import load
from metajax.metad.difficulty import MOST_LEVELS
from metajax.metad.ratings import MOST_LEVELS_AS_THEY_ARE
from metajax.numerics.precision import best_precision

_DEFAULT_VALUES = {
    "IG": {"m": 0.6},
    "ITGc": {"m": 0.7},
    "ITGcm": {"m": 0.7},
    "GN": {"sigma": 0.7},
    "PDA": {"b": 0.5},
    "WEV": {"sigma": 0.45, "w": 0.45},
    "logN": {"sigma": 0.7},
}
_RANGES = {"sigma": (0, 3), "w": (0, 0.99), "b": (0, 10), "m": (0, 5)}
_FARTHEST_CRITERION, _HALVINGS = 1e4, 45


class Observers(NamedTuple):
    parameters: Parameters
    """Arrays that begin `[observer, model]`."""
    probabilities: np.ndarray
    """`[observer, model, level, stimulus, response, rating]`, with the hardest level first."""
    trials: np.ndarray
    """`[observer, level, stimulus]`."""
    levels: list[str]
    order: np.ndarray
    """Where each level stands in sorted order."""
    report: dict[str, Any]

    def draw(
        self, model: int, subjects: int, trials: int | None, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which observer each subject is, and their counts. `trials` rescales the design."""
        count = len(self.trials)
        whole, rest = np.tile(np.arange(count), subjects // count), subjects % count
        who = np.r_[whole, np.sort(random.permutation(count)[:rest])]
        planned = self.trials[who].reshape(subjects, -1).cumsum(axis=1)
        if trials is not None:
            planned = np.round(planned / planned[:, -1:] * trials)
        sizes = np.diff(planned, prepend=0).astype(int).reshape(self.trials[who].shape)
        cells = self.probabilities[who, model]
        rows = cells.reshape(*sizes.shape, -1).astype(float)
        drawn = random.multinomial(sizes, rows / rows.sum(axis=-1, keepdims=True))
        return who, drawn.reshape(cells.shape)


def observers(
    pilot: Sources | None,
    models: Sequence[str],
    *,
    d_prime: Sequence[float] | None,
    criterion: float | None,
    n_ratings: int | None,
    values: Mapping[str, float] | None,
    padding: float,
    reading: Mapping[str, Any],
) -> Observers:
    design = {"d_prime": d_prime, "criterion": criterion, "n_ratings": n_ratings}
    if pilot is None:
        if reading:
            raise ValueError(f"{min(reading)} says how to read a pilot's trials, and none is given")
        given = {name: x for name, x in design.items() if x is not None}
        chosen = CONFIDENCE_DESIGN._replace(**given)  # type: ignore[arg-type]
        return _designed(models, chosen.d_prime, chosen.criterion, chosen.n_ratings, values or {})
    if values or any(x is not None for x in design.values()):
        raise ValueError(
            "a pilot's fits give the difficulties, the ratings and every parameter: leave out "
            "either the pilot, or --d-prime, --criterion, --n-ratings and --set"
        )
    return _fitted(pilot, models, padding, reading)


def _fitted(
    pilot: Sources, models: Sequence[str], padding: float, reading: Mapping[str, Any]
) -> Observers:
    data = load(pilot, **reading)
    order, _ = hardest_first(data.by_level, data.difficulties)
    counts = data.by_level[:, order]
    scored = scoring.score(counts, models, padding)
    usable = scoring.representative(scored.flags, data.reversed)
    if not (kept := usable[scored.fitted]).any():
        raise ValueError(
            f"no subject of the pilot can be simulated: {status.words(scored.flags)[0]}"
        )
    report = {
        **data.report,
        "pilot_tables": int(kept.sum()),
        "pilot_tables_left_out": int(len(usable) - kept.sum()),
        "pilot_checksum": zlib.crc32(counts.tobytes()),
    }
    return Observers(
        jax.tree.map(lambda x: x[kept], scored.fits.parameters),
        np.asarray(scored.fits.probabilities)[kept],
        counts[usable].sum(axis=(3, 4)),
        [data.difficulties[i] for i in order],
        order,
        report,
    )


@best_precision()
def _designed(
    models: Sequence[str],
    d_prime: Sequence[float],
    criterion: float,
    ratings: int,
    values: Mapping[str, float],
) -> Observers:
    d = np.array([check_number("d_prime", x, 0, 8) for x in np.ravel(d_prime).tolist()])
    if not 0 < len(d) <= MOST_LEVELS or (np.diff(d) <= 0).any():
        raise ValueError(f"d_prime must be 1 to {MOST_LEVELS} rising numbers, not {d.tolist()}")
    criterion = check_number("criterion", criterion, -3, 3)
    ratings = check_count("n_ratings", ratings, least=2, most=MOST_LEVELS_AS_THEY_ARE)
    known = {x for model in models for y in OWN_PARAMETERS[model] for x in (y, f"{model}.{y}")}
    if unknown := set(values) - known:
        raise ValueError(f"no parameter of {', '.join(models)} is named {min(unknown)!r}")

    def observer(model: str) -> tuple[Parameters, np.ndarray]:
        own = dict.fromkeys(EXTRAS, np.nan)
        for name, default in _DEFAULT_VALUES.get(model, {}).items():
            value = values.get(f"{model}.{name}", values.get(name, default))
            own[name] = check_number(name, value, *_RANGES[name])
        return _with_even_ratings(model, Parameters(d, criterion, d, d, **own), ratings)

    parameters, cells = jax.tree.map(lambda *x: np.stack(x)[None], *map(observer, models))
    sizes = np.diff(np.linspace(0, CONFIDENCE_DESIGN.trials, 2 * len(d) + 1).round())
    levels = [str(i + 1) for i in range(len(d))]
    report: dict[str, Any] = {"warnings": []}
    return Observers(parameters, cells, sizes.reshape(1, -1, 2), levels, np.arange(len(d)), report)


def _with_even_ratings(
    model: str, parameters: Parameters, ratings: int
) -> tuple[Parameters, np.ndarray]:
    """Bisects for the criteria at which each response gets every rating equally often."""
    lowest = np.maximum(np.asarray(lowest_criteria(model, parameters)), -_FARTHEST_CRITERION)
    low = np.repeat(lowest[:, None], ratings - 1, axis=1)
    high, target = np.full_like(low, _FARTHEST_CRITERION), np.arange(1, ratings) / ratings
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        parameters = parameters._replace(theta_minus=-middle[0], theta_plus=middle[1])
        cells = np.exp(np.asarray(log_probabilities(model, parameters)))
        so_far = cells.sum(axis=(0, 1)).cumsum(axis=1)
        short = so_far[:, :-1] < target * so_far[:, -1:]
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return parameters, cells
