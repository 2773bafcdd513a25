"""The double frames of InfiRay's cameras and their kin: a grey YUYV picture, with its raw counts below or above it.

Each driver and recorder calls those bytes something else, and some convert them.
"""

import numpy as np

from peddet.errors import Notify
from peddet.heat import channels

NO_CHROMA = 128  # every second byte of a grey picture
PROPORTIONS = (1.4, 1.7)  # the height over the width of two frames, one above the other
WRAP = 128  # levels between neighbours, where the counts' low byte has gone round

_LINES = np.linspace(0, 0.46, 12)  # of the height, which are looked at in each half. Rows of telemetry may follow


def single(image: np.ndarray, notify: Notify) -> np.ndarray:
    """The counts of a double frame or, if a conversion has spoiled them, its picture. Any other image as it is."""
    if min(image.shape[:2]) < 2 * len(_LINES):
        return image
    halves = image[: len(image) // 2], image[len(image) // 2 :]
    rows = (_LINES * len(image)).astype(int)
    if image.ndim == 2 and (image.dtype.type in (np.uint16, np.int16) or _may_be_bytes(image)) and _has_chroma(image):
        for picture, counts in (halves, halves[::-1]):
            if _is_picture_of(picture[rows], counts[rows]):
                notify("holds a picture and its raw 16-bit counts, one above the other; the counts are read")
                return counts if image.dtype.itemsize == 2 else np.ascontiguousarray(counts).view("<u2")
    if image.dtype == np.uint8 and PROPORTIONS[0] <= len(image) / image.shape[1] <= PROPORTIONS[1]:
        for picture, counts in (halves, halves[::-1]):
            if _is_spoiled(counts[rows]) and _is_grey_picture(picture[rows]):
                notify("holds a picture and raw counts that a conversion has spoiled; only the picture is read")
                return channels.plain(picture)
    return image


def _may_be_bytes(image: np.ndarray) -> bool:
    """Saved as 8 bits at twice the width."""
    return image.dtype == np.uint8 and image.shape[1] % 2 == 0


def _has_chroma(image: np.ndarray) -> bool:
    """A quick first look. In a double frame, a quarter of all bytes are grey's chroma."""
    lines = np.ascontiguousarray(image[:: len(image) // len(_LINES)]).view(np.uint8)
    return int(np.count_nonzero(lines == NO_CHROMA)) > 0.1 * lines.size


def _is_picture_of(picture: np.ndarray, counts: np.ndarray) -> bool:
    """Whether one byte of each pair is grey's chroma throughout the picture, and nowhere near it in the counts."""
    picture, counts = (np.ascontiguousarray(half).view(np.uint8) for half in (picture, counts))
    for place in (0, 1):
        chroma, same_byte = picture[:, place::2], counts[:, place::2]
        if _is_all_grey(chroma) and not _is_all_grey(picture[:, 1 - place :: 2]):
            # A scene of counts near 32,768 crosses gradually into the next high byte.
            return bool((abs(same_byte.astype(int) - NO_CHROMA) <= 1).mean() < 0.2)
    return False


def _is_all_grey(values: np.ndarray) -> bool:
    return int(np.count_nonzero(values == NO_CHROMA)) > 0.99 * values.size


def _is_spoiled(lines: np.ndarray) -> bool:
    """Counts that were taken for YUYV are green all over, or in grey, wrap round along most lines."""
    if lines.ndim == 3 and lines.shape[2] >= 3:
        green = lines[..., 1].astype(int) - np.maximum(lines[..., 0], lines[..., 2])
        if (green > channels.DRIFT).mean() > 0.9:
            return True
    return _share_that_wraps(lines) >= 0.75


def _is_grey_picture(lines: np.ndarray) -> bool:
    is_grey = lines.ndim == 2 or lines.shape[2] < 3 or not channels.is_coloured(lines[..., :3])
    return is_grey and _share_that_wraps(lines) < 0.25


def _share_that_wraps(lines: np.ndarray) -> float:
    steps = abs(np.diff(np.atleast_3d(lines)[..., 0].astype(int), axis=1))
    return float(((steps > WRAP).mean(axis=1) > 0.02).mean())
