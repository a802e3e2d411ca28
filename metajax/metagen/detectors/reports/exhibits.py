"""The pictures or sound of the cases on a page."""

import base64
import collections
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from metajax.io import media
from metajax.io.media import Media

_LARGEST_PICTURE, _BOX_COLOUR = (720, 540), "#E69F00"
_CONTEXT_SECONDS, _LONGEST_CLIP = 1.0, 12.0


class Moment(NamedTuple):
    """A frame to show."""

    recording: str
    frame: str
    """Its picture's name, or its number."""
    place: float
    """How many frames of its recording come before it; NaN if that is unknown."""
    seconds: tuple[float, float] | None = None
    """When it starts, and how long it lasts."""
    box: Sequence[float] = ()


class Exhibit(NamedTuple):
    kind: str
    """"picture", "sound", or "missing" with the reason as its caption."""
    caption: str
    address: str = ""


def gather(moments: Sequence[Moment], files: Media, *, alone: bool) -> list[Exhibit]:
    """`alone` says that the result has one recording."""
    paths = files.recordings([x.recording for x in moments], alone=alone)
    wanted = collections.defaultdict(list)
    for moment, path in zip(moments, paths, strict=True):
        if path and path.suffix.lower() in media.VIDEOS and math.isfinite(moment.place):
            wanted[path].append(round(moment.place))
    stills = {path: media.frames(path, numbers) for path, numbers in wanted.items()}

    def exhibit(moment: Moment, path: Path | None) -> Exhibit:
        if picture := files.picture(moment.recording, moment.frame, alone=alone):
            return _picture(media.still(picture), moment, picture.name)
        if path is None:
            return Exhibit("missing", f"--media has no file for {moment.recording}, {moment.frame}")
        if path not in stills or not math.isfinite(moment.place):
            return _sound(path, moment)
        if (frame := stills[path].get(round(moment.place))) is None:
            return Exhibit("missing", f"{path.name} has no frame {moment.frame}")
        return _picture(frame, moment, f"{path.name}, frame {moment.frame}")

    return list(map(exhibit, moments, paths, strict=True))


def _picture(picture: Image.Image, moment: Moment, caption: str) -> Exhibit:
    small = picture.copy()
    small.thumbnail(_LARGEST_PICTURE)
    if moment.box and all(map(math.isfinite, moment.box)):
        in_shares = max(moment.box) < 2
        scale = small.size if in_shares else (small.width / picture.width,) * 2
        across, down = (sorted(x * scale[axis] for x in moment.box[axis::2]) for axis in (0, 1))
        ImageDraw.Draw(small).rectangle(
            (across[0], down[0], across[1], down[1]), None, _BOX_COLOUR, 3
        )
    content = io.BytesIO()
    small.save(content, "JPEG", quality=80)
    return Exhibit("picture", caption, _address("image/jpeg", content.getvalue()))


def _sound(path: Path, moment: Moment) -> Exhibit:
    if moment.seconds is None:
        start, length = 0.0, _LONGEST_CLIP
        caption = f"The start of {path.name}. The time of this frame is unknown."
    else:
        at, lasting = moment.seconds
        start = max(at - _CONTEXT_SECONDS, 0)
        length = min(at - start + lasting + _CONTEXT_SECONDS, _LONGEST_CLIP)
        span = f"from {at - start:.3g} to {at - start + lasting:.3g} s"
        caption = f"{path.name}: the frame is {span} of this clip"
    if clip := media.sound(path, start, length):
        return Exhibit("sound", caption, _address("audio/wav", clip))
    return Exhibit("missing", f"{path.name} ends before this frame")


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
