"""Files that hold one array of frames: numpy's .npy, and TIFF."""

from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError

import numpy as np

from peddet.errors import PeddetError, reading
from peddet.heat import channels
from peddet.sources import tiff
from peddet.sources.frame import Frame, check_size
from peddet.sources.source import Listener, Recording

_TIFF_STARTS = (b"II", b"MM")
_CHANNELS = (1, 3, 4)
_NARROWEST = 16  # pixels: a last axis that is shorter holds channels or frames


class Stack(Recording):
    def count(self) -> int:
        return len(_as_frames(self.path, _mapped(self.path))) if _is_npy(self.path) else tiff.count_pictures(self.path)

    def _read(self, listener: Listener) -> Iterator[Frame]:
        return read_stack(self.path)


def read_stack(path: Path) -> Iterator[Frame]:
    for index, picture in enumerate(pictures(path)):
        is_shaped = picture.size and picture.ndim in (2, 3) and picture.shape[2:] <= (4,)
        if picture.dtype.kind not in "uif" or not is_shaped:
            cause = f"holds {picture.dtype} of shape {picture.shape}, which is no picture"
            raise PeddetError(path, cause, "save frames of numbers with one channel")
        yield Frame(channels.in_usual_type(channels.plain(picture)), index, None, str(path))


def is_stack(path: Path) -> bool:
    # Some cameras' tools write a PNG and call it .tiff.
    with reading(path), path.open("rb") as file:
        return _is_npy(path) or file.read(2) in _TIFF_STARTS


def has_more_than_a_frame(path: Path) -> bool:
    return Stack(path).count() > 1 or (_is_npy(path) and _count_unread(path) > 0)


def pictures(path: Path) -> Iterator[np.ndarray]:
    return _npy_pictures(path) if _is_npy(path) else tiff.pictures(path)


def _is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def _count_unread(path: Path) -> int:
    """The bytes after the first array, as several calls of numpy.save on one file leave."""
    array = _mapped(path)
    with reading(path):
        return path.stat().st_size - array.offset - array.nbytes


def _npy_pictures(path: Path) -> Iterator[np.ndarray]:
    for index in range(len(_as_frames(path, _mapped(path)))):
        yield _as_frames(path, _mapped(path))[index]  # mapped anew, so that the frames already read leave memory
    if unread := _count_unread(path):
        cause = f"has {unread:,} bytes after its first array, which were not read"
        raise PeddetError(path, cause, "stack the frames, and save them with one call of numpy.save")


def _mapped(path: Path) -> np.memmap:
    try:
        with reading(path):
            return np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OverflowError, TokenError, SyntaxError, TypeError):
        cause = "is cut short, or is no .npy array of numbers"
        raise PeddetError(path, cause, "save the frames again with numpy.save") from None


def _as_frames(path: Path, array: np.ndarray) -> np.ndarray:
    """The array with frames on its first axis."""
    if array.ndim in (3, 4) and array.shape[-1] == 2:
        cause = f"has shape {array.shape}, with two channels where a frame has 1, 3 or 4"
        raise PeddetError(path, cause, "keep one; if they are the bytes of 16-bit counts, save array.view('<u2')")
    is_one_frame = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)
    stack = array[None] if is_one_frame else array
    if not _has_frames_first(stack, is_one_frame):
        cause = f"has shape {array.shape}, which is not (frames, height, width)"
        raise PeddetError(path, cause, "put the frames on the first axis")
    check_size(path, stack.shape[2], stack.shape[1])
    return stack


def _has_frames_first(stack: np.ndarray, is_one_frame: bool) -> bool:
    if stack.ndim not in (3, 4) or not stack.size:
        return False
    if stack.ndim == 4:
        return stack.shape[3] in _CHANNELS
    frames, height, width = stack.shape
    if is_one_frame or 0.5 <= width / height <= 4:
        return True
    # Otherwise it may be (height, width, frames).
    return not (1 <= height / frames <= 2 or width < _NARROWEST <= min(frames, height))
