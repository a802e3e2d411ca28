"""`timeline`: clean up a detector's output on video or sound."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.checks import check_level, check_number, check_seed
from metajax.io import cells
from metajax.io.detectors import originals
from metajax.io.detectors.classes import ClassesSource
from metajax.io.detectors.frames import FramesSource
from metajax.io.detectors.originals import CleanedFile
from metajax.io.detectors.recordings import Recordings, read_recordings
from metajax.io.detectors.sources import Sources
from metajax.io.media import Media, frame_rate
from metajax.io.reader import Source, Where, read_table
from metajax.metagen.detectors import inputs
from metajax.metagen.detectors.answers import aliases_of, listed, read_answers
from metajax.metagen.detectors.evidence import names_in
from metajax.metagen.detectors.judgement import NOTHING_TOLD, Told
from metajax.metagen.detectors.priors import Priors
from metajax.metagen.detectors.state import nothing_yet
from metajax.metagen.detectors.tables import drop_detector, meanings
from metajax.metagen.detectors.timelines import (
    events,
    frame_rates,
    judging,
    lone,
    persistence,
    tables,
)
from metajax.metagen.detectors.timelines.layout import Layout, lay_out
from metajax.metagen.detectors.timelines.live import Taught
from metajax.provenance import provenance


class Timeline(NamedTuple):
    """What `timeline` found. `docs/timelines.md` lists the columns."""

    events: pd.DataFrame
    recordings: pd.DataFrame
    rates: pd.DataFrame
    rates_by_score: pd.DataFrame | None
    verdicts: pd.DataFrame
    """Each detection, kept or a false alarm."""
    questions: pd.DataFrame
    """The frames whose truth would teach most. Fill in `present`, and pass it as `answers`."""
    review: pd.DataFrame
    """A frame of each of the most doubtful events, which can be answered too."""
    cleaned: CleanedFile | pd.DataFrame | None
    """The detections as they came, without the false alarms."""
    taught: Taught
    """For `live.init`, to go on from."""
    summary: dict[str, Any]


def timeline(
    detections: Sources,
    *,
    frames: FramesSource | None = None,
    answers: Source | Sequence[Source] | None = None,
    media: str | os.PathLike[str] | None = None,
    fps: float | None = None,
    classes: ClassesSource | None = None,
    priors: Priors | None = None,
    interval: float = 0.9,
    columns: Mapping[str, str] | None = None,
    where: Where | None = None,
    seed: int = 0,
    files_are: str | None = None,
    first_frame: float | None = None,
    first_class_id: int | None = None,
    image_ids: str | None = None,
    missing: Collection[str] = (),
    labels: Collection[str] = (),
    ignore_case: bool | None = None,
) -> Timeline:
    """Find what was there and when, and the detector's rates, from its output and a few answers.

    Args:
        detections: a file, folder or DataFrame, a list of them, or a mapping from detectors' names.
        frames: every frame that was analysed, those without detections too.
        answers: `recording, frame, category, present` for any frames, or a list of such tables.
        media: the video or sound, or a folder of recordings or pictures, for `report` to show.
        fps: frame numbers per second. By default it is that of the files or of `media`.
        classes: names for class ids.
        priors: the model's hand-set numbers.
        interval: the probability that intervals hold.
        columns: the user's own name for any role.
        where: keeps the rows in which a column has a value.
        seed: the same seed gives the same result.
        first_frame: the number of each recording's first frame.

    `files_are` and the arguments after `first_frame` choose between two readings of a file, as in
    `metajax.io.detectors.read_detections`.

    Raises:
        ValueError: for bad input, and for a fit that does not converge.
    """
    reading: dict[str, Any] = {"frames": frames, "classes": classes, "columns": columns}
    reading |= {"where": where, "files_are": files_are, "first_frame": first_frame}
    reading |= {"first_class_id": first_class_id, "image_ids": image_ids, "missing": missing}
    reading |= {"labels": labels, "ignore_case": ignore_case}
    settings = {"detections": detections, **reading, "answers": answers, "media": media, "fps": fps}
    settings |= {"priors": priors, "interval": interval, "seed": seed}
    seed, level = check_seed(seed), check_level(interval)
    if not isinstance(priors, Priors | None):
        raise ValueError(f"priors must be a metagen.Priors, not {priors!r}")
    fps = None if fps is None else check_number("fps", fps, 1e-6, 1e6)
    priors, shown = priors or Priors(), None if media is None else Media(media)

    read = read_recordings(detections, **reading)
    clocks = tables.recordings(read, _frame_rates(read, fps, shown))
    said = _read_answers(answers, read, columns)
    held = [] if said is None else said["category"][said["present"]].tolist()
    names = inputs.make_room(read.found, nothing_yet(False), held, priors, update=True)
    layout, categories = lay_out(read, names, priors), names.categories
    told = NOTHING_TOLD if said is None else _told(said, layout, categories)

    chains = persistence.learn(layout.tape, priors)
    cells = lone.as_sources(
        layout.tape, persistence.find_sources(layout.tape, chains.tables), priors
    )
    asking, drawing = np.random.default_rng(seed).spawn(2)
    judged = judging.judge(layout, cells, told, tables.tracks(read), priors, asking)
    rates, by_score = tables.rates(
        *frame_rates.estimate(layout, judged, priors, drawing, level), names
    )

    runs, track = events.find(layout, judged), np.where(read.track == "", -1, read.track.codes)
    kept = np.ones(len(read.chosen), bool)  # what `where` left out was not judged
    kept[read.chosen] = judged.of_boxes >= judged.cut
    context = read, layout, judged, clocks, categories
    result = Timeline(
        events=tables.events(
            events.by_track(runs, layout, judged, track, priors), read, clocks, categories
        ),
        recordings=clocks,
        rates=rates,
        rates_by_score=by_score,
        verdicts=tables.verdicts(read, judged),
        questions=tables.questions(judged.questions, *context),
        review=tables.review(runs, *context),
        cleaned=originals.cleaned(read.originals, kept),
        taught=Taught(
            categories, layout.tape.detectors, chains, judged.prior, judged.belief, priors
        ),
        summary=provenance("metagen timeline", settings),
    )
    result.summary.update(_summarise(result, read, len(told.pair), judged.cut))
    if not read.found.named_detectors:
        drop_detector(result.rates, result.rates_by_score, result.verdicts)
    return result


def _frame_rates(read: Recordings, fps: float | None, media: Media | None) -> dict[str, float]:
    names = names_in(read.found, "scene").tolist()
    if fps is not None and read.facts.in_seconds:
        raise ValueError(f"{read.facts.name} gives times in seconds: leave out --fps")
    if fps is not None:
        return dict.fromkeys(names, fps)
    if media is None or read.facts.in_seconds:
        return read.frame_rates
    paths = zip(names, media.recordings(names, alone=len(names) == 1), strict=True)
    return {name: rate for name, x in paths if x and (rate := frame_rate(x))} | read.frame_rates


def _read_answers(
    answers: Source | Sequence[Source] | None, read: Recordings, columns: Mapping[str, str] | None
) -> pd.DataFrame | None:
    """With each one's `place` among the frames analysed. One recording need not be named."""
    sources = listed(answers)
    if not sources:
        return None
    recordings, number = names_in(read.found, "scene"), read.frames["frame"]
    spelled = pd.Index(pa.array(number.unique()).cast(cells.TEXT).to_pylist(), dtype=str)
    if number.dtype.kind == "f":  # pandas writes 3 as 3.0 beside 1.5
        spelled = spelled.append(spelled + ".0")
    places = {"recording": recordings, "frame": spelled}
    aliases = aliases_of(["recording", "present"], columns)
    peeks = (
        read_table(x, [["present"]], ["recording"], aliases=aliases, may_be_empty=True)
        for x in sources
    )
    if len(recordings) == 1 and not any("recording" in x for x in peeks):
        del places["recording"]
    categories = names_in(read.found, "category").tolist()
    said = read_answers(sources, places, categories, columns)
    recording = recordings.get_indexer(said["recording"]) if "recording" in said else 0  # type: ignore[arg-type]
    analysed = pd.MultiIndex.from_arrays([read.frames["recording"].cat.codes, number.astype(float)])
    asked = pd.DataFrame({"recording": recording, "frame": said["frame"].astype(float)})
    said["place"] = analysed.get_indexer(pd.MultiIndex.from_frame(asked))
    for _, row in said[said["place"] < 0].head(1).iterrows():
        raise ValueError(
            f"--answers: {row['recording']!r} has no frame {row['frame']} that was analysed"
        )
    if len(strange := said["category"][~said["category"].isin(categories)].unique()):
        read.found.notes["warnings"].append(
            f"--answers has categories that no detection has, such as {strange[0]!r}"
        )
    return said


def _told(said: pd.DataFrame, layout: Layout, categories: list[str]) -> Told:
    category = pd.Index(categories, dtype=str).get_indexer(pd.Index(said["category"]))
    pair = (category * layout.length + layout.position[said["place"]])[category >= 0]
    pair, first = np.unique(pair, return_index=True)
    present = said["present"].to_numpy(bool)[category >= 0][first]
    return Told(pair, present, np.zeros(len(pair), bool))


def _summarise(result: Timeline, read: Recordings, answers: int, cut: float) -> dict[str, Any]:
    notes = dict(read.found.notes)
    if result.cleaned is None:
        notes["warnings"].append("this input cannot be written back: see verdicts.csv instead")
    return {
        "inputs": notes.pop("files"),
        **notes,
        "priors": result.taught.priors.recorded(),
        "passes": result.taught.chains.passes,
        "cut": cut,
        "counts": {
            "recordings": len(result.recordings),
            "frames": len(read.frames),
            "detections": len(result.verdicts),
            "kept": int((result.verdicts["verdict"] == "kept").sum()),
            "events": int(result.events["present"].sum()),
            "fixtures": int(result.taught.prior.still.sum()),
            "answers": answers,
        },
        "statuses": meanings(result.rates, "frame"),
    }
