"""Raw 16-bit counts in disguise. A scene is smooth, and its bytes read in any wrong way are not."""

from collections.abc import Callable

import numpy as np

SMOOTHER = 4.0  # how many times smoother another reading must be, to be taken
CARRY = 60.0  # how far the low byte moves, on average, where the high byte does. In a picture it is under 20.
WRAP = 60_000  # neighbours that lie further apart than this have gone round the end of their type
LEAST_EVIDENCE = 16  # pairs of pixels


def undisguised(image: np.ndarray, notify: Callable[[str], None]) -> np.ndarray:
    """One channel of 16-bit counts with its byte order and sign corrected. Any other image is returned as it is."""
    if image.ndim != 2 or image.dtype.name not in ("uint16", "int16") or min(image.shape) < LEAST_EVIDENCE:
        return image
    image = image.astype(image.dtype.name, copy=False)
    if _is_swapped(image):
        notify("has its 16-bit values in the wrong byte order, so their bytes are swapped back")
        image = image.byteswap()
    other = image.view(np.int16 if image.dtype == np.uint16 else np.uint16)
    if _is_wrapped(image, other):
        notify(f"has values that wrap round the end of {image.dtype}, so they are read as {other.dtype}")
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
