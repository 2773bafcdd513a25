"""Image files."""

from pathlib import Path

import cv2
import numpy as np

from peddet.errors import PeddetError, reading
from peddet.sources.frame import check_size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def read_image(path: Path) -> np.ndarray:
    """One channel at the file's own depth."""
    # imread would fill a truncated JPEG with grey, and it crashes on names that are not UTF-8.
    with reading(path):
        encoded = np.frombuffer(path.read_bytes(), np.uint8)
    if not encoded.size:
        raise PeddetError(path, "the file is empty", "copy or export it again")
    try:
        image = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None:
        raise PeddetError(path, "damaged, or not an image", "export it again as PNG, TIFF or JPEG")
    check_size(path, image.shape[1], image.shape[0])
    return image if image.dtype in (np.uint8, np.uint16, np.int16) else image.astype(np.float32)
