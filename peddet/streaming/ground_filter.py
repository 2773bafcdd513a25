"""Where a person is on the road, and how they move, relative to the camera.

A box's growth gives the time to collision, and pitching hardly affects it, but it gives no metres. The row of
the feet gives metres, but pitching moves it. So an extended Kalman filter keeps position and velocity in the
person's own unit, in which their size alone gives their distance, and learns from the feet how many of
those units make a metre. When the feet leave the frame, the row of the head carries on.
"""

import copy
import math

import numpy as np

from peddet.streaming.metres import Observation
from peddet.streaming.motion import UNKNOWN, Vehicle

AHEAD, LEFT, AHEAD_RATE, LEFT_RATE, UNITS_PER_METRE, SIZE_BIAS, PITCH_BIAS = range(7)
_POSITION, _VELOCITY = slice(0, 2), slice(2, 4)

# Standard deviations. A bias is an error that lasts, and it fades in the given number of seconds.
SIZE_ERROR, SIZE_BIAS_ERROR, SIZE_BIAS_SECONDS = 0.03, 0.035, 0.5  # as shares of the size
FEET_ERROR, HEAD_ERROR = 0.02, 0.04  # as shares of the camera's height
PITCH_ERROR, PITCH_SECONDS = 0.006, 0.3  # in 1 / metres: 0.4 degrees for a camera 1.2 m above the road
SIDE_ERROR = 0.06  # metres
WALKING_SPEED, UNKNOWN_SPEED = 1.5, 12.0  # metres a second
UNKNOWN_YAW_RATE, UNKNOWN_YAW_CHANGE = 0.05, 0.015  # radians a second, and their change in a second
WALKING_CHANGE = 0.5  # of a walker's speed in a second
BRAKING = 0.12  # of a vehicle's speed in a second, as a share of it
HEAD_LEARNING = 0.3  # the weight of the newest frame in the level of the head
OUTLIER = 2.5  # standard deviations beyond which a measurement counts for less

# Standard deviations by which someone must be coming nearer, and by which they must when that is expected:
# because they already were, because they have seemed to for a while, or because the vehicle is known to move.
CERTAINTY, EXPECTED_CERTAINTY = 3.0, 1.5
LASTING_SECONDS = 0.75
SLOWEST_APPROACH = 0.7  # metres a second
PACE_SECONDS = 0.4  # over which a person's sideways speed is averaged, to tell whether they slow down
SLOWING = 0.9  # the share of that average under which they do
_NEAREST = 0.05  # units, to keep divisions finite at contact


class GroundFilter:
    def __init__(self, first: Observation, vehicle: Vehicle) -> None:
        """`first` must have a distance, a size and a bearing. The unit starts as a metre."""
        self._unit_size = first.size * first.distance  # the size that the person has at a distance of one unit
        self.age = 0.0  # seconds for which the person has been followed
        self._recent_sideways_speed = 0.0
        self._vehicle = vehicle
        self._closing = False
        self._nearing_for = 0.0  # seconds
        self._head_level = first.head * first.distance  # what `head` is at a distance of one unit
        ahead = first.distance
        self._state = np.array([ahead, first.bearing * ahead, -(vehicle.speed or 0), 0, 1, 0, 0])
        scale_error = min(math.hypot(FEET_ERROR, PITCH_ERROR * ahead), 0.5)
        ahead_rate_error = UNKNOWN_SPEED
        if vehicle.speed is not None:
            ahead_rate_error = math.hypot(WALKING_SPEED, scale_error * vehicle.speed)
        left_rate_error = WALKING_SPEED
        if vehicle.yaw_rate is None:
            left_rate_error = math.hypot(WALKING_SPEED, UNKNOWN_YAW_RATE * ahead)
        errors = [ahead, ahead, ahead_rate_error, left_rate_error, 1, SIZE_BIAS_ERROR, PITCH_ERROR]
        self._covariance = np.diag(np.square(errors))
        self._unaided: GroundFilter | None = None
        self.correct(first)
        if vehicle.is_known:
            self._unaided = GroundFilter(first, UNKNOWN)

    @property
    def unaided(self) -> "GroundFilter":
        """The same person by the picture alone, as if nothing had been said of the vehicle's motion."""
        return self._unaided or self

    @property
    def position(self) -> np.ndarray:
        """Metres ahead and to the left."""
        return self._state[_POSITION] / self._scale

    @property
    def velocity(self) -> np.ndarray:
        """How fast `position` changes, which in a bend includes the camera's turning."""
        ahead, left = self.position
        return self._state[_VELOCITY] / self._scale + (self._vehicle.yaw_rate or 0) * np.array([left, -ahead])

    @property
    def sideways_speed(self) -> float:
        """The person's own, in metres a second to the left."""
        return float(self._state[LEFT_RATE]) / self._scale

    @property
    def is_slowing(self) -> bool:
        return abs(self.sideways_speed) < SLOWING * abs(self._recent_sideways_speed)

    @property
    def time_to_collision(self) -> float:
        """Seconds until the person reaches the camera's plane, or NaN unless they are clearly coming nearer."""
        if not self._closing:
            return math.nan
        return max(float(self.position[0] / -self.velocity[0]), 0.0)

    @property
    def closing_error(self) -> float:
        """The standard deviation of the speed at which they come nearer."""
        return math.sqrt(self._covariance[AHEAD_RATE, AHEAD_RATE]) / self._scale

    def judge_closing(self, seconds: float) -> None:
        """Call once a frame, after any correction, with the time since the frame before."""
        if self._unaided:
            self._unaided.judge_closing(seconds)
        error = self.closing_error
        closing_speed = -self.velocity[0]
        if closing_speed < max(EXPECTED_CERTAINTY * error, SLOWEST_APPROACH):
            self._closing, self._nearing_for = False, 0.0
            return
        self._nearing_for += seconds
        is_expected = self._nearing_for >= LASTING_SECONDS or (self._vehicle.speed or 0) > WALKING_SPEED
        if is_expected or closing_speed >= SLOWEST_APPROACH / 2 + CERTAINTY * error:
            self._closing = True

    def path(self, seconds: np.ndarray) -> np.ndarray:
        """(n, 2) positions at these times from now, if the person keeps straight on and the vehicle keeps turning."""
        speed = self._speed() / self._scale
        own_velocity = self._state[_VELOCITY] / self._scale + (speed, 0)
        # Complex numbers stand for ahead + 1j * left. The vehicle moves along the chord of an arc.
        turn = (self._vehicle.yaw_rate or 0) * seconds
        driven = speed * seconds * np.sinc(turn / (2 * np.pi)) * np.exp(0.5j * turn)
        relative = (complex(*self.position) + complex(*own_velocity) * seconds - driven) * np.exp(-1j * turn)
        return np.column_stack([relative.real, relative.imag])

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
        step = np.diag([1, 1, 1, 1, 1, size_kept, pitch_kept])
        step[AHEAD, AHEAD_RATE] = step[LEFT, LEFT_RATE] = seconds
        if vehicle.yaw_rate:
            turn = vehicle.yaw_rate * seconds
            rotation = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
            step[:4, :4] = np.kron([[1, seconds], [0, 1]], rotation)
            position = self.path(np.array([seconds]))[0] * self._scale
            forward = np.array([self._speed(), 0])
            velocity = rotation @ (self._state[_VELOCITY] + forward) - forward
            self._state = np.concatenate([position, velocity, step[4:] @ self._state])
        else:
            self._state = step @ self._state

        noise = np.zeros_like(step)
        ahead_change = WALKING_CHANGE
        if vehicle.speed is None:
            ahead_change += BRAKING * abs(self.velocity[0])
        left_change = WALKING_CHANGE
        if vehicle.yaw_rate is None:
            left_change = math.hypot(WALKING_CHANGE, UNKNOWN_YAW_CHANGE * self.position[0])
        random_walk = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]) * self._scale**2
        noise[0:4:2, 0:4:2] = ahead_change**2 * random_walk
        noise[1:4:2, 1:4:2] = left_change**2 * random_walk
        noise[SIZE_BIAS, SIZE_BIAS] = SIZE_BIAS_ERROR**2 * (1 - size_kept**2)
        noise[PITCH_BIAS, PITCH_BIAS] = PITCH_ERROR**2 * (1 - pitch_kept**2)
        self._covariance = step @ self._covariance @ step.T + noise

    def correct(self, seen: Observation) -> None:
        if self._unaided:
            self._unaided.correct(seen)
        if math.isfinite(seen.size):
            ahead = self._unit_size / seen.size
            error = ahead - self._state[AHEAD] - ahead * self._state[SIZE_BIAS]
            self._update(error, {AHEAD: 1, SIZE_BIAS: ahead}, SIZE_ERROR * ahead)
        if math.isfinite(seen.distance):
            ahead = max(self._state[AHEAD], _NEAREST)
            error = 1 / seen.distance - self._scale / ahead - self._state[PITCH_BIAS]
            gradient = {AHEAD: -self._scale / ahead**2, UNITS_PER_METRE: 1 / ahead, PITCH_BIAS: 1}
            self._update(error, gradient, math.hypot(FEET_ERROR / seen.distance, PITCH_ERROR / 4))
        if math.isfinite(seen.head):
            self._use_head(seen)
        if math.isfinite(seen.bearing):
            error = seen.bearing * self._state[AHEAD] - self._state[LEFT]
            self._update(error, {LEFT: 1, AHEAD: -seen.bearing}, SIDE_ERROR * self._scale)

    def _use_head(self, seen: Observation) -> None:
        """While the whole person is in view, the head says nothing new, and its level is only learned."""
        ahead = max(self._state[AHEAD], _NEAREST)
        error = seen.head - self._head_level / ahead - self._state[PITCH_BIAS]
        if math.isfinite(seen.size):
            self._head_level += HEAD_LEARNING * error * ahead
            return
        gradient = {AHEAD: -self._head_level / ahead**2, PITCH_BIAS: 1}
        self._update(error, gradient, HEAD_ERROR * self._scale / ahead)

    @property
    def _scale(self) -> float:
        return max(float(self._state[UNITS_PER_METRE]), 0.1)

    def _speed(self) -> float:
        """The vehicle's, in units a second. If it is not given, the closing speed stands in for it."""
        if self._vehicle.speed is None:
            return -float(self._state[AHEAD_RATE])
        return self._vehicle.speed * self._scale

    def _update(self, error: float, gradient: dict[int, float], deviation: float) -> None:
        row = np.zeros_like(self._state)
        row[list(gradient)] = list(gradient.values())
        shared = self._covariance @ row
        variance = float(row @ shared) + deviation**2
        variance *= max(1, abs(error) / (OUTLIER * math.sqrt(variance)))  # Huber's weight
        self._state += shared * (error / variance)
        self._covariance -= shared[:, None] * (shared / variance)
