"""Cuts numbered frames into windows, where only the frames with detections are known."""

import numpy as np
import pandas as pd
import pyarrow as pa

from metajax.io import cells, labels
from metajax.io.detectors.joined import Joined
from metajax.io.detectors.schema import Format

MOST_WINDOWS = 10**7
STRIDE_NOTE = "frames with detections are always {} apart, so those between were not counted"
# The chance that frames fall on every nth number by luck, below which they show a stride, and
# above which they do not even hint at one.
_STRIDE_SHOWN, _STRIDE_HINTED = 1e-3, 0.02
_FEWEST_UNEVEN_GAPS = 10
_LONGEST_PAUSE = 30  # windows, between stills that surely follow one another
_FEWEST_OF_ONE_LENGTH, _LEAST_SHARE_OF_ONE_LENGTH = 3, 0.25


def cut(
    joined: Joined, window: int, first_frame: float | None, *, count: bool
) -> tuple[pd.Categorical, np.ndarray, list[str]]:
    """Each place's scene, the frames in each scene, and notes. Empty windows are scenes too.

    Without `count`, the user has stated the frames in a scene and the steps need show nothing.
    """
    facts = shared_facts(joined)
    first = facts.first_frame if first_frame is None else first_frame
    frames = _numbered(joined.places, facts, first, window)
    each = frames.groupby("recording", sort=False)["number"]
    spans = pd.DataFrame({"start": each.min(), "end": each.max(), "stride": 1})
    gaps = _gaps(frames, ["recording"])
    if facts.frame_name and first_frame is None:
        _refuse_stills(joined, facts, spans, gaps, window)
    if count and facts.may_skip_frames:
        advice = "give --frames-per-scene, the number analysed in a window"
        spans["stride"] = strides_of(joined, frames, advice).reindex(spans.index, fill_value=1)
    # A recording that is detected early on started at its beginning, which may be numbered 1.
    early = spans["start"].between(2, window - 1) | (first is not None)
    spans["start"] = spans["start"].mask(early, spans["start"] % spans["stride"])
    spans["end"] = _ends(spans["end"], gaps["gap"].max(), window)

    counts = spans["end"] // window - spans["start"] // window + 1
    if counts.astype(float).sum() > MOST_WINDOWS:
        raise ValueError(f"--scenes {window} makes over {MOST_WINDOWS:,} scenes: give --frames")
    scenes = spans.reset_index().take(np.arange(len(spans)).repeat(counts))
    scenes["window"] = scenes["start"] // window + scenes.groupby(level=0).cumcount()
    low = np.maximum(scenes["window"] * window, scenes["start"]) - scenes["start"]
    high = np.minimum((scenes["window"] + 1) * window - 1, scenes["end"]) - scenes["start"]
    sizes = high // scenes["stride"] - (low - 1) // scenes["stride"]
    scene = pd.MultiIndex.from_frame(scenes[["recording", "window"]]).get_indexer(
        pd.MultiIndex.from_arrays([frames["recording"], frames["number"] // window])
    )
    names = within(
        scenes["recording"].reset_index(drop=True), scenes["window"].reset_index(drop=True)
    )
    strides = ", ".join(map(str, sorted(set(spans["stride"]) - {1})))
    note = STRIDE_NOTE.format(strides)
    return labels.from_codes(scene, cells.arrow(names)), sizes.to_numpy(), [note] * bool(strides)


def within(outer: "pd.Series[str]", inner: "pd.Series[str] | pd.Series[int]") -> "pd.Series[str]":
    spelled = pd.Series(pd.array(pa.array(inner).cast(cells.TEXT), dtype="str"))
    return spelled.mask(outer != "", outer + "#" + spelled)


def shared_facts(joined: Joined) -> Format:
    """What all the files' formats agree on."""
    formats = [x.format for x in joined.outputs if len(x.frames)] or [Format("")]
    facts = formats[0]._replace(
        step=max(x.step or 1 for x in formats),
        may_skip_frames=all(x.may_skip_frames for x in formats),
    )
    agreed = len({(x.first_frame, x.frame_name) for x in formats}) == 1
    return facts if agreed else facts._replace(first_frame=None, frame_name=None)


def _numbered(
    places: pd.DataFrame, facts: Format, first: float | None, window: int
) -> pd.DataFrame:
    """Each frame's recording, and the steps from its `first` frame."""
    recording, name = places["recording"], places["frame"]
    if facts.frame_name:
        parts = name.str.extract(facts.frame_name).fillna("")
        recording, name = parts["recording"], parts["number"]
    number = (cells.to_numbers(cells.arrow(name)) - (first or 0)) / (facts.step or 1)
    number = np.where((np.abs(number) < 2**53) & ((number >= 0) | (first is None)), number, np.nan)
    if (odd := ~(np.abs(number - number.round()) < 1e-3)).any():
        start = "" if first is None else f" from {first:g}"
        raise ValueError(
            f"--scenes {window} cannot place the frame {places['frame'][odd.argmax()]!r} in a "
            f"window: frames are not numbered in even steps{start}. "
            "List them all with --frames" + ", or give --first-frame" * bool(start)
        )
    return pd.DataFrame({"recording": recording, "number": number.round().astype(np.int64)})


def _refuse_stills(
    joined: Joined, facts: Format, spans: pd.DataFrame, gaps: pd.DataFrame, window: int
) -> None:
    """The frames before a video's first detection count, but a camera's stills start anywhere."""
    late = spans["start"] >= window
    named = joined.places["frame"].str.contains(facts.still_name or "^$").any()
    if late.any() and (named or (late & (2 * spans["start"] > spans["end"])).all()):
        name, start = late.idxmax(), int(spans["start"][late].iloc[0] + (facts.first_frame or 0))
        raise ValueError(
            f"{joined.outputs[0].name}: {name} starts at number {start}, so it may be a camera's "
            f"stills, or a video whose first {start - 1:,} frames had no detection. For stills, "
            "give their folder or list as --frames; for a video, add --first-frame 1"
        )
    longer = gaps["gap"] > np.maximum(
        gaps["recording"].map(spans["end"]) / 2, _LONGEST_PAUSE * window
    )
    if named and longer.any():
        name, gap = gaps[longer].iloc[0][["recording", "gap"]]
        raise ValueError(
            f"{joined.outputs[0].name}: {name} skips {gap - 1:,} numbers, which may be stills that "
            "are elsewhere or frames without a detection. Give the folder or list of the stills "
            "as --frames, or add --first-frame 1 if every number is a frame"
        )


def _gaps(frames: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Between successive frames with the same keys."""
    ordered = frames.sort_values("number", kind="stable")
    gaps = ordered.assign(gap=ordered.groupby(keys, sort=False)["number"].diff())
    return gaps[gaps["gap"] > 0].astype({"gap": np.int64})


def strides_of(joined: Joined, frames: pd.DataFrame, advice: str) -> "pd.Series[int]":
    """Of each recording, where only every nth frame was analysed. Short ones go by the others."""
    name, gaps = joined.outputs[0].name, _gaps(frames, ["recording"])
    stride, luck = _stride(gaps["gap"])
    least = gaps["gap"].min()
    near = (gaps["gap"] <= 1.1 * least + 1).sum()
    uneven = least > stride and near >= max(_FEWEST_UNEVEN_GAPS, len(gaps) / 2)
    if uneven or _STRIDE_SHOWN < luck < _STRIDE_HINTED:
        raise ValueError(
            f"{name}: no two frames with detections are under {least} apart, so either the frames "
            f"between were not analysed or they were all empty. To say which, {advice}"
        )
    if len(joined.detectors) > 1:
        seen = frames.take(joined.frames["place"].to_numpy()).assign(
            detector=joined.frames["detector"].array
        )
        own = _gaps(seen.reset_index(drop=True), ["recording", "detector"]).groupby("detector")[
            "gap"
        ]
        if any(
            x != stride and chance * own.ngroups < _STRIDE_SHOWN for x, chance in own.agg(_stride)
        ):
            raise ValueError(
                f"{name}: the detectors' frames are not equally far apart. Say which frames each "
                "saw in a detector column of --frames"
            )
    pooled = stride if luck <= _STRIDE_SHOWN else 1
    each = gaps.groupby("recording", sort=False)["gap"].agg(_stride)
    strides = each.map(lambda x: x[0] if x[1] * len(each) <= _STRIDE_SHOWN else pooled)
    return strides.reindex(frames["recording"].unique(), fill_value=pooled).astype(np.int64)


def _stride(gaps: "pd.Series[int]") -> tuple[int, float]:
    """The gaps' common divisor, and the chance that the others share the first one's by luck."""
    stride = int(np.gcd.reduce(gaps.to_numpy(), initial=0)) or 1
    return stride, float(stride) ** -max(len(gaps) - 1, 0)


def _ends(last: "pd.Series[int]", longest_gap: float, window: int) -> "pd.Series[int]":
    """A recording ends with its last detection, unless many show that all are equally long."""
    longest = last.max()
    enough = max(_FEWEST_OF_ONE_LENGTH, _LEAST_SHARE_OF_ONE_LENGTH * len(last))
    if (last == longest).sum() < enough:
        return last
    full = np.minimum(last // window * window + window - 1, longest)
    return last.mask(full - last < longest_gap, full)
