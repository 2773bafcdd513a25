"""Video files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from peddet.errors import PeddetError, reading
from peddet.sources import decoding
from peddet.sources.frame import Frame

_REMEDY = "copy or export it again"


def count_frames(path: Path) -> int | None:
    """How many frames the header promises, if it says. Fails as `read_video` would on a non-video."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        if stream.frames:
            return stream.frames
        if container.duration and stream.average_rate:
            return round(container.duration / av.time_base * stream.average_rate)
        return None


def read_video(path: Path) -> Iterator[Frame]:
    """Every frame that decodes. Damage is raised after the last of them."""
    with _opened(path) as container:
        yield from _frames(str(path), container)


def _frames(name: str, container: decoding.Container) -> Iterator[Frame]:
    index, start, time, first_damage = 0, None, None, ""
    for picture in decoding.pictures(name, container):
        if picture is None:
            first_damage = first_damage or f"frame {index}" + (f" ({time:.1f} s)" if time else "")
            continue
        image, stamp = picture
        start = stamp if start is None else start
        time = None if stamp is None or start is None else stamp - start
        yield Frame(image, index, time, name)
        index += 1
    if not index:
        raise PeddetError(name, "no frame of this video can be decoded", _REMEDY)
    if first_damage:
        raise PeddetError(name, f"damaged or cut short near {first_damage}, {index} frames were read", _REMEDY)


@contextmanager
def _opened(path: Path) -> Iterator[decoding.Container]:
    # An open file, not a name: FFmpeg would read "12:30.mp4" as a protocol and "%d" as a pattern.
    with reading(path), path.open("rb") as file:
        if not file.peek(1):
            raise PeddetError(path, "the file is empty", _REMEDY)
        try:
            container = decoding.open_video(path, file)
        except (av.FFmpegError, OSError):
            remedy = "name a complete video or image file; an MP4 whose recording was not closed has no index"
            raise PeddetError(path, "not a video, or damaged or cut short", remedy) from None
        with container:
            yield container
