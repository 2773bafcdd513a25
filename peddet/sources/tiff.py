"""TIFF files of one page or many."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from peddet.errors import PeddetError, reading
from peddet.heat.pixels import MAX_PIXELS, Orientation
from peddet.heat.reader import inverted
from peddet.sources.frame import check_size

_WHITE_IS_ZERO = 0
_INDEXED_COLOUR = 3
_MOST_VALUES = 4 * MAX_PIXELS  # in a page or a tile
_REMEDY = "copy or export it again"


def count_pictures(path: Path) -> int:
    with _opened(path) as (tiff, _):
        first = tiff.pages[0]
        if _has_frames_as_planes(tiff, first):
            return len(tiff.pages) * first.samplesperpixel
        return max(len(tiff.pages), _count_undeclared(tiff))


def pictures(path: Path) -> Iterator[np.ndarray]:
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
