"""The raw frame that FLIR's cameras embed in a JPEG. The offsets are those of ExifTool's table of FLIR tags."""

import io
import struct
from collections.abc import Iterable

import numpy as np
from PIL import Image

from peddet.sources.frame import MAX_PIXELS

_MARK = b"FLIR\x00"  # starts each APP1 segment that holds a part of the embedded file
_RAW_RECORD, _CAMERA_RECORD = 0x01, 0x20
_FREEZING = 273.15  # kelvin


def temperatures(segments: Iterable[tuple[str, bytes]]) -> np.ndarray | None:
    """Degrees Celsius from a JPEG's application segments. None if they hold no usable raw frame."""
    embedded = b"".join(content[8:] for name, content in segments if name == "APP1" and content.startswith(_MARK))
    try:
        raw, camera = _records(embedded)
        with np.errstate(all="ignore"):
            degrees = _celsius(_counts(raw), camera).astype(np.float32)
    except (struct.error, KeyError, ValueError, OSError, SyntaxError, Image.DecompressionBombError):
        return None
    return degrees if np.isfinite(degrees).any() else None


def _records(embedded: bytes) -> tuple[bytes, bytes]:
    order = ">" if 100 <= struct.unpack_from(">I", embedded, 0x14)[0] < 200 else "<"  # by the format's version
    first, count = struct.unpack_from(f"{order}II", embedded, 0x18)
    index = struct.iter_unpack(f"{order}H10xII12x", embedded[first : first + 32 * count])
    places = {kind: slice(start, start + size) for kind, start, size in index}
    return embedded[places[_RAW_RECORD]], embedded[places[_CAMERA_RECORD]]


def _byte_order(record: bytes) -> str:
    return "<" if record.startswith(b"\x02\x00") else ">"


def _counts(record: bytes) -> np.ndarray:
    order, pixels = _byte_order(record), record[0x20:]
    width, height = struct.unpack_from(f"{order}HH", record, 2)
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError("size")
    if not pixels.startswith(b"\x89PNG"):
        return np.frombuffer(pixels, f"{order}u2", width * height).reshape(height, width)
    with Image.open(io.BytesIO(pixels)) as picture:
        if picture.size != (width, height):
            raise ValueError("size")
        counts = np.asarray(picture).astype(np.uint16).reshape(height, width)
    # Most cameras write the PNG's two bytes the wrong way round, and nothing says which. A scene is smooth.
    return min(counts, counts.byteswap(), key=lambda option: abs(np.diff(option.astype(np.int32))).sum())


def _celsius(counts: np.ndarray, camera: bytes) -> np.ndarray:
    """Planck's law, less what the object reflects and what the air and a window halfway to it radiate."""

    def numbers(layout: str, offset: int) -> np.ndarray:
        return np.array(struct.unpack_from(_byte_order(camera) + layout, camera, offset), np.float64)

    emissivity, metres, reflected, air, window, clearness, humidity = numbers("6f4xf", 0x20)
    (r1, b, f), (zero, r2) = numbers("3f", 0x58), numbers("if", 0x308)
    alpha, beta, (share,) = numbers("2f", 0x70), numbers("2f", 0x78), numbers("f", 0x80)

    def signal(kelvin: float) -> float:
        return r1 / (r2 * (np.exp(b / kelvin) - f)) - zero

    saturated = np.exp(np.polyval([6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587], air - _FREEZING))
    water = saturated * (humidity / 100 if humidity > 2 else humidity)  # a few cameras give percent
    half_way = np.exp(-np.sqrt(metres / 2) * (alpha + beta * np.sqrt(water))) @ (share, 1 - share)
    own = counts.astype(np.float64)
    for passed, kelvin in ((half_way, air), (clearness, window), (half_way, air), (emissivity, reflected)):
        own = (own - (1 - passed) * signal(kelvin)) / passed
    return b / np.log(r1 / (r2 * (own + zero)) + f) - _FREEZING
