"""Lens distortion, in the models that OpenCV and ROS calibrate.

Points are x and y from the principal point, in focal lengths.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

# For each model, the numbers of coefficients that it takes.
MODELS = {"plumb_bob": (4, 5, 8), "fisheye": (4,)}

MOST_TANGENTIAL = 0.1  # a sensor that is tilted by several degrees stays under this
_TANGENTIAL_ROUNDS = 4


@dataclass(frozen=True)
class Lens:
    """The coefficients are k1, k2, p1, p2, k3, k4, k5, k6 for plumb_bob, and k1 to k4 for fisheye."""

    model: str = "plumb_bob"
    coefficients: tuple[float, ...] = ()

    @property
    def is_pinhole(self) -> bool:
        return self.model == "plumb_bob" and not any(self.coefficients)

    def distort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where the lens shows the points that a pinhole would show at x, y."""
        if self.is_pinhole:
            return x, y
        ideal, shown = _radii(self)
        scale = np.interp(np.hypot(x, y), ideal, shown / ideal)
        right, down = self._tangential_shift(x, y)
        return x * scale + right, y * scale + down

    def undistort(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `distort`."""
        if self.is_pinhole:
            return x, y
        ideal, shown = _radii(self)
        radial_x, radial_y = x, y
        for _ in range(_TANGENTIAL_ROUNDS):
            scale = np.interp(np.hypot(radial_x, radial_y), shown, ideal / shown)
            ideal_x, ideal_y = radial_x * scale, radial_y * scale
            if not self._has_tangential_terms:
                break
            right, down = self._tangential_shift(ideal_x, ideal_y)
            radial_x, radial_y = x - right, y - down
        return ideal_x, ideal_y

    def is_possible(self, edge: float) -> bool:
        """Whether a real lens could have these coefficients, if its frame ends `edge` focal lengths from the centre."""
        if not any(self.coefficients):
            return True
        if all(float(value).is_integer() for value in self.coefficients):
            return False
        if self.model == "plumb_bob" and max(map(abs, self.coefficients[2:4])) > MOST_TANGENTIAL:
            return False
        # Honest fits go astray near the corners, where few targets were seen, so only half the way is looked at.
        ideal, shown = _radii(self)
        return len(shown) > 0 and shown[-1] >= edge / 2 and 0.5 < np.interp(edge / 2, shown, shown / ideal) < 1.5

    @property
    def _has_tangential_terms(self) -> bool:
        return self.model == "plumb_bob" and any(self.coefficients[2:4])

    def _tangential_shift(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray | float, np.ndarray | float]:
        if not self._has_tangential_terms:
            return 0.0, 0.0
        p1, p2 = self.coefficients[2:4]
        squared = x * x + y * y
        return 2 * p1 * x * y + p2 * (squared + 2 * x * x), p1 * (squared + 2 * y * y) + 2 * p2 * x * y


PINHOLE = Lens()


@lru_cache(maxsize=8)
def _radii(lens: Lens) -> tuple[np.ndarray, np.ndarray]:
    """A table of a pinhole's radii and the lens's. It ends where the fitted polynomial turns back on itself."""
    angles = np.radians(np.linspace(0.001, 89, 4000))
    ideal = np.tan(angles)
    if lens.model == "fisheye":
        shown = angles * np.polyval([*lens.coefficients[::-1], 1], angles**2)
    else:
        k1, k2, _, _, k3, k4, k5, k6 = np.pad(lens.coefficients, (0, 8 - len(lens.coefficients)))
        shown = ideal * np.polyval([k3, k2, k1, 1], ideal**2) / np.polyval([k6, k5, k4, 1], ideal**2)
    rising = np.logical_and.accumulate(np.diff(shown, prepend=0) > 0)
    return ideal[rising], shown[rising]
