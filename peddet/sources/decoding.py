"""From an FFmpeg input to pictures, through PyAV."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import av
import av.logging
import numpy as np
from av.video.reformatter import VideoReformatter

from peddet.errors import PeddetError
from peddet.sources import channels
from peddet.sources.frame import MAX_PIXELS, check_size

Container = av.container.InputContainer

_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")  # FFmpeg would render these as pictures of text
_HARMLESS = "APP fields"  # logged for every frame of many USB cameras' MJPEG
# Before version 19, which drops this argument, PyAV refuses a file whose tags are not UTF-8.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}

# FFmpeg skips or conceals much damage, such as a Matroska file's lost end, and says so only in its log.
if av.logging.get_level() is None:
    av.logging.set_level(av.logging.ERROR)
    logging.getLogger("libav").addHandler(logging.NullHandler())
av.logging.set_skip_repeated(False)


def open_video(
    name: object, target: str | BinaryIO, options: Mapping[str, str] | None = None, timeout: float | None = None
) -> Container:
    """Raises av.FFmpegError if it cannot be opened, and a PeddetError about `name` if it holds no usable video."""
    with av.logging.Capture():  # FFmpeg may log an address with its password
        limits = {"max_pixels": str(2 * MAX_PIXELS), **(options or {})}  # probing decodes some frames
        container = av.open(target, "r", options=limits, timeout=timeout, **_ANY_METADATA)
    try:
        if container.format.name in _TEXT_FORMATS:
            raise PeddetError(name, "not a video", "name a video or image file")
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise PeddetError(name, "holds no video that can be decoded", "name a video or image file")
        decoder = container.streams.video[0].codec_context
        check_size(name, decoder.width, decoder.height)
    except PeddetError:
        container.close()
        raise
    decoder.thread_count = 1
    return container


def pictures(name: object, container: Container) -> Iterator[tuple[np.ndarray, float | None] | None]:
    """Each picture with its time in the stream, and None at each sign of damage."""
    packets, converter, started = container.demux(container.streams.video[0]), _Converter(), False
    while True:
        with av.logging.Capture() as errors:
            try:
                packet: Any = next(packets, None)
            except av.FFmpegError:
                packet = None
                errors.append((av.logging.ERROR, "", "unreadable"))
            try:
                decoded = [] if packet is None else packet.decode()
            except av.FFmpegError:
                decoded = []
                errors.append((av.logging.ERROR, "", "undecodable"))
        logged = any(level <= av.logging.ERROR and _HARMLESS not in text for level, _, text in errors)
        # A stream that is joined between key frames cannot decode until the next one, and is not damaged.
        if (started and logged) or any(part is not None and part.is_corrupt for part in (packet, *decoded)):
            yield None
        for picture in decoded:
            check_size(name, picture.width, picture.height)
            started = True
            yield np.rot90(converter.pixels(picture), round(picture.rotation / 90)), picture.time
        if packet is None:
            return


class _Converter:
    """Keeps FFmpeg's scalers from frame to frame."""

    def __init__(self) -> None:
        self._glance, self._colour, self._grey = (VideoReformatter() for _ in range(3))

    def pixels(self, picture: av.VideoFrame) -> np.ndarray:
        layout = picture.format
        if layout.name.startswith("grayf32"):
            return picture.to_ndarray()
        if not layout.name.startswith("gray"):
            glance = self._glance.reformat(picture, 32, 24, "bgr24", interpolation="POINT", threads=1)
            if channels.is_coloured(glance.to_ndarray()):
                return self._colour.reformat(picture, format="bgr24", threads=1).to_ndarray()
        depth = "gray16le" if max(component.bits for component in layout.components) > 8 else "gray"
        # Calling both ranges full stops FFmpeg from stretching 16..235, which would clip the hottest pixels.
        grey = self._grey.reformat(picture, format=depth, src_color_range="JPEG", dst_color_range="JPEG", threads=1)
        return grey.to_ndarray()
