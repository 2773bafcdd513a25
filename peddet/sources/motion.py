"""A log of the vehicle's speed and yaw rate, wherever it was read from."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

MAX_SPEED, MAX_YAW_RATE = 150, 5  # metres and radians a second. More is a code for "not available".
# Seconds between samples. The first is always bridged, and the second only in a log that is as slow throughout.
SHORT_GAP, LONG_GAP = 0.5, 1.5

TWIST_CONTENTS = "the speed from linear.x in m/s, and the yaw rate from angular.z in rad/s"
SIDEWAYS = "moves sideways, as does a GPS velocity that is east and north"


@dataclass(frozen=True, eq=False)
class Signal:
    times: np.ndarray  # seconds, rising
    values: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, values: np.ndarray, limit: float) -> "Signal":
        """From samples in any order, without those that are NaN or past the limit, or that repeat a time."""
        is_known = abs(values) <= limit
        if is_known.all() and (times[1:] > times[:-1]).all():  # a long log is not copied
            return cls(times, values)
        times, first = np.unique(times[is_known], return_index=True)
        return cls(times, values[is_known][first])

    @cached_property
    def step(self) -> float:
        return float(np.median(np.diff(self.times[:100_000]))) if len(self.times) > 1 else 0.0

    def at(self, time: float) -> float | None:
        """None in a gap, and beyond the log's ends."""
        before, after = self.samples_around(time)
        longest = min(max(SHORT_GAP, 1.5 * self.step), LONG_GAP)
        place = int(np.searchsorted(self.times, time))
        if after - before <= longest:
            return float(np.interp(time, (before, after), self.values[place - 1 : place + 1]))
        if time - before <= longest / 2:
            return float(self.values[place - 1])
        return float(self.values[place]) if after - time <= longest / 2 else None

    def samples_around(self, time: float) -> tuple[float, float]:
        """Their times, which are infinite beyond the ends."""
        place = int(np.searchsorted(self.times, time))
        before = self.times[place - 1] if place else -math.inf
        return float(before), float(self.times[place]) if place < len(self.times) else math.inf


@dataclass(frozen=True)
class MotionLog:
    name: str
    contents: str  # which columns or fields are read, and in which units
    speed: Signal
    yaw_rate: Signal | None
    span: tuple[float, float] | None  # a table's first and last time. A topic is on its bag's recorder's clock.
    has_unit: bool = True  # whether the speed's is stated
    flaw: str = ""  # why none of it can be used


def is_sideways(twist: Any) -> bool:
    """Whether a ROS Twist is no road vehicle's own."""
    return bool(abs(twist.linear.y) > 0.5 + 0.2 * abs(twist.linear.x))
