"""Image files."""

import io
import warnings
from pathlib import Path

import cv2
import numpy as np

from peddet.errors import PeddetError, reading
from peddet.sources import channels, stacks
from peddet.sources.frame import MAX_PIXELS, Frame, check_size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".npy", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})

_FLIR_SEGMENT = b"FLIR\x00\x01\x00"  # starts the first of the JPEG segments that hold the raw frame


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_still(path: Path, index: int = 0) -> Frame:
    """The file's picture at its own depth; of a stack, the first."""
    if stacks.is_stack(path):
        return Frame(next(stacks.read_stack(path)).image, index, None, str(path))
    with reading(path):
        encoded = path.read_bytes()
    if not encoded:
        raise PeddetError(path, "the file is empty", "copy or export it again")
    picture = _decoded(path, encoded)
    if encoded.startswith(b"\xff\xd8") and _FLIR_SEGMENT in encoded:
        temperatures = _temperatures(encoded, picture.shape)
        if temperatures is not None:
            return Frame(temperatures, index, None, str(path), radiometric=True)
    return Frame(channels.plain(picture), index, None, str(path))


def _decoded(path: Path, encoded: bytes) -> np.ndarray:
    from PIL import Image

    damaged = PeddetError(path, "damaged, or not an image", "export it again as PNG, TIFF or JPEG")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(encoded)) as header:
            check_size(path, *header.size)
        # imread would fill a truncated JPEG with grey, and it crashes on names that are not UTF-8.
        image = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except Image.DecompressionBombError:
        raise PeddetError(path, f"is past the limit of {MAX_PIXELS:,} pixels", "scale it down") from None
    except (cv2.error, OSError, ValueError):
        raise damaged from None
    if image is None:
        raise damaged
    return image


def _temperatures(encoded: bytes, shape: tuple[int, ...]) -> np.ndarray | None:
    """A FLIR JPEG's raw frame in degrees, at the picture's size. None if only the picture can be used."""
    import flyr

    try:
        with np.errstate(all="ignore"):
            degrees = flyr.unpack(io.BytesIO(encoded)).celsius.astype(np.float32)
    except Exception:  # flyr has no error type of its own
        return None
    same_view = abs(degrees.shape[1] * shape[0] / (degrees.shape[0] * shape[1]) - 1) < 0.02
    return cv2.resize(degrees, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR) if same_view else None
