"""Video files, through PyAV."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from peddet.errors import PeddetError, reading
from peddet.sources.frame import Frame, check_size

_REMEDY = "copy or export it again"
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would render these as pictures of text


def count_frames(path: Path) -> int | None:
    """How many frames the header promises, if it says. Fails as `read_video` would on a non-video."""
    with reading(path), path.open("rb") as file, _open(path, file) as container:
        stream = container.streams.video[0]
        if stream.frames:
            return stream.frames
        if container.duration and stream.average_rate:
            return round(container.duration / av.time_base * stream.average_rate)
        return None


def read_video(path: Path) -> Iterator[Frame]:
    """Every frame that decodes. Damage is raised after the last of them."""
    index, start, first_damage = 0, None, None
    # An open file, not a name: FFmpeg would read "12:30.mp4" as a protocol and "%d" as a pattern.
    with reading(path), path.open("rb") as file, _open(path, file) as container:
        for picture in _pictures(container):
            if picture is None:
                first_damage = index if first_damage is None else first_damage
                continue
            check_size(path, picture.width, picture.height)
            start = picture.time if start is None else start
            time = None if picture.time is None else picture.time - start
            yield Frame(_pixels(picture), index, time, str(path))
            index += 1
    if not index:
        raise PeddetError(path, "no frame of this video can be decoded", _REMEDY)
    if first_damage is not None:
        cause = f"damaged or cut short near frame {first_damage}, {index} frames were read"
        raise PeddetError(path, cause, _REMEDY)


def _open(path: Path, file: BinaryIO) -> av.container.InputContainer:
    if not file.peek(1):  # type: ignore[attr-defined]
        raise PeddetError(path, "the file is empty", _REMEDY)
    not_video = PeddetError(path, "not a video, or damaged or cut short", "name a complete video or image file")
    try:
        container = av.open(file, "r", metadata_errors="ignore")
    except (av.FFmpegError, OSError):
        raise not_video from None
    if container.format.name in _TEXT_FORMATS:
        container.close()
        raise not_video
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise PeddetError(path, "holds no video that can be decoded", "name a video or image file")
    container.streams.video[0].thread_count = 1
    return container


def _pictures(container: av.container.InputContainer) -> Iterator[Any]:
    """Decoded pictures, with None at each sign of damage."""
    try:
        for packet in container.demux(container.streams.video[0]):
            if packet.is_corrupt:
                yield None
            try:
                yield from packet.decode()
            except av.FFmpegError:
                yield None
    except av.FFmpegError:
        yield None


def _pixels(picture: av.VideoFrame) -> np.ndarray:
    deep = max(component.bits for component in picture.format.components) > 8
    # Calling both ranges full stops FFmpeg from stretching 16..235, which would clip the hottest pixels.
    grey = picture.reformat(
        format="gray16le" if deep else "gray", src_color_range="JPEG", dst_color_range="JPEG", threads=1
    )
    return np.rot90(grey.to_ndarray(), round(picture.rotation / 90))
