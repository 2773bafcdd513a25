"""Files that hold one array of frames: numpy's .npy, and TIFF."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from peddet.errors import PeddetError, reading
from peddet.sources.heat import colours
from peddet.sources.heat.pixels import MAX_PIXELS, Orientation
from peddet.sources.heat.reader import inverted
from peddet.sources.source import Control, Frame, Recording, check_size

_WHITE_IS_ZERO = 0
_INDEXED_COLOUR = 3
_MOST_VALUES = 4 * MAX_PIXELS  # in a page or a tile
_REMEDY = "copy or export it again"


def count_tiff_pages(path: Path) -> int:
    with _opened(path) as (tiff, _):
        first = tiff.pages[0]
        if _has_frames_as_planes(tiff, first):
            return len(tiff.pages) * first.samplesperpixel
        return max(len(tiff.pages), _count_undeclared(tiff))


def tiff_pages(path: Path) -> Iterator[np.ndarray]:
    """Every picture that can be read. Damage is raised after the last of them."""
    count = 0
    first_damage = None
    with _opened(path) as (tiff, errors):
        for picture in _undeclared(path, tiff) if _count_undeclared(tiff) > 1 else _declared(path, tiff):
            if picture is not None:
                yield picture
                count += 1
            elif first_damage is None:
                first_damage = count
        if errors or first_damage is not None or not count:
            near = count if first_damage is None else first_damage
            raise PeddetError(path, f"damaged or cut short near page {near}, {count} pages were read", _REMEDY)


def _declared(path: Path, tiff: Any) -> Iterator[np.ndarray | None]:
    """The pictures of the pages, and None for each page that cannot be decoded."""
    for page in tiff.pages:
        _check_size(path, page)
        if page.is_reduced and len(tiff.pages) > 1 and (page.index or not tiff.pages[1].is_reduced):  # a thumbnail
            continue
        try:
            pixels = page.asarray(maxworkers=1)
        except (ValueError, RuntimeError):  # tifffile's and the codecs'
            yield None
            continue
        if _has_frames_as_planes(tiff, page):
            yield from (_as_shown(page, plane) for plane in pixels)
        elif page.axes.startswith("S"):
            yield _as_shown(page, np.moveaxis(pixels, 0, -1))
        else:
            yield _as_shown(page, pixels)


def _has_frames_as_planes(tiff: Any, page: Any) -> bool:
    """tifffile writes a stack of three or four frames as the colours of one, unless it is told otherwise."""
    return tiff.is_shaped and page.axes == "SYX" and (page.dtype != np.uint8 or page.samplesperpixel > 4)


def _count_undeclared(tiff: Any) -> int:
    """How many frames follow each other behind a file's only page, as ImageJ writes them past 4 GB."""
    page = tiff.pages[0]
    if len(tiff.pages) > 1 or not page.is_final:
        return 0
    if tiff.is_imagej:
        return int(tiff.imagej_metadata.get("images", 1))
    series = tiff.series[0]
    return series.size // page.size if series.is_truncated else 0


def _undeclared(path: Path, tiff: Any) -> Iterator[np.ndarray | None]:
    page = tiff.pages[0]
    _check_size(path, page)
    for index in range(_count_undeclared(tiff)):
        tiff.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
        content = tiff.filehandle.read(page.nbytes)
        if not content or len(content) < page.nbytes:
            yield None
            return
        yield _as_shown(page, np.frombuffer(content, page.dtype.newbyteorder(tiff.byteorder)).reshape(page.shape))


def _check_size(path: Path, page: Any) -> None:
    check_size(path, page.imagewidth, page.imagelength)
    if max(page.size, math.prod(page.chunks)) > _MOST_VALUES:
        cause = f"claims a page of shape {page.shape} in parts of {page.chunks}, which is no picture"
        raise PeddetError(path, cause, "export it again, with one channel")


def _as_shown(page: Any, pixels: np.ndarray) -> np.ndarray:
    """The right way up, with white high and colour in BGR order."""
    if page.photometric == _WHITE_IS_ZERO:
        pixels = inverted(pixels)
    elif page.photometric == _INDEXED_COLOUR:
        pixels = page.colormap.T[pixels]
    if pixels.shape[2:] in ((3,), (4,)):
        pixels = pixels[..., 2::-1]
    return Orientation.from_exif(page.tags.valueof("Orientation", 1)).applied(pixels)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, list[logging.LogRecord]]]:
    """The open file, and the errors so far: tifffile only logs that a chain of pages breaks off."""
    import tifffile

    errors = BufferingHandler(capacity=2**31)
    errors.setLevel(logging.ERROR)
    tifffile.logger().addHandler(errors)
    try:
        with reading(path), path.open("rb") as file, tifffile.TiffFile(file) as tiff:
            yield tiff, errors.buffer
    except PeddetError:
        raise
    except Exception:  # tifffile meets a damaged tag with whatever error its arithmetic happens to raise
        raise PeddetError(path, "damaged or cut short", _REMEDY) from None
    finally:
        tifffile.logger().removeHandler(errors)


_TIFF_STARTS = (b"II", b"MM")
_CHANNELS = (1, 3, 4)
_NARROWEST = 16  # pixels: a last axis that is shorter holds channels or frames


class Stack(Recording):
    def count(self) -> int:
        return len(_as_frames(self.path, _mapped(self.path))) if _is_npy(self.path) else count_tiff_pages(self.path)

    def _read(self, control: Control) -> Iterator[Frame]:
        return read_stack(self.path)


def read_stack(path: Path) -> Iterator[Frame]:
    for index, picture in enumerate(pictures(path)):
        is_shaped = picture.size and picture.ndim in (2, 3) and picture.shape[2:] <= (4,)
        if picture.dtype.kind not in "uif" or not is_shaped:
            cause = f"holds {picture.dtype} of shape {picture.shape}, which is no picture"
            raise PeddetError(path, cause, "save frames of numbers with one channel")
        yield Frame(colours.in_usual_type(colours.plain(picture)), index, None, str(path))


def is_stack(path: Path) -> bool:
    # Some cameras' tools write a PNG and call it .tiff.
    with reading(path), path.open("rb") as file:
        return _is_npy(path) or file.read(2) in _TIFF_STARTS


def has_more_than_a_frame(path: Path) -> bool:
    return Stack(path).count() > 1 or (_is_npy(path) and _count_unread(path) > 0)


def pictures(path: Path) -> Iterator[np.ndarray]:
    return _npy_pictures(path) if _is_npy(path) else tiff_pages(path)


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
