"""A flat road, as one camera sees it at one pitch.

A direction is given by two slopes: metres to the left (`left`) and metres down (`drop`) for each metre ahead.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from peddet.road.lens import PINHOLE, Lens

STATURES = (1.0, 2.1)  # metres, from a child to a tall adult
USUAL_STATURE = 1.7

_COLUMNS = 5  # across the frame, at which the heights of people are compared if the lens distorts


@dataclass(frozen=True)
class Road:
    """Angles are radians below the horizontal."""

    camera_height: float
    focal_length: float
    centre_x: float
    centre_y: float
    pitch: float
    tolerance: float
    lens: Lens = PINHOLE
    pixel_aspect: float = 1.0

    def locate(self, xs: np.ndarray, feet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Metres ahead and to the left of points on the road. NaN at and above the horizon."""
        left, drop = self.directions(xs, feet)
        ahead = self.camera_height / np.where(drop > 0, drop, np.nan)
        return ahead, left * ahead

    def directions(self, xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes `left` and `drop` of the ray through each pixel."""
        x, y = self.lens.undistort(
            (xs - self.centre_x) * self.pixel_aspect / self.focal_length, (ys - self.centre_y) / self.focal_length
        )
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        ahead = cos - y * sin
        return -x / ahead, (sin + y * cos) / ahead

    def pixels(self, left: np.ndarray, drop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `directions`."""
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        depth = cos + drop * sin
        x, y = self.lens.distort(-left / depth, (drop * cos - sin) / depth)
        return self.centre_x + x * self.focal_length / self.pixel_aspect, self.centre_y + y * self.focal_length

    def in_optical_frame(self, ahead: float, left: float) -> tuple[float, float, float]:
        """A point on the road, in metres to the picture's right, down the picture, and along the camera's axis."""
        sin, cos = math.sin(self.pitch), math.cos(self.pitch)
        return -left, self.camera_height * cos - ahead * sin, self.camera_height * sin + ahead * cos

    def standing_heights(self, feet: np.ndarray) -> np.ndarray:
        """(n, 2): the least and greatest height in pixels of someone whose feet are on each of these rows."""
        xs = np.array([self.centre_x])
        if not self.lens.is_pinhole:
            xs = np.linspace(0, 2 * self.centre_x, _COLUMNS)
        heights = []  # by pitch and stature, column, and row
        for pitch in (self.pitch - self.tolerance, self.pitch + self.tolerance):
            road = replace(self, pitch=pitch)
            left, drop = road.directions(*np.meshgrid(xs, feet, indexing="ij"))
            drop = np.where(drop > 0, drop, np.nan)
            heights += [feet - road.pixels(left, drop * (1 - stature / self.camera_height))[1] for stature in STATURES]
        possible = np.nan_to_num(heights)
        return np.column_stack([possible.min(axis=(0, 1)), possible.max(axis=(0, 1))])
