"""Detectors' output with a known truth, and how a fit of it is measured."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd

from metajax import metagen

ROOMS = ("rooms, RetinaNet", "rooms, Faster R-CNN")


def real(data):
    """`metagen.fit`'s arguments for each published set in the folder of reference data."""

    def read(name):
        return pd.read_csv(Path(data, "detectors", f"{name}.csv"))

    rooms = {"frames": read("rooms/frames"), "truth": read("rooms/truth")}
    retinanet, faster = read("rooms/retinanet"), read("rooms/faster_rcnn")
    false = faster.merge(rooms["truth"], how="left", indicator=True)["_merge"] == "left_only"
    traps = {name: read(f"camera_traps/{name}") for name in ("detections", "frames", "truth")}
    bursts = traps["frames"]["scene"][traps["frames"]["frame"] == 1]

    def with_copy(table, kept=slice(None)):
        return pd.concat([table, table[kept].assign(scene=table["scene"] + 1000)])

    return {
        ROOMS[0]: {"detections": retinanet, **rooms},
        ROOMS[1]: {"detections": faster, **rooms},
        "rooms, both": {"detections": {"a": retinanet, "b": faster}, **rooms},
        "rooms, Faster R-CNN, with emptied copies": {
            "detections": with_copy(faster, false),
            "frames": with_copy(rooms["frames"]),
            "truth": rooms["truth"],
        },
        "camera traps": traps,
        "camera traps, bursts": {name: x[x["scene"].isin(bursts)] for name, x in traps.items()},
        "bluebirds": {
            "detections": read("crowd/bluebirds/labels"),
            "truth": read("crowd/bluebirds/truth"),
            "one_per_scene": True,
        },
    }


def measures(audit):
    """`sure` is the share of detected pairs given over 99% or under 1%."""
    low, high = (audit.calibration.fillna(0).iloc[place] for place in (0, -1))
    sure = low["pairs"] + high["pairs"]
    wrong = low["pairs"] * low["present"] + high["pairs"] * (1 - high["present"])
    return {
        "accuracy": audit.accuracy["accuracy"][0],
        "majority": audit.accuracy["accuracy"][1],
        "brier": audit.accuracy["brier"][0],
        "sure": sure / audit.calibration["pairs"].sum(),
        "sure_but_wrong": wrong / sure,
    }


def counted_rates(detections, frames, truth):
    """One detector's rates, counted from the truth."""
    hits = detections.groupby(["scene", "category"], observed=True)["frame"].nunique().unstack()
    length = frames.groupby("scene").size()
    hits = hits.reindex(length.index).fillna(0)
    present = pd.crosstab(truth["scene"], truth["category"]).reindex_like(hits) > 0
    rate = [(hits * x).sum() / x.mul(length, axis=0).sum() for x in (~present, present)]
    return pd.DataFrame({"false_alarm": rate[0], "miss": 1 - rate[1]})


def rate_errors(audit, arguments):
    errors = audit.rates.set_index("category")[["false_alarm", "miss"]] - counted_rates(**arguments)
    return errors.abs().mean().add_suffix("_error").to_dict()


def covered(audit, rates):
    """Whether each interval holds the true rate: `[rate, category]`."""
    table = audit.rates.merge(
        rates, on=list({"detector", "category"} & set(rates)), suffixes=("", "_true")
    )
    return np.array(
        [
            table[f"{x}_true"].between(table[f"{x}_low"], table[f"{x}_high"])
            for x in ("false_alarm", "miss")
        ]
    )


def on_the_papers_data(systems):
    """Each system's accuracy under `fit`'s default, and under `smc` with the true priors."""
    model, keys = metagen.paper_model(), jax.random.split(jax.random.key(0), systems)

    def simulate_and_infer(key):
        data = metagen.simulate(key, model)
        worlds = metagen.infer(jax.random.fold_in(key, 1), model, data.detected, data.frames).worlds
        return data.detected, data.frames, data.worlds, (worlds == data.worlds).all(axis=1).mean()

    *data, of_smc = jax.device_get(jax.jit(jax.vmap(simulate_and_infer))(keys))
    own = []
    for detected, frames, worlds in zip(*data, strict=True):
        frame = np.arange(frames.max())
        tables = (
            pd.DataFrame(np.argwhere(marked), columns=names)
            for marked, names in (
                (frame < detected[..., None], ["scene", "category", "frame"]),
                (frame < frames[:, None], ["scene", "frame"]),
                (worlds, ["scene", "category"]),
            )
        )
        audit = metagen.fit(next(tables), frames=next(tables), truth=next(tables))
        own.append(audit.accuracy["accuracy"][0])
    return np.array(own), of_smc


def crowd(tasks, workers, classes, each=5, seed=0):
    """Answers of workers whose accuracy is uniform on 0.5 to 0.95, and the truth."""
    rng = np.random.default_rng(seed)
    truth, accuracy = rng.integers(classes, size=(tasks, 1)), rng.uniform(0.5, 0.95, workers)
    step = rng.integers(1, workers // each + 1, size=(tasks, 1))
    worker = (rng.integers(workers, size=(tasks, 1)) + step * np.arange(each)) % workers
    wrong = (truth + rng.integers(1, classes, worker.shape)) % classes
    label = np.where(rng.random(worker.shape) < accuracy[worker], truth, wrong)
    answers = {
        "task": np.arange(tasks).repeat(each),
        "worker": worker.ravel(),
        "label": label.ravel(),
    }
    return pd.DataFrame(answers), pd.DataFrame({"task": range(tasks), "label": truth[:, 0]})
