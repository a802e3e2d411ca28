"""The user's videos, sounds and pictures: which file is whose, and a frame or a clip of it."""

import contextlib
import functools
import io
import os
import re
import wave
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from metajax.io import files
from metajax.io.detectors import paths

if TYPE_CHECKING:
    from av.container import InputContainer
    from PIL.Image import Image

VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")
SOUNDS = (".wav", ".flac", ".mp3", ".ogg", ".m4a", ".opus", ".aif", ".aiff")
_SAMPLE_RATE = 24_000


class Media:
    """A file or a folder. Names are only ever looked up among its files."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        root = Path(path)
        if not root.exists():
            raise ValueError(f"--media {root}: there is no such file or folder")
        present = files.files_in(root) if root.is_dir() else [root]
        self._pictures, self._recordings = (
            {
                x.relative_to(root if root.is_dir() else root.parent).as_posix(): x
                for x in present
                if x.suffix.lower() in kinds
            }
            for kinds in (paths.IMAGES, VIDEOS + SOUNDS)
        )
        if not self._pictures and not self._recordings:
            raise ValueError(
                f"--media {root}: expected a video, a sound, or a folder of such or of pictures"
            )

    def recordings(self, names: Sequence[str], *, alone: bool) -> list[Path | None]:
        """If there is one recording and one file, they go together whatever their names."""
        if alone and len(self._recordings) == 1:
            return [*self._recordings.values()] * len(names)
        return _look_up(
            names, {str(Path(x).with_suffix("")): y for x, y in self._recordings.items()}
        )

    def picture(self, recording: str, frame: str, *, alone: bool) -> Path | None:
        """By its name, or by the number at the end of it, as in `clip/frame_0012.jpg`."""
        names = [f"{recording}/{frame}", *([frame] if alone or not frame.isdigit() else [])]
        found = _look_up(names, self._pictures)
        if frame.isdigit():
            own = self._numbered.get(int(frame), [])
            named = [x for owners, x in own if Path(recording).stem in owners]
            found += next((x for x in (named, [x for _, x in own] * alone) if len(x) == 1), [])
        return next(filter(None, found), None)

    @functools.cached_property
    def _numbered(self) -> dict[int, list[tuple[tuple[str, ...], Path]]]:
        found: dict[int, list[tuple[tuple[str, ...], Path]]] = {}
        for path in self._pictures.values():
            if parts := re.fullmatch(r"(.*?)[-_. ]*(\d+)", path.stem):
                owners = parts[1], *path.parts[-3:-1]
                found.setdefault(int(parts[2]), []).append((owners, path))
        return found


def frame_rate(path: Path) -> float | None:
    if path.suffix.lower() in SOUNDS:
        return None
    with _opened(path) as file:
        return float(file.streams.video[0].average_rate or 0) or None


def still(path: Path) -> Image:
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as picture:
            return ImageOps.exif_transpose(picture).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path} is not a readable picture: {error}") from None


def frames(path: Path, numbers: Sequence[int]) -> dict[int, Image]:
    """Counted from 0 in the order shown, whatever the frame rate does. Some may not exist."""
    found = {}
    with _opened(path) as file:
        stream = file.streams.video[0]
        packets = (x for x in file.demux(stream) if x.size and not x.is_discard)
        times = sorted(x.dts or 0 if x.pts is None else x.pts for x in packets)
        for number in sorted({x for x in numbers if 0 <= x < len(times)}):
            file.seek(times[number], stream=stream)
            later = (x for x in file.decode(stream) if (x.pts or 0) >= times[number])
            if (frame := next(later, None)) is not None:
                found[number] = frame.to_image().rotate(frame.rotation, expand=True)
    return found


def sound(path: Path, start: float, seconds: float) -> bytes:
    """A clip as a WAV file. Empty if the recording ends before it."""
    import av

    parts, begins, first = [], None, round(start * _SAMPLE_RATE)
    with _opened(path) as file:
        stream, resampler = file.streams.audio[0], av.AudioResampler("s16", "mono", _SAMPLE_RATE)
        file.seek(int(max(start - 1, 0) * av.time_base))
        for piece in file.decode(stream):
            if (time := piece.time or 0) > start + seconds:
                break
            begins = round(time * _SAMPLE_RATE) if begins is None else begins
            parts += [x.to_ndarray()[0] for x in resampler.resample(piece)]
    samples = np.concatenate([np.zeros(0, np.int16), *parts])[max(first - (begins or 0), 0) :]
    if not len(samples):
        return b""
    content = io.BytesIO()
    with wave.open(content, "wb") as out:
        out.setparams((1, 2, _SAMPLE_RATE, 0, "NONE", ""))
        out.writeframes(samples[: round(seconds * _SAMPLE_RATE)].tobytes())
    return content.getvalue()


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    import av

    try:
        # A playlist in a video's clothing could otherwise name an address.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as file:
            yield file
    except (av.FFmpegError, IndexError) as error:
        cause = error.strerror if isinstance(error, av.FFmpegError) else "it has no such stream"
        raise ValueError(f"{path} is not a readable video or sound: {cause}") from None


def _look_up(names: Sequence[str], among: dict[str, Path]) -> list[Path | None]:
    places = paths.places_among(pd.Series(names, dtype=str), pd.Index(list(among), dtype=str))
    found = [*among.values(), None]
    return [found[x] for x in places]
