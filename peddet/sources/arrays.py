"""Frames that a program hands over as arrays."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from peddet.heat.pixels import MAX_PIXELS
from peddet.sources.frame import Frame
from peddet.sources.source import Listener, Source

ArrayItem = np.ndarray | tuple[np.ndarray, float | None] | Frame

_CHANNELS = ((), (1,), (3,), (4,))  # what may follow the height and width in a frame's shape


class Arrays(Source):
    """An iterable of arrays, of (array, seconds) pairs or of Frames, which is taken as one video."""

    name = "arrays"

    def __init__(self, items: Iterable[ArrayItem]) -> None:
        if isinstance(items, np.ndarray) and items.shape[2:] in _CHANNELS:
            raise TypeError(f"expected several frames, got one of shape {items.shape}; call the detector on it")
        self._items = iter(items)

    def _read(self, listener: Listener) -> Iterator[Frame]:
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
