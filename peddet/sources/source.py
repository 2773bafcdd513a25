"""A frame, what every source of frames offers, and the source of the arrays that a program hands over."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from peddet.errors import PeddetError, warn, without_repeats
from peddet.sources.heat import counts
from peddet.sources.heat.pixels import MAX_PIXELS


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a source, the right way up and at the camera's own depth.

    Args:
        image: a (height, width) array of uint8 or the source's own deeper type, or (height, width, 3) BGR if it
            is in colour.
        index: counts from 0 within a video, folder or glob. A live source skips the numbers of dropped frames.
        time: seconds from the first frame, or None for stills and for video without timestamps.
        source: the file that holds the frame, or a live source's name without its secrets.
        radiometric: True if `image` holds a FLIR file's temperatures, to which no palette applies.
        pixel_aspect: a pixel's width over its height. Boxes are always in the pixels of `image`.

    Example:
        >>> import peddet
        >>> frame, found = next(peddet.Detector().stream("sample_data/synthetic-street.mp4"))
        >>> frame.index, frame.time, frame.image.shape
        (0, 0.0, (256, 320))
    """

    image: np.ndarray
    index: int
    time: float | None
    source: str
    radiometric: bool = field(default=False, kw_only=True)
    pixel_aspect: float = field(default=1.0, kw_only=True)


class Silence(Frame):
    """A live source's latest frame again, at a later time, because no other has come."""


class Picture(NamedTuple):
    """A frame before it has a number, with the time that its container gives it."""

    image: np.ndarray
    time: float | None
    pixel_aspect: float = 1.0


def check_size(path: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        cause = f"a {width}x{height} frame is past the limit of {MAX_PIXELS:,} pixels"
        raise PeddetError(path, cause, "scale it down")


@dataclass(frozen=True, eq=False)
class StampedFrame(Frame):
    """A frame from ROS. It keeps its message's header, so that results can be matched with it."""

    stamp: int = field(kw_only=True)  # nanoseconds
    frame_id: str = field(kw_only=True)
    recorded: int = field(kw_only=True)  # when the recorder got it, in nanoseconds


UNTIMED_RATE = 30  # frames a second, for those that have no time of their own


class Excerpt:
    """The stretches of a source that are wanted, each from its start up to but not including its end.

    They are in seconds from the first frame. `fps` replaces the frames' own times, so with 1 they are frame numbers.
    """

    def __init__(self, stretches: Iterable[tuple[float, float]], fps: float | None = None) -> None:
        self._fps = fps
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in sorted(stretches):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def holds(self, index: int, time: float | None, ahead: float = 0) -> bool:
        """Whether a frame is wanted, or one that comes within so many seconds after it."""
        seconds = self._seconds(index, time)
        stretch = bisect_right(self._ends, seconds)
        return stretch < len(self._ends) and self._starts[stretch] <= seconds + ahead

    def is_over(self, index: int, time: float | None) -> bool:
        return not self._ends or self._seconds(index, time) >= self._ends[-1]

    def _seconds(self, index: int, time: float | None) -> float:
        if self._fps or time is None:
            time = index / (self._fps or UNTIMED_RATE)
        return round(time, 6)  # as results give it


def _raise(error: PeddetError) -> None:
    raise error


@dataclass(frozen=True)
class Control:
    """How a reader steers a source."""

    on_error: Callable[[PeddetError], None] = _raise  # if it returns, the other files still come
    stop: Event = field(default_factory=Event)  # ends the wait for a live frame
    excerpt: Excerpt | None = None  # its frames keep their numbers and times. A source may skip decoding the others


class Source(ABC):
    """Frames whose numbers count together."""

    name: str  # what outputs are called after
    files: tuple[Path, ...] = ()
    is_video = True
    is_live = False
    is_bag = False
    notice: tuple[str, str] | None = None  # a subject and a message, to be said before the first frame

    def count(self) -> int | None:
        return None

    def frames(self, control: Control | None = None, *, with_silences: bool = False) -> Iterator[Frame]:
        control = control or Control()
        if self.notice:
            warn(*self.notice)
        frames = self._read(control)
        if not with_silences:
            frames = (frame for frame in frames if not isinstance(frame, Silence))
        if control.excerpt:
            frames = self._within(control.excerpt, frames)
        try:
            yield from without_repeats(_undisguised(frame) for frame in frames)
        except PeddetError as error:
            control.on_error(error)

    @abstractmethod
    def _read(self, control: Control) -> Iterator[Frame]: ...

    def _within(self, excerpt: Excerpt, frames: Iterator[Frame]) -> Iterator[Frame]:
        has_any = False
        for frame in frames:
            if excerpt.is_over(frame.index, frame.time):
                break
            if excerpt.holds(frame.index, frame.time):
                has_any = True
                yield frame
        if not has_any:
            subject = self.files[0] if len(self.files) == 1 else self.name
            raise PeddetError(subject, "has no frame in that time", "count --start and --end from its first frame")


def _undisguised(frame: Frame) -> Frame:
    """Corrected at the source, so that whatever draws or saves the frame sees what the detector does."""
    image = counts.undisguised(counts.single_frame(frame.image, frame.source), frame.source)
    return frame if image is frame.image else replace(frame, image=image)


class Recording(Source):
    """One file of several frames. It gives every frame that can be read, and raises damage after the last of them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.stem
        self.files = (path,)


ArrayItem = np.ndarray | tuple[np.ndarray, float | None] | Frame

_CHANNELS = ((), (1,), (3,), (4,))  # what may follow the height and width in a frame's shape


class Arrays(Source):
    """An iterable of arrays, of (array, seconds) pairs or of Frames, which is taken as one video."""

    name = "arrays"

    def __init__(self, items: Iterable[ArrayItem]) -> None:
        if isinstance(items, np.ndarray) and items.shape[2:] in _CHANNELS:
            raise TypeError(f"expected several frames, got one of shape {items.shape}; call the detector on it")
        self._items = iter(items)

    def _read(self, control: Control) -> Iterator[Frame]:
        for index, item in enumerate(self._items):
            if isinstance(item, Frame):
                yield replace(item, image=checked_array(item.image))
            elif isinstance(item, tuple | list) and len(item) == 2:
                yield Frame(checked_array(item[0]), index, _checked_time(item[1]), self.name)
            elif isinstance(item, np.ndarray):
                yield Frame(checked_array(item), index, None, self.name)
            else:
                cause = f"expected arrays or (array, seconds) pairs, got {type(item).__name__}"
                raise TypeError(f"{cause}; for several files, name their folder or a glob")


def checked_array(frame: np.ndarray) -> np.ndarray:
    if not isinstance(frame, np.ndarray):
        raise TypeError(f"expected a numpy array, got {type(frame).__name__}; for files use Detector.stream")
    if frame.dtype.kind != "f" and frame.dtype.name not in ("uint8", "uint16", "int16"):
        raise TypeError(f"expected uint8, uint16, int16 or floats, got {frame.dtype}; convert it with astype")
    if not frame.size:
        raise ValueError(f"expected a frame of shape (height, width), got an empty array of shape {frame.shape}")
    if frame.ndim < 2 or frame.shape[2:] not in _CHANNELS:
        raise ValueError(f"expected one frame of shape (height, width), got {frame.shape}")
    if frame.shape[0] * frame.shape[1] > MAX_PIXELS:
        raise ValueError(f"expected at most {MAX_PIXELS:,} pixels, got shape {frame.shape}; scale it down")
    if type(frame) is not np.ndarray and np.ma.is_masked(frame):
        return np.ma.filled(frame.astype(np.result_type(frame.dtype, np.float32)), np.nan)
    return np.asarray(frame)


def _checked_time(seconds: float | None) -> float | None:
    if seconds is None:
        return None
    if not math.isfinite(seconds):
        raise ValueError(f"expected a finite number of seconds, got {seconds}")
    return float(seconds)
