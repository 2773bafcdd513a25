"""A person's box, smoothed and predicted.

Under a steady approach a box grows ever faster, but 1 / height and position / height change evenly. The filter
predicts in those, so it keeps up until contact and needs to know nothing of the camera.
"""

import numpy as np

from peddet import boxes

# For the centre's x, its y, and the height. All are in heights of the person, and by the second.
BOX_ERROR = np.array([0.05, 0.05, 0.08])
FIRST_SPEED = np.array([2.0, 0.6, 0.4])
ACCELERATION = np.array([0.5, 0.2, 0.1])

MOST_GROWTH = 3.0  # in one step, or while unseen
NEARING = 0.2  # growth by the second
LEAST_VISIBLE = 0.35  # the smallest share of a person's height that a box cut by the frame is taken to show
AT_BORDER = 0.05  # heights from the frame's edge within which a box may end for want of room
WITHIN_FRAME = 0.95  # the share of a box, under which the person is at the border

_OUTWARD = np.array([-1, -1, 1, 1])
_TO_CENTRE_AND_HEIGHT = np.array([[0.5, 0, 0], [0, 0.5, -1], [0.5, 0, 0], [0, 0.5, 1]])


class BoxFilter:
    """Three independent Kalman filters of a value and its rate."""

    _seen_box: np.ndarray | None = None  # the latest

    def __init__(self, box: np.ndarray) -> None:
        self._value = centres_and_heights(box)
        self._rate = np.zeros(3)
        self._variance = (BOX_ERROR * self.height) ** 2
        self._covariance = np.zeros(3)
        self._rate_variance = (FIRST_SPEED * self.height) ** 2
        self._note_shape(box)

    @property
    def value(self) -> np.ndarray:
        """The centre's x and y, and the height."""
        return self._value

    @property
    def height(self) -> float:
        return max(float(self._value[2]), 1.0)

    @property
    def growth_rate(self) -> float:
        """By the second. It is one over the time to collision."""
        return float(self._rate[2]) / self.height

    @property
    def box(self) -> np.ndarray:
        """The whole person, also where they reach outside the frame."""
        x, y, _ = self._value.tolist()
        half_height = self.height / 2
        half_width = self._aspect * half_height
        return np.array([x - half_width, y - half_height, x + half_width, y + half_height])

    def advance(self, seconds: float, shake: float) -> None:
        """`shake` is how far pitching moves the picture, in pixels by the root of a second."""
        push = (ACCELERATION * self.height) ** 2 * seconds
        self._variance += seconds * (2 * self._covariance + seconds * (self._rate_variance + push / 3))
        self._covariance += seconds * (self._rate_variance + push / 2)
        self._rate_variance += push

        most = max(MOST_GROWTH * self._seen_height / self.height, 1)
        growth = 1 / max(1 - self.growth_rate * seconds, 1 / most)
        if growth == most and self.growth_rate > 0:
            seconds = (1 - 1 / growth) / self.growth_rate  # go no further along the path than the growth allows
        self._value += growth * seconds * self._rate
        self._rate *= growth**2
        self._variance *= growth**2
        self._covariance *= growth**3
        self._rate_variance *= growth**4
        self._variance[1] += shake**2 * seconds

    def share_in(self, view: np.ndarray) -> float:
        x1, y1, x2, y2 = self.box.tolist()
        left, top, right, bottom = view.tolist()
        visible = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        return visible / max((x2 - x1) * (y2 - y1), 1e-9)

    def completed(self, found: np.ndarray, view: np.ndarray) -> np.ndarray:
        """The boxes, with each side that the view's border cuts moved out to where this person's is expected.

        Only for someone who is coming nearer. Others may stay at the border, where a guess would never be corrected.
        """
        expected = self.box
        if self.growth_rate < NEARING or ((expected - view) * _OUTWARD).max() <= 0:
            return found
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

    def spread(self, error: float = 1) -> np.ndarray:
        """The variance of a box's centre and height around `value`."""
        return self._variance + (BOX_ERROR * (error * self.height)) ** 2

    def correct(self, box: np.ndarray, error: float = 1) -> None:
        """`error` is this box's, as a multiple of the usual one."""
        spread = self.spread(error)
        surprise = centres_and_heights(box) - self._value
        gain = self._variance / spread
        rate_gain = self._covariance / spread
        self._value += gain * surprise
        self._rate += rate_gain * surprise
        self._rate_variance -= rate_gain * self._covariance
        self._variance *= 1 - gain
        self._covariance *= 1 - gain
        self._note_shape(box)

    def _note_shape(self, box: np.ndarray) -> None:
        self._seen_box = box
        self._seen_height = max(box[3] - box[1], 1)
        self._aspect = (box[2] - box[0]) / self._seen_height


def centres_and_heights(found: np.ndarray) -> np.ndarray:
    return found @ _TO_CENTRE_AND_HEIGHT
