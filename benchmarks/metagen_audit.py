"""How right `metagen.fit` is, with one set of priors. Real sets need METAJAX_DATA."""

import itertools
import os

import numpy as np
import pandas as pd

from benchmarks import detector_sets as sets
from metajax import metagen


def run(quick):
    data = None if quick else os.environ.get("METAJAX_DATA")
    parts = [simulated_detectors(quick), coverage(quick), rules(quick)]
    parts += [] if quick else [varied_detectors(), awkward_crowds()]
    parts += [real_detectors(data), real_crowds(data)] if data else []
    own, of_smc = sets.on_the_papers_data(2 if quick else 256)
    papers = {"set": "the paper's", "accuracy": own.mean(), "paper_smc": of_smc.mean()}
    return [*itertools.chain(*parts), papers]


def real_detectors(data):
    for name in sets.SCENE_SETS | sets.TWO_DETECTORS:
        tables = sets.real(data, name)
        row, audits = _session(*tables)
        # Each answer is one of the two wrong ones in one of ten sessions.
        mistaken = [sets.with_answers(*tables, (x, 19 - x))[1] for x in range(10)]
        f1 = [sets.measures(audit, tables[2])["f1"] for audit in mistaken]
        row |= {"f1_two_wrong": np.mean(f1), "f1_two_wrong_worst": min(f1)}
        if name in sets.SCENE_SETS:
            counted = sets.counted_rates(*tables).reset_index()
            for when, audit in zip(("", "_answered"), audits, strict=True):
                held = sets.covered(audit, counted)
                row |= {f"hold{when}": np.nansum(held), f"intervals{when}": np.isfinite(held).sum()}
        yield {"set": name, **row}


def simulated_detectors(quick):
    for name, kind in list(sets.KINDS.items())[: 1 if quick else None]:
        rows = [_session(*sets.with_junk(**kind, seed=x))[0] for x in range(1 if quick else 10)]
        yield {"set": name, **pd.DataFrame(rows).mean()}


def varied_detectors():
    for name, kind in sets.VARIED.items():
        rows = []
        for tables in (sets.varied(**kind, seed=x) for x in range(3)):
            before, after = (sets.measures(x, tables[2]) for x in sets.with_answers(*tables))
            rows.append(before | {"f1_answered": after["f1"], "usual": sets.usual_rule(*tables)})
        yield {"set": name, **pd.DataFrame(rows).mean()}


def awkward_crowds():
    for name, simulate in sets.CROWDS.items():
        found = pd.DataFrame(sets.crowd_measures(*simulate(seed=x)) for x in range(10))
        yield {"set": name, **found.mean(), "worst_gain": (found["accuracy"] - found["vote"]).min()}


def coverage(quick):
    for scenes, files in [(100, 2)] if quick else [(100, 100), (50_000, 8)]:
        held, widest = [], 0
        for seed in range(files):
            data = metagen.simulate_detections(scenes=scenes, scores=seed % 2, seed=100 + seed)
            audit = metagen.fit(data.detections, frames=data.frames)
            held.append(np.nan_to_num(sets.covered(audit, data.rates)))
            widest = max(widest, (audit.rates["miss_high"] - audit.rates["miss_low"]).max())
        shares = zip(("false_alarms_held", "misses_held"), np.mean(held, axis=(0, 2)), strict=True)
        yield {"set": f"{scenes:,} simulated scenes", **dict(shares), "widest_miss": widest}


def real_crowds(data):
    peers = sets.peers(data).set_index(["set", "method"])
    for name in peers.index.unique("set"):
        theirs = {f"{x} {y}": value for (x, y), value in peers.loc[name].stack().items()}
        yield {"set": name, **sets.crowd_measures(*sets.real_crowd(data, name)), **theirs}


def rules(quick):
    for workers in (0, 4):
        cases = itertools.product((2,) if quick else (2, 3, 5), range(1 if quick else 16))
        found = pd.DataFrame(
            sets.crowd_measures(*sets.labelling_rules(classes, workers, seed=seed))
            for classes, seed in cases
        )
        gain = found["accuracy"] - found["vote"]
        worst = {
            "worst_gain": gain.min(),
            "under_by_2.5": (gain < -0.025).sum(),
            "cases": len(gain),
        }
        yield {"set": f"labelling rules and {workers} workers", **found.mean(), **worst}


def _session(detections, frames, truth):
    audits = sets.with_answers(detections, frames, truth)
    before, after = (sets.measures(audit, truth) for audit in audits)
    row = before | {f"{name}_answered": x for name, x in after.items()}
    single = isinstance(detections, pd.DataFrame)
    return row | (sets.rules_of_thumb(detections, frames, truth) if single else {}), audits
