"""One picture from a source."""

from dataclasses import dataclass

import numpy as np

from peddet.errors import PeddetError

MAX_PIXELS = 8192 * 4096


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame as the camera stored it, reduced to one channel."""

    image: np.ndarray
    """(height, width): uint8, or the source's own deeper type."""
    index: int
    """Counts from 0 within a video, folder or glob."""
    time: float | None
    """Seconds from the first frame, or None for stills and for video without timestamps."""
    source: str
    """The video or image file that holds the frame."""


def check_size(path: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        cause = f"a {width}x{height} frame is past the limit of {MAX_PIXELS:,} pixels"
        raise PeddetError(path, cause, "scale it down")
