"""H.264 that a browser plays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from peddet.errors import UsageError, writing
from peddet.files import atomic

DEFAULT_RATE = 30  # frames a second, for pictures that have no time of their own
_TICKS = 90_000  # a second
# Any slower preset costs a third of what detection does. Deblocking is cheap, and keeps the labels clean.
_X264 = {"preset": "ultrafast", "crf": "25", "deblock": "0:0"}


AddPicture = Callable[[np.ndarray, float | None], None]  # takes a BGR picture and its time in seconds


@contextmanager
def video_writer(path: Path, threads: int = 1) -> Iterator[AddPicture]:
    """Yields a function that adds a picture. The first picture sets the size."""
    with atomic.drafting(path) as draft:
        with encoding(draft, threads) as add:
            yield add
        draft.close()
        draft.publish()


@contextmanager
def encoding(draft: atomic.Draft, threads: int) -> Iterator[AddPicture]:
    """`video_writer` for a draft that the caller publishes."""
    if not draft.is_hidden:
        raise UsageError(draft.path, "is no ordinary file, and an MP4 cannot be written in one pass", "name a file")
    # faststart reopens the file by name, to move the index to the front.
    with writing(draft.path), av.open(draft.file.name, "w", format="mp4", options={"movflags": "+faststart"}) as mp4:
        encoder = _Encoder(mp4, threads)
        yield encoder.add
        encoder.finish()


class _Encoder:
    def __init__(self, container: av.container.OutputContainer, threads: int) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", DEFAULT_RATE, _X264)
        self._codec = self._stream.codec_context
        self._codec.pix_fmt = "yuv420p"
        self._stream.time_base = self._codec.time_base = Fraction(1, _TICKS)
        self._codec.thread_count = threads
        self._latest: int | None = None
        self._interval = _TICKS // DEFAULT_RATE

    def add(self, picture: np.ndarray, time: float | None) -> None:
        if self._latest is None:
            self._codec.height, self._codec.width = (side + side % 2 for side in picture.shape[:2])
        planar = cv2.cvtColor(_fitted(picture, self._codec.width, self._codec.height), cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(np.asarray(planar, np.uint8), format="yuv420p")
        frame.time_base, frame.pts = self._codec.time_base, self._tick(time)
        self._mux(frame)

    def finish(self) -> None:
        if self._latest is not None:
            self._mux(None)

    def _tick(self, time: float | None) -> int:
        tick = 0 if time is None else round(time * _TICKS)
        if self._latest is not None:
            if tick > self._latest:
                self._interval = tick - self._latest
            tick = self._latest + self._interval  # a missing or backward time keeps the pace
        self._latest = tick
        return tick

    def _mux(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._interval  # only the last one's is used, and without it that frame is lost
            self._container.mux(packet)


def _fitted(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """Pad to the video's even size, first scaling a picture of another size to fit."""
    if picture.shape[:2] == (height, width):
        return picture
    scale = min(width / picture.shape[1], height / picture.shape[0])
    if not (0 <= width - picture.shape[1] <= 1 and 0 <= height - picture.shape[0] <= 1):
        size = (max(1, int(picture.shape[1] * scale)), max(1, int(picture.shape[0] * scale)))
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(picture, 0, height - picture.shape[0], 0, width - picture.shape[1], cv2.BORDER_CONSTANT)
