"""One person, followed over frames: the evidence that they are one, and their smoothed box."""

import math

import numpy as np

from peddet import boxes
from peddet.streaming.ground_filter import GroundFilter
from peddet.streaming.metres import AT_BORDER, Observation
from peddet.streaming.motion import Vehicle

CONFIRMING_FRAMES = 3
# Evidence sums the log-odds of a track's boxes, less those of the detector's threshold and a margin.
CONFIRMING_EVIDENCE, PROVING_EVIDENCE, MOST_EVIDENCE = 3.0, 20.0, 30.0
MARGIN = 0.5  # before a moving camera, where everything moves in the picture
STANDING_MARGIN, WALKING_MARGIN = 0.8, 0.0  # before a still one, for what has never moved and for what has
MOVE = 0.4  # of a person's height, by which their feet must shift
# That one frame can cast: in general, on someone who is behind another, and with a faint box on a proven person.
MOST_DOUBT, HIDDEN_DOUBT, PROVEN_DOUBT = 1.0, 0.3, 0.1
NEUTRAL_RANGE = (0.2, 0.5)  # the threshold is held within this, since it may be 0 or 1
HIDDEN_SHARE, HIDING_SIGHTINGS = 0.35, 10  # the cover behind which someone seen so often is taken to be still there
COVERED_ERROR = 2.0  # times a box's usual error that is added when its person is wholly covered
LOOK_KEPT = 0.9  # from one frame to the next
RECKONING_SECONDS = 3.0  # for which a distance is predicted with neither the feet nor the whole height in view
PAST_CONTACT = 0.3  # metres behind the camera's plane at which a predicted position is given up


class Track:
    def __init__(self, first: Observation, vehicle: Vehicle) -> None:
        self.id = 0  # until it is confirmed
        self.image = BoxFilter(first.box)
        self.ground: GroundFilter | None = None
        self.confirmed = False  # whether the evidence says that this is a person
        self.filtered_out = False  # whether the user's mask removed the latest confident box
        self.look: np.ndarray | None = None  # a unit vector
        self.covered = 0.0  # the share of the box that nearer people take
        self.evidence = 0.0
        self._first_box: np.ndarray | None = None
        self._has_moved = False
        self._proven = False  # to be a person, by moving and by much evidence
        self._hits = 0
        self._unmeasured = 0.0  # seconds since the distance was measured
        self._take(first, vehicle)

    @property
    def is_hidden(self) -> bool:
        """Unseen because someone else is in front."""
        return not self.seen_now and self.covered > HIDDEN_SHARE and self._hits >= HIDING_SIGHTINGS

    def advance(self, seconds: float, watched: float, shake: float, vehicle: Vehicle) -> None:
        """Predict `seconds` ahead. Only the `watched` part of them, when the camera worked, counts as unseen."""
        self.seen_now = False
        self.unseen += watched
        self._unmeasured += watched
        self.image.advance(seconds, shake)
        if self.ground is not None:
            if not vehicle.is_known:  # what a log has brought in goes with it
                self.ground = self.ground.unaided
            self.ground.advance(seconds, vehicle)
            if self.ground.position[0] < -PAST_CONTACT:
                self.ground = self.ground.unaided
            if self.ground.position[0] < -PAST_CONTACT or self._unmeasured > RECKONING_SECONDS:
                self.ground = None

    def correct(self, seen: Observation, whole_box: np.ndarray, look: np.ndarray | None, vehicle: Vehicle) -> None:
        # The box of someone who is partly covered is drawn towards the part that shows.
        self.image.correct(whole_box, error=2 - seen.confidence + COVERED_ERROR * self.covered)
        if look is not None:
            look = look if self.look is None else LOOK_KEPT * self.look + (1 - LOOK_KEPT) * look
            self.look = look / math.sqrt(look @ look + 1e-9)
        if self._first_box is None:
            self._first_box = whole_box
        elif not self._has_moved:
            left, _, right, feet = np.subtract(self.image.box, self._first_box).tolist()
            self._has_moved = max(abs(left + right) / 2, abs(feet)) > MOVE * self.image.height
        self._take(seen, vehicle)

    def weigh(self, threshold: float, frames: float, camera_is_still: bool) -> None:
        """Add this frame's evidence. It counts as `frames` frames at 30 a second."""
        self.evidence = min(max(self.evidence, 0) + self._support(threshold, camera_is_still) * frames, MOST_EVIDENCE)
        if self.evidence <= 0:
            self.disbelieve()
        elif self._hits >= CONFIRMING_FRAMES and self.evidence >= CONFIRMING_EVIDENCE:
            self.confirmed = True
            self._proven |= self._has_moved and self.evidence >= PROVING_EVIDENCE

    def disbelieve(self) -> None:
        self.evidence, self.confirmed, self._proven = 0.0, False, False
        if not self.id:  # or one strong box on a faint object would do for three
            self._hits = 0

    def _support(self, threshold: float, camera_is_still: bool) -> float:
        if not self.seen_now:
            return -HIDDEN_DOUBT if self.is_hidden else -MOST_DOUBT
        above = _log_odds(self.confidence) - _log_odds(min(max(threshold, NEUTRAL_RANGE[0]), NEUTRAL_RANGE[1]))
        if self._proven:
            return max(above, -PROVEN_DOUBT)
        # An object that always scores near the threshold must lose ground, unless it is seen to walk.
        margin = MARGIN
        if camera_is_still:
            margin = WALKING_MARGIN if self._has_moved else STANDING_MARGIN
        return max(above - margin, -MOST_DOUBT)

    def _take(self, seen: Observation, vehicle: Vehicle) -> None:
        self._hits += 1
        self.seen_now = True
        self.unseen = 0.0  # seconds
        self.confidence, self.upright = seen.confidence, seen.upright
        if self.ground is not None:
            self.ground.correct(seen)
        elif math.isfinite(seen.distance + seen.size + seen.bearing):
            self.ground = GroundFilter(seen, vehicle)
        if math.isfinite(seen.distance) or math.isfinite(seen.size):
            self._unmeasured = 0.0


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-3) / (1 - chance + 1e-3))


# For the centre's x, its y, and the height. All are in heights of the person, and by the second.
BOX_ERROR = (0.05, 0.05, 0.08)
FIRST_SPEED = (2.0, 0.6, 0.4)
ACCELERATION = (0.5, 0.2, 0.1)

MOST_GROWTH = 3.0  # in one step, or while unseen
NEARING = 0.2  # growth by the second
LEAST_VISIBLE = 0.35  # the smallest share of a person's height that a box cut by the frame is taken to show
WITHIN_FRAME = 0.95  # the share of a box, under which the person is at the border

_OUTWARD = np.array([-1, -1, 1, 1])
_TO_CENTRE_AND_HEIGHT = np.array([[0.5, 0, 0], [0, 0.5, -1], [0.5, 0, 0], [0, 0.5, 1]])


class BoxFilter:
    """A person's box, smoothed and predicted by three independent Kalman filters of a value and its rate.

    Under a steady approach a box grows ever faster, but 1 / height and position / height change evenly. The filter
    predicts in those, so it keeps up until contact and needs to know nothing of the camera. On so few numbers, lists
    are quicker than arrays.
    """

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
