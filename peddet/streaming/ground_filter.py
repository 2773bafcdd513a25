"""Where a person is on the road, and how they move, relative to the camera.

A box's growth gives the time to collision, and pitching hardly affects it, but it gives no metres. The row of
the feet gives metres, but pitching moves it. So an extended Kalman filter keeps position and velocity in the
person's own unit, in which their size alone gives their distance, and learns from the measured distances
how many of those units make a metre. While someone is not upright, only those distances count. When their feet leave
the frame, their head and their width carry on.
"""

import cmath
import copy
import math

import numpy as np

from peddet.road.ground import WIDTH_ERROR
from peddet.streaming.metres import Observation
from peddet.streaming.motion import UNKNOWN, Vehicle

AHEAD, LEFT, AHEAD_RATE, LEFT_RATE, UNITS_PER_METRE, SIZE_BIAS, PITCH_BIAS = range(7)

# Standard deviations. A bias is an error that lasts, and it fades in the given number of seconds.
SIZE_ERROR, SIZE_BIAS_ERROR, SIZE_BIAS_SECONDS = 0.03, 0.035, 0.5  # as shares of the size
FEET_ERROR, HEAD_ERROR = 0.02, 0.04  # as shares of the camera's height
PITCH_ERROR, PITCH_SECONDS = 0.006, 0.3  # in 1 / metres: 0.4 degrees for a camera 1.2 m above the road
SIDE_ERROR = 0.06  # metres
WALKING_SPEED, RUNNING_SPEED, UNKNOWN_SPEED = 1.5, 3.0, 12.0  # metres a second
SCALE_CHANGE, SCALE_JUMP = 0.2, 0.2  # shares: in a second, as the pitch is learned, and when the posture changes
SETTLED_ERROR = 0.08  # the share of their distance within which someone's size can be foretold
UNKNOWN_YAW_RATE, UNKNOWN_YAW_CHANGE = 0.05, 0.015  # radians a second, and their change in a second
WALKING_CHANGE = 0.5  # of a walker's speed in a second
BRAKING = 0.12  # of a vehicle's speed in a second, as a share of it
LEVEL_LEARNING = 0.3  # the weight of the newest frame in the levels of the head and the width
OUTLIER = 2.5  # standard deviations beyond which a measurement counts for less

# Standard deviations by which someone must be coming nearer, and by which they must when that is expected:
# because they already were, because they have seemed to for a while, or because the vehicle is known to move.
CERTAINTY, EXPECTED_CERTAINTY = 3.0, 1.5
LASTING_SECONDS = 0.75
SLOWEST_APPROACH = 0.7  # metres a second
RECALL_SECONDS = 2.0  # over which a peak of the closing speed is forgotten
FIRST_SECONDS = 1.0  # in which a track is new
PACE_SECONDS = 0.4  # over which a person's sideways speed is averaged, to tell whether they slow down
SLOWING = 0.9  # the share of that average under which they do
_PATH_STEPS = 20  # in which a bent path is followed
_IDENTITY = np.eye(7)
_NEAREST = 0.05  # units, to keep divisions finite at contact


class GroundFilter:
    """The state is a list, since single floats are several times as quick as those of an array."""

    def __init__(self, first: Observation, vehicle: Vehicle, camera_is_still: bool) -> None:
        """`first` must have a distance and a bearing, and a size only if upright. The unit starts as a metre."""
        self._by_size = math.isfinite(first.size)
        self._by_feet = not first.feet_are_cut
        self._error = first.error
        self._began_still = camera_is_still
        self._unit_size = first.size * first.distance  # the size that the person has at a distance of one unit
        self.age = 0.0  # seconds for which the person has been followed
        self._recent_sideways_speed = 0.0
        self._vehicle = vehicle
        self._closing = False
        self._nearing_for = 0.0  # seconds
        self._fastest = 0.0  # the closing speed's recent peak
        self._head_level = first.head * first.distance  # what `head` is at a distance of one unit
        self._width = first.width * first.distance  # in units
        ahead = first.distance
        self._state = [ahead, first.bearing * ahead, -(vehicle.speed or 0.0), 0.0, 1.0, 0.0, 0.0]
        scale_error = min(math.hypot(FEET_ERROR, PITCH_ERROR * ahead), 0.5)
        ahead_rate_error = RUNNING_SPEED if camera_is_still else UNKNOWN_SPEED
        if vehicle.speed is not None:
            ahead_rate_error = math.hypot(WALKING_SPEED, scale_error * vehicle.speed)
        left_rate_error = WALKING_SPEED
        if vehicle.yaw_rate is None:
            left_rate_error = math.hypot(WALKING_SPEED, UNKNOWN_YAW_RATE * ahead)
        errors = [ahead, ahead, ahead_rate_error, left_rate_error, float(self._by_size), SIZE_BIAS_ERROR, PITCH_ERROR]
        self._covariance = np.diag(np.square(errors))
        self._unaided: GroundFilter | None = None
        if first.feet_are_cut:  # the guess becomes the unit, so that it is as good as exact
            self._update(0, {AHEAD: 1}, SIZE_ERROR * ahead)
        self.correct(first)
        if vehicle.is_known:
            self._unaided = GroundFilter(first, UNKNOWN, camera_is_still)

    @property
    def unaided(self) -> "GroundFilter":
        """The same person by the picture alone, as if nothing had been said of the vehicle's motion."""
        return self._unaided or self

    @property
    def position(self) -> tuple[float, float]:
        """Metres ahead and to the left."""
        scale = self._scale
        return self._state[AHEAD] / scale, self._state[LEFT] / scale

    @property
    def distance_error(self) -> float:
        """One standard deviation, in metres."""
        return math.hypot(self._error * self._state[AHEAD], self._ahead_error) / self._scale

    @property
    def width(self) -> float:
        """Metres, or NaN if both their sides were never in view."""
        return self._width / self._scale

    @property
    def upright_size(self) -> float:
        """The size that they would have now if they stood as they last did, or NaN if that cannot be told."""
        ahead = max(self._state[AHEAD], _NEAREST)
        is_unsettled = self._by_size and self._ahead_error > SETTLED_ERROR * ahead
        return math.nan if is_unsettled else self._unit_size / ahead

    @property
    def velocity(self) -> tuple[float, float]:
        """How fast `position` changes, which in a bend includes the camera's turning."""
        ahead, left, ahead_rate, left_rate = self._state[:4]
        yaw_rate, scale = self._vehicle.yaw_rate or 0, self._scale
        return (ahead_rate + yaw_rate * left) / scale, (left_rate - yaw_rate * ahead) / scale

    @property
    def sideways_speed(self) -> float:
        """The person's own, in metres a second to the left."""
        return self._state[LEFT_RATE] / self._scale

    @property
    def is_slowing(self) -> bool:
        return abs(self.sideways_speed) < SLOWING * abs(self._recent_sideways_speed)

    @property
    def time_to_collision(self) -> float:
        """Seconds until the person reaches the camera's plane, or NaN unless they are clearly coming nearer."""
        if not self._closing:
            return math.nan
        closing_speed = -self.velocity[0]
        return max(self.position[0] / closing_speed, 0.0) if closing_speed else math.nan

    @property
    def closing_error(self) -> float:
        """The standard deviation of the speed at which they come nearer."""
        return math.sqrt(self._covariance[AHEAD_RATE, AHEAD_RATE]) / self._scale

    def judge_closing(self, seconds: float, may_be_rising: bool) -> None:
        """Call once a frame, after any correction, with the time since the frame before."""
        if self._unaided:
            self._unaided.judge_closing(seconds, may_be_rising)
        error = self.closing_error
        closing_speed = -self.velocity[0]
        fading = math.exp(-seconds / RECALL_SECONDS)
        self._fastest = max(closing_speed, closing_speed + fading * (self._fastest - closing_speed))
        if closing_speed < max(EXPECTED_CERTAINTY * error, SLOWEST_APPROACH) or (may_be_rising and not self._closing):
            self._closing, self._nearing_for = False, 0.0
            return
        self._nearing_for += seconds
        is_expected = self._nearing_for >= LASTING_SECONDS or (self._vehicle.speed or 0) > WALKING_SPEED
        if not self._closing and (is_expected or closing_speed >= SLOWEST_APPROACH / 2 + CERTAINTY * error):
            self._closing, self._fastest = True, closing_speed

    def crossing(self, limit: float) -> tuple[float, float] | None:
        """In how many seconds, and how far to the left, they reach the camera's plane, if they do within `limit`."""
        steps = _PATH_STEPS if self._vehicle.yaw_rate else 1
        before = complex(*self.position)
        if before.real <= 0:
            return 0.0, before.imag
        for step in range(steps):
            after = self._place_in(limit * (step + 1) / steps) / self._scale
            if after.real <= 0:
                share = before.real / (before.real - after.real)
                return limit * (step + share) / steps, before.imag + share * (after.imag - before.imag)
            before = after
        return None

    def _place_in(self, seconds: float) -> complex:
        """Units ahead + 1j * left, if the person keeps straight on and the vehicle keeps turning."""
        ahead, left, ahead_rate, left_rate = self._state[:4]
        speed = self._speed()
        half_turn = (self._vehicle.yaw_rate or 0) * seconds / 2
        chord = speed * seconds * (math.sin(half_turn) / half_turn if half_turn else 1)  # of the vehicle's arc
        walked = complex(ahead_rate + speed, left_rate) * seconds
        return (complex(ahead, left) + walked - cmath.rect(chord, half_turn)) * cmath.rect(1, -2 * half_turn)

    def crossing_error(self, seconds: float) -> float:
        """The standard deviation, in metres, of where the person crosses the camera's plane `seconds` from now."""
        drift = self._state[LEFT_RATE] / min(self._state[AHEAD_RATE], -_NEAREST)
        gradient = np.array([-drift, 1, -drift * seconds, seconds])
        return math.sqrt(max(gradient @ self._covariance[:4, :4] @ gradient, 0)) / self._scale

    def advance(self, seconds: float, vehicle: Vehicle) -> None:
        if vehicle.is_known and not self._unaided:
            self._unaided = copy.deepcopy(self)
        if self._unaided:
            self._unaided.advance(seconds, UNKNOWN)
        self.age += seconds
        weight = 1 - math.exp(-seconds / PACE_SECONDS)
        self._recent_sideways_speed += weight * (self.sideways_speed - self._recent_sideways_speed)
        if vehicle.speed is not None and self._vehicle.speed is not None:
            self._state[AHEAD_RATE] -= (vehicle.speed - self._vehicle.speed) * self._scale
        self._vehicle = vehicle
        size_kept = math.exp(-seconds / SIZE_BIAS_SECONDS)
        pitch_kept = math.exp(-seconds / PITCH_SECONDS)
        step = _IDENTITY.copy()
        step[SIZE_BIAS, SIZE_BIAS], step[PITCH_BIAS, PITCH_BIAS] = size_kept, pitch_kept
        step[AHEAD, AHEAD_RATE] = step[LEFT, LEFT_RATE] = seconds
        if vehicle.yaw_rate:
            turn = cmath.rect(1, -vehicle.yaw_rate * seconds)
            rotation = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])
            step[:2, :2], step[:2, 2:4], step[2:4, 2:4] = rotation, seconds * rotation, rotation
            place, speed = self._place_in(seconds), self._speed()
            velocity = turn * complex(self._state[AHEAD_RATE] + speed, self._state[LEFT_RATE]) - speed
            self._state = [place.real, place.imag, velocity.real, velocity.imag, *step[4:].dot(self._state).tolist()]
        else:
            self._state = step.dot(self._state).tolist()

        noise = np.zeros((7, 7))
        ahead_change = WALKING_CHANGE
        if vehicle.speed is None:
            ahead_change += BRAKING * abs(self.velocity[0])
        left_change = WALKING_CHANGE
        if vehicle.yaw_rate is None:
            left_change = math.hypot(WALKING_CHANGE, UNKNOWN_YAW_CHANGE * self.position[0])
        for axis, rate, change in ((AHEAD, AHEAD_RATE, ahead_change), (LEFT, LEFT_RATE, left_change)):
            noise[rate, rate] = push = (change * self._scale) ** 2 * seconds  # a random walk of the speed
            noise[axis, rate] = noise[rate, axis] = push * seconds / 2
            noise[axis, axis] = push * seconds**2 / 3
        if self._by_size:
            noise[UNITS_PER_METRE, UNITS_PER_METRE] = (SCALE_CHANGE * self._scale) ** 2 * seconds
        noise[SIZE_BIAS, SIZE_BIAS] = SIZE_BIAS_ERROR**2 * (1 - size_kept**2)
        noise[PITCH_BIAS, PITCH_BIAS] = PITCH_ERROR**2 * (1 - pitch_kept**2)
        self._covariance = step.dot(self._covariance).dot(step.T) + noise

    def correct(self, seen: Observation) -> None:
        if self._unaided:
            self._unaided.correct(seen)
        self._note_cues(seen)
        if math.isfinite(seen.size):
            ahead = self._unit_size / seen.size
            error = ahead - self._state[AHEAD] - ahead * self._state[SIZE_BIAS]
            if self._is_too_sudden(error):
                self._unit_size *= 1 - error / ahead
                ahead, error = ahead - error, 0
            self._update(error, {AHEAD: 1, SIZE_BIAS: ahead}, SIZE_ERROR * ahead)
        if seen.feet_are_cut:
            self._use_upper_body(seen)
        elif math.isfinite(seen.distance):
            self._error = seen.error
            ahead = max(self._state[AHEAD], _NEAREST)
            error = 1 / seen.distance - self._scale / ahead - self._state[PITCH_BIAS]
            gradient = {AHEAD: -self._scale / ahead**2, UNITS_PER_METRE: 1 / ahead, PITCH_BIAS: 1}
            self._update(error, gradient, math.hypot(FEET_ERROR / seen.distance, PITCH_ERROR / 4))
            self._learn_levels(seen)
        if math.isfinite(seen.bearing):
            error = seen.bearing * self._state[AHEAD] - self._state[LEFT]
            self._update(error, {LEFT: 1, AHEAD: -seen.bearing}, SIDE_ERROR * self._scale)

    def _note_cues(self, seen: Observation) -> None:
        """Each cue has a bias of its own, so a change from one to another must not pass for motion."""
        by_size, by_feet = math.isfinite(seen.size), not seen.feet_are_cut
        if by_feet and (by_size, by_feet) != (self._by_size, self._by_feet):
            variance = self._covariance[UNITS_PER_METRE, UNITS_PER_METRE]
            self._covariance[UNITS_PER_METRE, UNITS_PER_METRE] = max(variance, (SCALE_JUMP * self._scale) ** 2)
            if by_size:
                self._unit_size = seen.size * max(self._state[AHEAD], _NEAREST) / (1 - self._state[SIZE_BIAS])
            elif self._by_size:  # the start of their bending has looked like a speed
                closing_speed = self._fastest if self._closing else self._vehicle.speed or 0
                surplus = self._state[AHEAD_RATE] + closing_speed * self._scale
                self._state[AHEAD_RATE] -= surplus
                self._covariance[AHEAD_RATE, AHEAD_RATE] += surplus**2
        self._by_size, self._by_feet = by_size, by_feet

    def _is_too_sudden(self, error: float) -> bool:
        """Nobody jumps so far before a camera that stands. Their first boxes were wrong, as when they were hidden."""
        is_new = self._began_still and self.age < FIRST_SECONDS
        return is_new and abs(error) > OUTLIER * math.hypot(self._ahead_error, SIZE_ERROR * self._state[AHEAD])

    def _learn_levels(self, seen: Observation) -> None:
        """While the feet are in view, the head and the width say nothing new."""
        ahead = max(self._state[AHEAD], _NEAREST)
        self._head_level = _learned(self._head_level, (seen.head - self._state[PITCH_BIAS]) * ahead)
        self._width = _learned(self._width, seen.width * ahead)

    def _use_upper_body(self, seen: Observation) -> None:
        ahead = max(self._state[AHEAD], _NEAREST)
        if math.isfinite(seen.head + self._head_level):
            error = seen.head - self._head_level / ahead - self._state[PITCH_BIAS]
            gradient = {AHEAD: -self._head_level / ahead**2, PITCH_BIAS: 1}
            self._update(error, gradient, HEAD_ERROR * self._scale / ahead)
            if seen.width > 0 and self._width > 0:
                self._update(self._width / seen.width - self._state[AHEAD], {AHEAD: 1}, WIDTH_ERROR * ahead)
        furthest = seen.distance * (1 + WIDTH_ERROR) * self._scale
        if self._state[AHEAD] > furthest:
            self._update(furthest - self._state[AHEAD], {AHEAD: 1}, WIDTH_ERROR * furthest)

    @property
    def _ahead_error(self) -> float:
        return math.sqrt(max(self._covariance.item(AHEAD, AHEAD), 0))

    @property
    def _scale(self) -> float:
        scale = self._state[UNITS_PER_METRE]
        return 0.1 if scale < 0.1 else scale

    def _speed(self) -> float:
        """The vehicle's, in units a second. If it is not given, the closing speed stands in for it."""
        if self._vehicle.speed is None:
            return -self._state[AHEAD_RATE]
        return self._vehicle.speed * self._scale

    def _update(self, error: float, gradient: dict[int, float], deviation: float) -> None:
        row = np.zeros(len(self._state))
        for place, slope in gradient.items():
            row[place] = slope
        shared = self._covariance.dot(row)
        variance = float(row.dot(shared)) + deviation**2
        variance *= max(1, abs(error) / (OUTLIER * math.sqrt(variance)))  # Huber's weight
        gain = shared / variance
        self._state = [value + share * error for value, share in zip(self._state, gain.tolist(), strict=True)]
        self._covariance -= shared[:, None].dot(gain[None])


def _learned(level: float, newest: float) -> float:
    """Either may be NaN."""
    if math.isnan(level + newest):
        return level if math.isnan(newest) else newest
    return level + LEVEL_LEARNING * (newest - level)
