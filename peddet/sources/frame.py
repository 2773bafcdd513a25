"""One picture from a source."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from peddet.errors import PeddetError
from peddet.heat.pixels import MAX_PIXELS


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
