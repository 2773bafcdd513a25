"""A person's box, smoothed and predicted.

Under a steady approach a box grows ever faster, but 1 / height and position / height change evenly. The filter
predicts in those, so it keeps up until contact and needs to know nothing of the camera.
"""

import numpy as np

from peddet import boxes

# For the centre's x, its y, and the height. All are in heights of the person, and by the second.
BOX_ERROR = (0.05, 0.05, 0.08)
FIRST_SPEED = (2.0, 0.6, 0.4)
ACCELERATION = (0.5, 0.2, 0.1)

MOST_GROWTH = 3.0  # in one step, or while unseen
NEARING = 0.2  # growth by the second
LEAST_VISIBLE = 0.35  # the smallest share of a person's height that a box cut by the frame is taken to show
AT_BORDER = 0.05  # heights from the frame's edge within which a box may end for want of room
WITHIN_FRAME = 0.95  # the share of a box, under which the person is at the border

_OUTWARD = np.array([-1, -1, 1, 1])
_TO_CENTRE_AND_HEIGHT = np.array([[0.5, 0, 0], [0, 0.5, -1], [0.5, 0, 0], [0, 0.5, 1]])


class BoxFilter:
    """Three independent Kalman filters of a value and its rate. On so few numbers, lists are quicker than arrays."""

    _seen_box: np.ndarray | None = None  # the latest

    def __init__(self, box: np.ndarray) -> None:
        self._value: list[float] = centres_and_heights(box).tolist()
        self._rate = [0.0] * 3
        self._variance = [(error * self.height) ** 2 for error in BOX_ERROR]
        self._covariance = [0.0] * 3
        self._rate_variance = [(speed * self.height) ** 2 for speed in FIRST_SPEED]
        self._note_shape(box)

    @property
    def value(self) -> list[float]:
        """The centre's x and y, and the height."""
        return self._value

    @property
    def height(self) -> float:
        return max(self._value[2], 1.0)

    @property
    def growth_rate(self) -> float:
        """By the second. It is one over the time to collision."""
        return self._rate[2] / self.height

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The whole person, also where they reach outside the frame."""
        x, y, _ = self._value
        half_height = self.height / 2
        half_width = self._aspect * half_height
        return x - half_width, y - half_height, x + half_width, y + half_height

    def advance(self, seconds: float, shake: float) -> None:
        """`shake` is how far pitching moves the picture, in pixels by the root of a second."""
        height, growth_rate = self.height, self.growth_rate
        most = max(MOST_GROWTH * self._seen_height / height, 1)
        growth = 1 / max(1 - growth_rate * seconds, 1 / most)
        on_path = seconds
        if growth == most and growth_rate > 0:
            on_path = (1 - 1 / growth) / growth_rate  # go no further along the path than the growth allows

        for k, acceleration in enumerate(ACCELERATION):
            push = (acceleration * height) ** 2 * seconds
            variance, covariance, rate_variance = self._variance[k], self._covariance[k], self._rate_variance[k]
            variance += seconds * (2 * covariance + seconds * (rate_variance + push / 3))
            covariance += seconds * (rate_variance + push / 2)
            self._value[k] += growth * on_path * self._rate[k]
            self._rate[k] *= growth**2
            self._variance[k] = variance * growth**2
            self._covariance[k] = covariance * growth**3
            self._rate_variance[k] = (rate_variance + push) * growth**4
        self._variance[1] += shake**2 * on_path

    def share_in(self, view: np.ndarray) -> float:
        x1, y1, x2, y2 = self.box
        left, top, right, bottom = view.tolist()
        visible = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        return visible / max((x2 - x1) * (y2 - y1), 1e-9)

    def completed(self, found: np.ndarray, view: np.ndarray) -> np.ndarray:
        """The boxes, with each side that the view's border cuts moved out to where this person's is expected.

        Only for someone who is coming nearer. Others may stay at the border, where a guess would never be corrected.
        """
        if self.growth_rate < NEARING or self.share_in(view) >= 1:
            return found
        expected = np.array(self.box)
        is_cut = (view - found) * _OUTWARD <= AT_BORDER * boxes.heights(found)[:, None]
        reach = (1 / LEAST_VISIBLE - 1) * np.tile(found[:, 2:] - found[:, :2], 2)
        return found + is_cut * _OUTWARD * ((expected - found) * _OUTWARD).clip(0, reach)

    def is_leaving(self, view: np.ndarray) -> bool:
        """Whether the person reaches out of the view, or was last seen at its side and on the way out."""
        if self.share_in(view) < WITHIN_FRAME:
            return True
        if self._seen_box is None:
            return False
        room = view[2] - self._seen_box[2] if self._rate[0] > 0 else self._seen_box[0] - view[0]
        return bool(room < AT_BORDER * self.height)

    def spread(self, error: float = 1) -> list[float]:
        """The variance of a box's centre and height around `value`."""
        scale = error * self.height
        return [variance + (usual * scale) ** 2 for variance, usual in zip(self._variance, BOX_ERROR, strict=True)]

    def correct(self, box: np.ndarray, error: float = 1) -> None:
        """`error` is this box's, as a multiple of the usual one."""
        for k, (measured, spread) in enumerate(zip(centres_and_heights(box).tolist(), self.spread(error), strict=True)):
            surprise = measured - self._value[k]
            gain, rate_gain = self._variance[k] / spread, self._covariance[k] / spread
            self._value[k] += gain * surprise
            self._rate[k] += rate_gain * surprise
            self._rate_variance[k] -= rate_gain * self._covariance[k]
            self._variance[k] *= 1 - gain
            self._covariance[k] *= 1 - gain
        self._note_shape(box)

    def _note_shape(self, box: np.ndarray) -> None:
        self._seen_box = box
        x1, y1, x2, y2 = box.tolist()
        self._seen_height = max(y2 - y1, 1)
        self._aspect = (x2 - x1) / self._seen_height


def centres_and_heights(found: np.ndarray) -> np.ndarray:
    return found @ _TO_CENTRE_AND_HEIGHT
