"""One person, followed over frames: the evidence that they are one, their posture and their smoothed box."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from peddet import boxes
from peddet.detection.detections import WIDEST_UPRIGHT
from peddet.road.ground import AT_BORDER
from peddet.streaming.ground_filter import PITCH_ERROR, WALKING_SPEED, GroundFilter
from peddet.streaming.metres import Observation
from peddet.streaming.motion import Vehicle

CONFIRMING_FRAMES = 3
# Evidence sums the log-odds of a track's boxes, less those of the detector's threshold and a margin.
CONFIRMING_EVIDENCE, PROVING_EVIDENCE, MOST_EVIDENCE = 2.5, 20.0, 30.0
MARGIN = 0.5  # before a moving camera, where everything moves in the picture
STANDING_MARGIN, WALKING_MARGIN = 0.75, 0.0  # before a still one, for what has never moved and for what has
MOVE = 0.4  # of a person's height, by which their feet must shift
# That one frame can cast: in general, on someone who is behind another, and with a faint box on a proven person.
MOST_DOUBT, HIDDEN_DOUBT, PROVEN_DOUBT = 1.0, 0.3, 0.1
NEUTRAL_RANGE = (0.1, 0.4)  # the threshold is held within this, since it may be 1, or 0 for another detector
HIDDEN_SHARE, HIDING_SIGHTINGS = 0.35, 10  # the cover behind which someone seen so often is taken to be still there
COVERED_ERROR = 2.0  # times a box's usual error that is added when its person is wholly covered
LOOK_KEPT = 0.9  # from one frame to the next
RECKONING_SECONDS = 5.0  # for which a distance is predicted with no measurement of it
PAST_CONTACT = 0.3  # metres behind the camera's plane at which a predicted position is given up


class Track:
    def __init__(self, first: Observation, vehicle: Vehicle, camera_is_still: bool) -> None:
        self.id = 0  # until it is confirmed
        self.image = BoxFilter(first.box)
        self.posture = Posture(first)
        self.ground: GroundFilter | None = None
        self.confirmed = False  # whether the evidence says that this is a person
        self.filtered_out = False  # whether the user's mask removed the latest confident box
        self.look: np.ndarray | None = None  # a unit vector
        self.covered = 0.0  # the share of the box that nearer people take
        self.evidence = 0.0
        self._first_box: Sequence[float] | None = None
        self._has_moved = False
        self._proven = False  # to be a person, by moving and by much evidence
        self._hits = 0
        self._unmeasured = 0.0  # seconds since the distance was measured
        self._began_still = camera_is_still
        self._take(first, vehicle)

    @property
    def upright(self) -> bool:
        return self.latest.upright and self.posture.is_upright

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
        self.posture.time += seconds
        if self.ground is not None:
            if not vehicle.is_known:  # what a log has brought in goes with it
                self.ground = self.ground.unaided
            self.ground.advance(seconds, vehicle)
            if self.ground.position[0] < -PAST_CONTACT:
                self.ground = self.ground.unaided
            if self.ground.position[0] < -PAST_CONTACT or self._unmeasured > RECKONING_SECONDS:
                self.ground = None

    def correct(self, seen: Observation, whole_box: Sequence[float], look: np.ndarray | None, vehicle: Vehicle) -> None:
        # The box of someone who is partly covered is drawn towards the part that shows.
        self.image.correct(whole_box, error=2 - seen.confidence + COVERED_ERROR * self.covered)
        if look is not None:
            look = look if self.look is None else LOOK_KEPT * self.look + (1 - LOOK_KEPT) * look
            self.look = look / math.sqrt(float(look.dot(look)) + 1e-9)
        if self._first_box is None:
            self._first_box = whole_box
        elif not self._has_moved:
            x1, _, x2, y2 = self.image.box
            left, _, right, feet = self._first_box
            self._has_moved = max(abs(x1 + x2 - left - right) / 2, abs(y2 - feet)) > MOVE * self.image.scale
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
        self.latest, self.confidence = seen, seen.confidence
        is_nearing = (vehicle.speed or 0) > WALKING_SPEED
        share = math.nan
        if self.ground is not None:
            is_nearing |= math.isfinite(self.ground.time_to_collision)
            share = seen.size / self.ground.upright_size
        self.posture.see(seen, share, is_nearing)
        if not self.posture.is_upright:
            seen = seen._replace(size=math.nan)
        if self.ground is not None:
            self.ground.correct(seen)
        elif math.isfinite(seen.distance + seen.bearing):
            self.ground = GroundFilter(seen, vehicle, self._began_still)
        if math.isfinite(seen.distance) or math.isfinite(seen.size):
            self._unmeasured = 0.0


def _log_odds(chance: float) -> float:
    return math.log((chance + 1e-3) / (1 - chance + 1e-3))


# Shares of someone's standing height: under which they have bent, and over which they stand, however wide their box.
BENT, STANDING_HEIGHT = 0.82, 0.9
TALL = 1.5  # metres, from which a slim box is upright whatever went before
RISING_SECONDS = 0.25  # for which they must have stood before their height counts again
HISTORY_SECONDS, LATEST_SECONDS = 1.0, 0.15  # a box is compared with earlier ones, each as a mean over the latter
LEAST_CHANGE, SURE_RISE = 0.1, 0.22  # of the height's logarithm within that time
# The most that the feet move, and the width grows, beside the height of someone who stays where they are.
PLANTED, SAME_WIDTH = 0.2, 0.5


class _Shape(NamedTuple):
    time: float
    height: float  # pixels, as are the next two
    width: float
    feet: float
    stature: float  # the height in metres, or NaN without a camera


class Posture:
    """Whether a person's height is their stature. Someone who stoops may look slim, so their history counts too."""

    def __init__(self, first: Observation) -> None:
        self.is_upright = first.is_slim
        self.may_be_rising = False  # so that the growth of their box is no sign that they come nearer
        self.time = 0.0  # seconds since they were first seen
        self._bent_at = 0.0
        self._recent: deque[_Shape] = deque()
        self._stood: _Shape | None = None  # before they bent, for as long as they stay on that spot

    def see(self, seen: Observation, share: float, is_nearing: bool) -> None:
        """`share` is the box's height over what it would be if they stood, or NaN if their distance does not tell."""
        self.may_be_rising = False
        if seen.feet_are_cut:
            return
        x1, y1, x2, y2 = seen.box
        stature = seen.size * seen.distance if math.isfinite(seen.feet) else math.nan
        before, now = self._remember(_Shape(self.time, max(y2 - y1, 1), max(x2 - x1, 1), y2, stature))
        if self._stood and abs(y2 - self._stood.feet) > PLANTED * self._stood.height:
            self._stood = None
        if self._stood and math.isnan(share):
            share = (y2 - y1) / self._stood.height

        # On a moving vehicle, pitching can hold the feet in their row.
        rise = 0 if is_nearing else _rise_on_the_spot(before, now)
        self.may_be_rising = self.is_upright and rise > LEAST_CHANGE
        if self.is_upright:
            is_striding = share > STANDING_HEIGHT and x2 - x1 < y2 - y1
            is_bending = share < BENT or not -LEAST_CHANGE < rise < SURE_RISE or _sinks(before, now, seen.distance)
            stands = (seen.is_slim or is_striding) and not is_bending
        else:
            is_short = share < STANDING_HEIGHT and not stature > TALL
            stands = (
                seen.is_slim and not is_short and abs(rise) < LEAST_CHANGE and not _sinks(before, now, seen.distance)
            )
        if stands:
            self.is_upright |= self.time - self._bent_at >= RISING_SECONDS
            return
        if self.is_upright:
            self._stood = before
        self.is_upright, self._bent_at = False, self.time

    def _remember(self, shape: _Shape) -> tuple[_Shape, _Shape]:
        """The means of the earliest and of the latest shapes."""
        self._recent.append(shape)
        while self.time - self._recent[0].time > HISTORY_SECONDS:
            self._recent.popleft()
        earliest = takewhile(lambda one: one.time - self._recent[0].time < LATEST_SECONDS, self._recent)
        latest = takewhile(lambda one: self.time - one.time < LATEST_SECONDS, reversed(self._recent))
        return _mean(earliest), _mean(latest)


def _mean(shapes: Iterable[_Shape]) -> _Shape:
    return _Shape(*(sum(values) / len(values) for values in zip(*shapes, strict=True)))


def _rise_on_the_spot(before: _Shape, now: _Shape) -> float:
    """The change in the height's logarithm, or 0 if the feet or the width say that the distance has changed."""
    rise = math.log(now.height / before.height)
    is_planted = abs(now.feet - before.feet) < PLANTED * abs(now.height - before.height)
    return rise if is_planted and math.log(now.width / before.width) / rise < SAME_WIDTH else 0


def _sinks(before: _Shape, now: _Shape, distance: float) -> bool:
    """Whether they have become both shorter in metres, by more than pitching explains, and squatter."""
    is_shorter = now.stature < (1 - LEAST_CHANGE - PITCH_ERROR * distance) * before.stature
    return is_shorter and now.width / now.height > (1 + LEAST_CHANGE) * before.width / before.height


# For the centre's x, its y, and the height. All are in the box's `scale`, and by the second.
BOX_ERROR = (0.05, 0.05, 0.08)
FIRST_SPEED = (2.0, 0.6, 0.4)
ACCELERATION = (0.5, 0.2, 0.1)

SHAPE_KEPT = 0.5  # of a box's proportions, from one frame to the next
MOST_GROWTH = 3.0  # in one step, or while unseen
NEARING = 0.2  # growth by the second
LEAST_VISIBLE = 0.35  # the smallest share of a person's height that a box cut by the frame is taken to show
WITHIN_FRAME = 0.95  # the share of a box, under which the person is at the border

_OUTWARD = np.array([-1, -1, 1, 1])


class BoxFilter:
    """A person's box, smoothed and predicted by three independent Kalman filters of a value and its rate.

    Under a steady approach a box grows ever faster, but 1 / height and position / height change evenly. The filter
    predicts in those, so it keeps up until contact and needs to know nothing of the camera. On so few numbers, lists
    are quicker than arrays.
    """

    def __init__(self, box: Sequence[float]) -> None:
        self._value = list(centre_and_height(box))
        self._rate = [0.0] * 3
        self._aspect = 0.0
        self._note_shape(box)
        self._variance = [(error * self.scale) ** 2 for error in BOX_ERROR]
        self._covariance = [0.0] * 3
        self._rate_variance = [(speed * self.scale) ** 2 for speed in FIRST_SPEED]

    @property
    def value(self) -> list[float]:
        """The centre's x and y, and the height."""
        return self._value

    def advance(self, seconds: float, shake: float) -> None:
        """`shake` is how far pitching moves the picture, in pixels by the root of a second."""
        height, growth_rate, scale = self.height, self.growth_rate, self.scale
        most = max(MOST_GROWTH * self._seen_height / height, 1)
        growth = 1 / max(1 - growth_rate * seconds, 1 / most)
        on_path = seconds
        if growth == most and growth_rate > 0:
            on_path = (1 - 1 / growth) / growth_rate  # go no further along the path than the growth allows

        squared = growth * growth
        for k, acceleration in enumerate(ACCELERATION):
            push = (acceleration * scale) ** 2 * seconds
            variance, covariance, rate_variance = self._variance[k], self._covariance[k], self._rate_variance[k]
            variance += seconds * (2 * covariance + seconds * (rate_variance + push / 3))
            covariance += seconds * (rate_variance + push / 2)
            self._value[k] += growth * on_path * self._rate[k]
            self._rate[k] *= squared
            self._variance[k] = variance * squared
            self._covariance[k] = covariance * squared * growth
            self._rate_variance[k] = (rate_variance + push) * squared * squared
        self._variance[1] += shake**2 * on_path
        self._derive()

    def share_in(self, view: np.ndarray) -> float:
        x1, y1, x2, y2 = self.box
        left, top, right, bottom = view.tolist()
        if x1 >= left and y1 >= top and x2 <= right and y2 <= bottom and x2 > x1:
            return 1.0
        visible = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
        return visible / max((x2 - x1) * (y2 - y1), 1e-9)

    def outgrows(self, view: np.ndarray) -> bool:
        """Whether they are cut by the border and coming nearer. Others may stay there, and a guess would stay too."""
        return self.growth_rate >= NEARING and self.share_in(view) < 1

    def completed(self, found: np.ndarray, view: np.ndarray) -> np.ndarray:
        """The boxes, with each side that the view's border cuts moved out to where this person's is expected."""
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
        scale = error * self.scale
        return [variance + (usual * scale) ** 2 for variance, usual in zip(self._variance, BOX_ERROR, strict=True)]

    def correct(self, box: Sequence[float], error: float = 1) -> None:
        """`error` is this box's, as a multiple of the usual one."""
        for k, (measured, spread) in enumerate(zip(centre_and_height(box), self.spread(error), strict=True)):
            surprise = measured - self._value[k]
            gain, rate_gain = self._variance[k] / spread, self._covariance[k] / spread
            self._value[k] += gain * surprise
            self._rate[k] += rate_gain * surprise
            self._rate_variance[k] -= rate_gain * self._covariance[k]
            self._variance[k] *= 1 - gain
            self._covariance[k] *= 1 - gain
        self._note_shape(box)

    def reshaped(self, box: Sequence[float]) -> "BoxFilter":
        """For the same person in another posture. Only their pace across the picture is kept."""
        result = BoxFilter(box)
        result._rate[0] = self._rate[0]
        return result

    def _note_shape(self, box: Sequence[float]) -> None:
        self._seen_box = box
        x1, y1, x2, y2 = box
        self._seen_height = max(y2 - y1, 1)
        aspect = (x2 - x1) / self._seen_height
        self._aspect = aspect + SHAPE_KEPT * ((self._aspect or aspect) - aspect)
        self._derive()

    def _derive(self) -> None:
        """These are read many times for each time that they change."""
        x, y, height = self._value
        self.height = height = max(height, 1.0)
        # Pixels, with which the box's errors grow. It is the height, unless the box is wide.
        self.scale = height * math.sqrt(max(self._aspect / WIDEST_UPRIGHT, 1))
        self.growth_rate = self._rate[2] / height  # by the second. It is one over the time to collision
        half_width, half_height = self._aspect * height / 2, height / 2
        self.box = x - half_width, y - half_height, x + half_width, y + half_height  # also outside the frame


def centre_and_height(box: Sequence[float]) -> tuple[float, float, float]:
    x1, y1, x2, y2 = box
    return (x1 + x2) / 2, (y1 + y2) / 2, y2 - y1
