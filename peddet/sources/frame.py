"""One picture from a source."""

from dataclasses import dataclass, field

import numpy as np

from peddet.errors import PeddetError

MAX_PIXELS = 8192 * 4096


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame as the camera stored it."""

    image: np.ndarray
    """(height, width) of uint8 or the source's own deeper type, or (height, width, 3) BGR if it is in colour."""
    index: int
    """Counts from 0 within a video, folder or glob. A live source skips the numbers of the frames it drops."""
    time: float | None
    """Seconds from the first frame, or None for stills and for video without timestamps."""
    source: str
    """The file that holds the frame, or a live source's name without its password."""
    radiometric: bool = field(default=False, kw_only=True)
    """True if `image` is the temperature that was embedded in a picture, to which no palette applies."""


def check_size(path: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        cause = f"a {width}x{height} frame is past the limit of {MAX_PIXELS:,} pixels"
        raise PeddetError(path, cause, "scale it down")
