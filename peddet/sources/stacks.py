"""Files that hold one array of frames: TIFF pages and numpy's .npy."""

import logging
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from peddet.errors import PeddetError, reading
from peddet.sources import channels
from peddet.sources.frame import Frame, check_size

_TIFF_STARTS = (b"II", b"MM")
_REMEDY = "copy or export it again"


def is_stack(path: Path) -> bool:
    # Some cameras' tools write a PNG and call it .tiff.
    with reading(path), path.open("rb") as file:
        return path.suffix.lower() == ".npy" or file.read(2) in _TIFF_STARTS


def count_frames(path: Path) -> int:
    if path.suffix.lower() == ".npy":
        return len(_mapped(path))
    with _tiff(path) as (tiff, _):
        return len(tiff.pages)


def read_stack(path: Path) -> Iterator[Frame]:
    """Every frame that can be read. Damage is raised after the last of them."""
    pictures = _npy_frames(path) if path.suffix.lower() == ".npy" else _tiff_pages(path)
    for index, picture in enumerate(pictures):
        shaped = picture.size and picture.ndim in (2, 3) and picture.shape[2:] <= (4,)
        if picture.dtype.kind not in "uif" or not shaped:
            cause = f"holds {picture.dtype} of shape {picture.shape}, which is no picture"
            raise PeddetError(path, cause, "save frames of numbers with one channel")
        picture = channels.plain(picture)
        usual = picture.dtype.name in ("uint8", "uint16", "int16")
        yield Frame(picture.astype(picture.dtype.name if usual else np.float32), index, None, str(path))


def _npy_frames(path: Path) -> Iterator[np.ndarray]:
    for index in range(len(_mapped(path))):
        yield _mapped(path)[index]  # mapped anew, so that the frames already read leave memory


def _mapped(path: Path) -> np.ndarray:
    """The file's array, with frames on its first axis."""
    try:
        with reading(path):
            array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, OverflowError, TokenError):
        cause = "is cut short, or is no .npy array of numbers"
        raise PeddetError(path, cause, "save the frames again with numpy.save") from None
    stack = array[None] if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4)) else array
    frames_last = stack.ndim == 3 and 1 <= stack.shape[1] / max(len(stack), 1) <= 2 and not _frame_shaped(stack[0])
    if stack.ndim not in (3, 4) or not stack.size or frames_last:
        cause = f"has shape {array.shape}, which is not (frames, height, width)"
        raise PeddetError(path, cause, "put the frames on the first axis")
    check_size(path, stack.shape[2], stack.shape[1])
    return stack


def _frame_shaped(array: np.ndarray) -> bool:
    return 0.5 <= array.shape[1] / array.shape[0] <= 4


def _tiff_pages(path: Path) -> Iterator[np.ndarray]:
    count, first_damage = 0, None
    with _tiff(path) as (tiff, errors):
        for page in tiff.pages:
            check_size(path, page.imagewidth, page.imagelength)
            if page.is_reduced and count:  # a thumbnail
                continue
            try:
                picture = _as_shown(page)
            except (ValueError, RuntimeError):  # tifffile's and the codecs'
                first_damage = count if first_damage is None else first_damage
                continue
            yield picture
            count += 1
        if errors or first_damage is not None or not count:
            near = count if first_damage is None else first_damage
            raise PeddetError(path, f"damaged or cut short near page {near}, {count} pages were read", _REMEDY)


def _as_shown(page: Any) -> np.ndarray:
    """A page's pixels the right way up, with white high and colour in BGR order."""
    pixels = page.asarray(maxworkers=1)
    if page.axes.startswith("S"):
        pixels = np.moveaxis(pixels, 0, -1)
    if page.photometric == 0:  # TIFF's "white is zero"
        pixels = -pixels if pixels.dtype.kind == "f" else ~pixels
    elif page.photometric == 3:  # indexed colour
        pixels = page.colormap.T[pixels]
    if pixels.ndim == 3:
        pixels = pixels[..., 2::-1] if pixels.shape[2] in (3, 4) else pixels
    orientation = page.tags.valueof("Orientation", 1)
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


@contextmanager
def _tiff(path: Path) -> Iterator[tuple[Any, list[logging.LogRecord]]]:
    """The open file, and the errors so far: tifffile only logs that a chain of pages breaks off."""
    import tifffile

    errors = BufferingHandler(capacity=2**31)
    errors.setLevel(logging.ERROR)
    tifffile.logger().addHandler(errors)
    try:
        with reading(path), path.open("rb") as file, tifffile.TiffFile(file) as tiff:
            yield tiff, errors.buffer
    except (tifffile.TiffFileError, ValueError, TypeError, IndexError, struct.error):
        raise PeddetError(path, "damaged or cut short", _REMEDY) from None
    finally:
        tifffile.logger().removeHandler(errors)
