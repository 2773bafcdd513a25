"""The geometry of a stored picture: its orientation, its fields, the shape of its pixels and the part to search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

MAX_PIXELS = 8192 * 4096
MOST_SHARPENING = 0.5  # the weight that a pixel's two neighbours each lose

_BETWEEN_ROWS = np.array([[-1, 0, 9, 0, 9, 0, -1]]).T / 16  # cubic interpolation


@dataclass(frozen=True)
class Orientation:
    """How a viewer shows a stored picture. Rows and columns are exchanged first, and the result is then flipped."""

    transposed: bool = False
    mirrored: bool = False
    upside_down: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> "Orientation":
        """From the tag that EXIF and TIFF share. An unknown value leaves the picture as it is."""
        return cls(transposed=tag in (5, 6, 7, 8), mirrored=tag in (2, 3, 6, 7), upside_down=tag in (3, 4, 7, 8))

    @classmethod
    def from_display_matrix(cls, matrix: bytes) -> "Orientation":
        """From FFmpeg's 3x3 matrix, which shows the point (x, y) at (ax + cy, bx + dy)."""
        a, b, _, c, d = np.frombuffer(matrix, np.int32, 5).tolist()
        if abs(a) >= abs(b):
            return cls(mirrored=a < 0, upside_down=d < 0)
        return cls(transposed=True, mirrored=c < 0, upside_down=b < 0)

    def applied(self, pixels: np.ndarray) -> np.ndarray:
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        if self.mirrored:
            pixels = pixels[:, ::-1]
        if self.upside_down:
            pixels = pixels[::-1]
        return pixels


ROTATIONS = (0, 90, 180, 270)  # degrees clockwise


def rotated(picture: np.ndarray, degrees: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(picture, -degrees // 90)) if degrees else picture


def rotated_shape(shape: tuple[int, ...], degrees: int) -> tuple[int, ...]:
    return (shape[1], shape[0]) if degrees % 180 else shape[:2]


def rotated_boxes(xyxy: np.ndarray, shape: tuple[int, ...], degrees: int) -> np.ndarray:
    """Where (n, 4) boxes in a picture of this shape go when it is turned clockwise."""
    for _ in range(degrees % 360 // 90):
        x1, y1, x2, y2 = xyxy.T
        xyxy, shape = np.column_stack([shape[0] - y2, x1, shape[0] - y1, x2]), (shape[1], shape[0])
    return xyxy


class CropError(ValueError):
    """A crop or excluded regions that do not fit a frame."""


class Crop(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def checked(cls, crop: Iterable[int], name: str = "crop") -> "Crop":
        sides = tuple(crop)
        if len(sides) != 4 or any(side != int(side) for side in sides) or min(sides) < 0 or min(sides[2:]) < 1:
            raise ValueError(f"{name} must be x, y, width and height in whole pixels, got {sides}")
        return cls(*map(int, sides))

    @classmethod
    def whole(cls, picture: np.ndarray) -> "Crop":
        return cls(0, 0, picture.shape[1], picture.shape[0])

    @property
    def offset(self) -> np.ndarray:
        """What to add to a box in the crop to get that box in the frame."""
        return np.array([self.x, self.y, self.x, self.y])

    def is_covered_by(self, regions: Sequence["Crop"]) -> bool:
        is_left = np.ones((self.height, self.width), bool)
        for x, y, width, height in regions:
            left, top, right, bottom = (np.array([x, y, x + width, y + height]) - self.offset).clip(min=0)
            is_left[top:bottom, left:right] = False
        return not is_left.any()

    def of(self, picture: np.ndarray) -> np.ndarray:
        rows, columns = picture.shape[:2]
        if self.x + self.width > columns or self.y + self.height > rows:
            raise CropError(f"the crop {','.join(map(str, self))} reaches outside the {columns}x{rows} frame")
        return picture[self.y : self.y + self.height, self.x : self.x + self.width]


def squared(heat: np.ndarray, pixel_aspect: float) -> tuple[np.ndarray, np.ndarray]:
    """The image with square pixels, and the factors that take a box in it back to the stored pixels.

    Only the width changes, so that heights and rows keep their meaning.
    """
    height, width = heat.shape
    shown = min(max(round(width * pixel_aspect), 1), MAX_PIXELS // height)
    if shown > width:
        # Stretching blurs the sides of people, which are what segmentation looks for.
        sharpening = min(1 - width / shown, MOST_SHARPENING)
        heat = cv2.filter2D(heat, -1, np.array([[-sharpening, 1 + 2 * sharpening, -sharpening]]))
    if shown != width:
        heat = cv2.resize(heat, (shown, height), interpolation=cv2.INTER_LINEAR if shown > width else cv2.INTER_AREA)
    return heat, np.array([width / shown, 1, width / shown, 1])


def first_field(pixels: np.ndarray, bottom_first: bool) -> np.ndarray:
    """An interlaced frame at the time of its first field, from which the other field's rows are interpolated."""
    later = 0 if bottom_first else 1
    frame = pixels.copy()
    frame[later::2] = cv2.filter2D(frame, -1, _BETWEEN_ROWS)[later::2]
    return frame
