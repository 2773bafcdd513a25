"""Raw 16-bit counts in disguise: with their bytes in the wrong order, or in the double frame of an InfiRay camera.

A scene is smooth, and its bytes read in any wrong way are not.

Each driver and recorder calls those bytes something else, and some convert them.
"""

import numpy as np

from peddet.errors import warn
from peddet.sources.heat import colours

SMOOTHER = 4.0  # how many times smoother another reading must be, to be taken
CARRY = 60.0  # how far the low byte moves, on average, where the high byte does. In a picture it is under 20.
WRAP = 60_000  # neighbours that lie further apart than this have gone round the end of their type
LEAST_EVIDENCE = 16  # pairs of pixels


def undisguised(image: np.ndarray, subject: object) -> np.ndarray:
    """One channel of 16-bit counts with its byte order and sign corrected. Any other image is returned as it is."""
    if image.ndim != 2 or image.dtype.name not in ("uint16", "int16") or min(image.shape) < LEAST_EVIDENCE:
        return image
    image = image.astype(image.dtype.name, copy=False)
    if _is_swapped(image):
        warn(subject, "has its 16-bit values in the wrong byte order, so their bytes are swapped back")
        image = image.byteswap()
    other = image.view(np.int16 if image.dtype == np.uint16 else np.uint16)
    if _is_wrapped(image, other):
        warn(subject, f"has values that wrap round the end of {image.dtype}, so they are read as {other.dtype}")
        return other
    return image


def smoother_order(image: np.ndarray) -> np.ndarray:
    """The counts or their byte-swapped twin, for a format that is known to come both ways."""
    return min(image, image.byteswap(), key=_roughness)


def byte_order(pairs: np.ndarray) -> str | None:
    """The numpy type of the counts in a (height, width, 2) array of bytes, or None if it holds a picture."""
    rows = _some_rows(pairs, 16).astype(np.int16)
    # Two pixels on, since YUYV alternates between its two chromas.
    steps = abs(rows[:, 2:] - rows[:, :-2])
    for order, low, high in (("<u2", 0, 1), (">u2", 1, 0)):
        carries = steps[..., low][steps[..., high] > 0]
        if len(carries) >= LEAST_EVIDENCE and carries.mean() > CARRY > SMOOTHER * steps[..., high].mean():
            return order
    return None


def order_in_either_half(pairs: np.ndarray) -> str | None:
    """As `byte_order`, for a frame that may be half picture."""
    upper, lower = np.array_split(pairs, 2)
    return byte_order(lower) or byte_order(upper)


def _is_swapped(image: np.ndarray) -> bool:
    rows = _some_rows(image, 4)
    # Eight bits that were shifted into the high byte give the same picture either way.
    return _roughness(rows) > SMOOTHER * _roughness(rows.byteswap()) and bool((image & 0xFF).any())


def _is_wrapped(image: np.ndarray, other: np.ndarray) -> bool:
    rows = image[::4]
    if int(rows.max()) - int(rows.min()) < WRAP:
        return False
    jumps = abs(np.diff(rows.astype(np.int32))) > WRAP
    left, right = rows[:, :-1][jumps], rows[:, 1:][jumps]
    # Stuck pixels and fill values also jump, but always to the same value.
    varied = min(len(np.unique(np.minimum(left, right))), len(np.unique(np.maximum(left, right)))) > 2
    return varied and 2 * np.count_nonzero(abs(np.diff(other[::4].astype(np.int32))) > WRAP // 4) < len(left)


def _some_rows(image: np.ndarray, count: int) -> np.ndarray:
    step = max(1, len(image) // count)
    return image[step // 2 :: step]


def _roughness(image: np.ndarray) -> int:
    return int(abs(np.subtract(image[:, 1:], image[:, :-1], dtype=np.int32)).sum(dtype=np.int64))


NO_CHROMA = 128  # every second byte of a grey picture
PROPORTIONS = (1.4, 1.7)  # the height over the width of two frames, one above the other
LOW_BYTE_WRAP = 128  # levels between neighbours, where the counts' low byte has gone round

_LINES = np.linspace(0, 0.46, 12)  # of the height, which are looked at in each half. Rows of telemetry may follow


def single_frame(image: np.ndarray, subject: object) -> np.ndarray:
    """The counts of a double frame or, if a conversion has spoiled them, its picture. Any other image as it is."""
    if min(image.shape[:2]) < 2 * len(_LINES):
        return image
    halves = image[: len(image) // 2], image[len(image) // 2 :]
    rows = (_LINES * len(image)).astype(int)
    if image.ndim == 2 and (image.dtype.type in (np.uint16, np.int16) or _may_be_bytes(image)) and _has_chroma(image):
        for picture, counts in (halves, halves[::-1]):
            if _is_picture_of(picture[rows], counts[rows]):
                warn(subject, "holds a picture and its raw 16-bit counts, one above the other; the counts are read")
                return counts if image.dtype.itemsize == 2 else np.ascontiguousarray(counts).view("<u2")
    if image.dtype == np.uint8 and PROPORTIONS[0] <= len(image) / image.shape[1] <= PROPORTIONS[1]:
        for picture, counts in (halves, halves[::-1]):
            if _is_spoiled(counts[rows]) and _is_grey_picture(picture[rows]):
                warn(subject, "holds a picture and raw counts that a conversion has spoiled; only the picture is read")
                return colours.plain(picture)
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
        if (green > colours.DRIFT).mean() > 0.9:
            return True
    return _share_that_wraps(lines) >= 0.75


def _is_grey_picture(lines: np.ndarray) -> bool:
    is_grey = lines.ndim == 2 or lines.shape[2] < 3 or not colours.is_coloured(lines[..., :3])
    return is_grey and _share_that_wraps(lines) < 0.25


def _share_that_wraps(lines: np.ndarray) -> float:
    steps = abs(np.diff(np.atleast_3d(lines)[..., 0].astype(int), axis=1))
    return float(((steps > LOW_BYTE_WRAP).mean(axis=1) > 0.02).mean())
