"""The motion step: the vehicle's speed and yaw rate at each frame."""

import math
import os
from pathlib import Path
from typing import NamedTuple

from peddet.errors import PeddetError, warn
from peddet.sources.motion import MotionLog, Signal, read_table
from peddet.sources.source import Source
from peddet.streaming.clock import Stamp, Tick

MAX_SPEED, MAX_YAW_RATE = 150, 5  # metres and radians a second
GAPS_NAMED = 3
OTHER_CLOCK = 6 * 3600  # seconds after the first frame. A log that starts later is not of this footage.


class Vehicle(NamedTuple):
    """How the camera moves, as far as is known."""

    speed: float | None = None  # metres a second
    yaw_rate: float | None = None  # radians a second, positive to the left


UNKNOWN = Vehicle()


class Motion:
    """A log comes before what is measured with a frame, and `steady_speed` serves where neither has a speed."""

    def __init__(self, log: MotionLog | None = None, steady_speed: float | None = None) -> None:
        self._log = log
        self._steady_speed = steady_speed
        self._origin: float | None = None  # a table's time of the first frame
        self._gaps: set[tuple[float, float]] = set()
        self._frames = self._uncovered = 0

    def see(self, stamp: Stamp, tick: Tick, measured: Vehicle = UNKNOWN) -> Vehicle:
        vehicle = self._looked_up(self._log, stamp, tick.time) if self._log else measured
        if vehicle.speed is None:
            return Vehicle(self._steady_speed, vehicle.yaw_rate)
        return vehicle

    def finish(self, source: str) -> None:
        if self._log and len(self._gaps) > GAPS_NAMED:
            frames = f"{self._uncovered:,} of {self._frames:,} frames"
            warn(source, f"{self._log.name} has {len(self._gaps):,} gaps, in {frames}")

    def _looked_up(self, log: MotionLog, stamp: Stamp, seconds: float) -> Vehicle:
        """`seconds` are on the stream's clock, and `time` is on the log's."""
        if log.is_recorded and stamp.recorded_ns is not None:
            time = stamp.recorded_ns / 1e9
        else:
            if self._origin is None:
                self._origin = _origin(log, stamp, seconds)
            time = self._origin + seconds
        vehicle = Vehicle(log.speed.at(time), log.yaw_rate.at(time) if log.yaw_rate else None)
        self._frames += 1
        gap = None
        if vehicle.speed is None:
            gap = self._new_gap("speed", log.speed, time, seconds)
        elif log.yaw_rate and vehicle.yaw_rate is None:
            gap = self._new_gap("yaw rate", log.yaw_rate, time, seconds)
        if gap:
            warn(stamp.source, f"{log.name} {gap}, so its warnings may be late or false")
        return vehicle

    def _new_gap(self, name: str, signal: Signal, time: float, seconds: float) -> str | None:
        """Counts a frame that the signal does not cover, and describes each of the first gaps once."""
        self._uncovered += 1
        gap = signal.samples_around(time)
        is_new = gap not in self._gaps
        self._gaps.add(gap)
        if not is_new or len(self._gaps) > GAPS_NAMED:
            return None
        start = max(seconds + gap[0] - time, 0)
        end = "to the end" if gap[1] == math.inf else f"to {seconds + gap[1] - time:.1f} s"
        return f"does not cover it from {start:.1f} s {end}; that gap goes without a {name}"


def _origin(log: MotionLog, stamp: Stamp, seconds: float) -> float:
    """A table for a bag may count from its first frame, as its stamps do, or as its recorder does."""
    times = log.speed.times
    origins = [0.0, *(ns / 1e9 - seconds for ns in (stamp.header_ns, stamp.recorded_ns) if ns is not None)]
    waits = {origin: max(times[0] - origin - seconds, 0) for origin in origins if times[-1] > origin + seconds}
    if min(waits.values(), default=math.inf) > OTHER_CLOCK:
        cause = f"runs from {times[0]:.1f} to {times[-1]:.1f} s, which does not cover {stamp.source}"
        raise PeddetError(log.name, cause, "count its time in seconds from the first frame")
    return min(waits, key=lambda origin: round(waits[origin]))


def find_log(source: Source, named: str | None, is_wanted: bool) -> MotionLog | None:
    """From the table or the bag's topic that is `named`. With none, a bag's only topic of motion if it `is_wanted`."""
    if named is not None and is_table(named, source):
        return read_table(Path(named).expanduser())
    if not source.is_bag or (named is None and not is_wanted):
        return None
    from peddet.sources import bags

    assert isinstance(source, bags.Bag)
    return bags.only_log(source) if named is None else bags.named_log(source, named)


def is_table(named: str, source: Source) -> bool:
    # A topic's name has no dot.
    return not source.is_bag or "." in named or os.path.isfile(named)  # noqa: PTH113 - it never raises
