"""The motion step: the vehicle's speed and yaw rate at each frame, for as long as they can be believed."""

import math
import os
from pathlib import Path
from typing import NamedTuple

from peddet.errors import PeddetError, say, warn
from peddet.sources.motion import MAX_SPEED, MAX_YAW_RATE, MotionLog
from peddet.sources.source import Source
from peddet.streaming.clock import Stamp, Tick

STANDING = 0.3  # metres a second, under which the vehicle can hit nobody
TOP_SPEED = 90.0  # metres a second
GRIP = 12.0  # metres a second squared, which tyres cannot exceed in braking or in a bend
SPEED_NOISE = 1.5  # metres a second
UNPROVEN_SPEED = 12.0  # metres a second, from which a speed without a unit may well be in km/h
FAILURES_NAMED = 3
OTHER_CLOCK = 6 * 3600  # seconds after the first frame. A log that starts later is on another clock.
CALENDAR = 1e8  # seconds, from which a time counts from 1970


class Vehicle(NamedTuple):
    """How the camera moves, as far as is known."""

    speed: float | None = None  # metres a second
    yaw_rate: float | None = None  # radians a second, positive to the left
    doubt: str = ""  # why what a log or a sensor says is not used, as the rest of a sentence about it

    @property
    def is_known(self) -> bool:
        return self.speed is not None or self.yaw_rate is not None


class Verdict(NamedTuple):
    """What the picture says of the claimed motion. While nobody is in view, it may say nothing."""

    is_confirmed: bool = False
    objection: str = ""


UNKNOWN, NO_VERDICT = Vehicle(), Verdict()


class Motion:
    """A log comes before what is measured with a frame, and `steady_speed` serves where neither has a speed."""

    def __init__(self, log: MotionLog | None = None, steady_speed: float | None = None) -> None:
        self.claimed = UNKNOWN  # what they say of the latest frame, believed or not
        self._log = log
        self._name = log.name if log else "the given motion"
        self._steady_speed = steady_speed
        self._origin: float | None = None  # a table's time of the first frame
        self._physics = _Physics()
        self._is_failing = False
        self._has_unit = log is None or log.has_unit  # one that is stated, or that the picture has confirmed
        self._frames = self._frames_without = self._failures = 0

    def see(self, stamp: Stamp, tick: Tick, measured: Vehicle = UNKNOWN, verdict: Verdict = NO_VERDICT) -> Vehicle:
        """`verdict` is the picture's, on the frame before."""
        claimed = self._looked_up(self._log, stamp, tick.time) if self._log else measured
        impossibility = self._physics.see(claimed, tick, verdict.is_confirmed)
        if claimed.speed is None and not claimed.doubt:
            claimed = Vehicle(self._steady_speed, claimed.yaw_rate)
        self.claimed = claimed
        self._has_unit |= verdict.is_confirmed and abs(claimed.speed or 0) > UNPROVEN_SPEED / 2
        doubt = claimed.doubt or impossibility or verdict.objection
        self._frames += 1
        self._frames_without += bool(doubt)
        if doubt and not self._is_failing:
            self._failures += 1
            if self._failures <= FAILURES_NAMED:
                warn(stamp.source, f"at {tick.time:.1f} s, {self._name} {doubt}; the picture alone is used meanwhile")
        self._is_failing = bool(doubt)
        return Vehicle(doubt=doubt) if doubt else claimed

    def proven(self, vehicle: Vehicle) -> Vehicle:
        """What people may be tracked by. Kilometres an hour that were read as m/s would bring false warnings."""
        return vehicle if self._has_unit or abs(vehicle.speed or 0) < UNPROVEN_SPEED else UNKNOWN

    def finish(self, source: str) -> None:
        if self._failures > FAILURES_NAMED:
            frames = f"{self._frames_without:,} of {self._frames:,} frames"
            warn(source, f"{self._name} failed {self._failures:,} times, and was not used for {frames}")

    def _looked_up(self, log: MotionLog, stamp: Stamp, seconds: float) -> Vehicle:
        """`seconds` are on the stream's clock, and `time` is on the log's."""
        if log.flaw:
            return Vehicle(doubt=log.flaw)
        if log.span is None:
            assert stamp.recorded_ns is not None
            time = stamp.recorded_ns / 1e9
        else:
            if self._origin is None:
                self._origin = _origin(log.name, *log.span, stamp, seconds)
            time = self._origin + seconds
        speed = log.speed.at(time)
        if speed is None:
            resumes = seconds + log.speed.samples_around(time)[1] - time
            return Vehicle(doubt=f"has no speed until {'the end' if resumes == math.inf else f'{resumes:.1f} s'}")
        yaw_rate = log.yaw_rate.at(time) if log.yaw_rate else None
        if log.yaw_rate and yaw_rate is None:
            warn(stamp.source, f"{log.name} has gaps in its yaw rate, in which the path is taken to be straight")
        return Vehicle(speed, yaw_rate)


class _Physics:
    """Whether a vehicle can move as is claimed.

    A lost fix or a code for "not available" shows as a jump, and then stays. So the speed after a jump is believed
    only once it changes, returns to what it was, or is confirmed by the picture.
    """

    def __init__(self) -> None:
        self._latest: tuple[float, float] | None = None  # a time and its speed
        self._jump: tuple[float, float] | None = None  # the speeds before and after it

    def see(self, claimed: Vehicle, tick: Tick, is_confirmed: bool) -> str:
        """What is impossible about it, if anything is."""
        speed, yaw_rate = claimed.speed, claimed.yaw_rate
        if speed is None:
            return ""
        self._note_jumps(speed, tick, is_confirmed)
        if abs(speed) > MAX_SPEED or abs(yaw_rate or 0) > MAX_YAW_RATE:
            return "has a value beyond any vehicle's, such as a code for one that is not available"
        if abs(speed) > TOP_SPEED:
            return f"has a speed of {speed:.0f} m/s, so check its unit"
        if yaw_rate and abs(speed * yaw_rate) > GRIP:
            return f"turns at {yaw_rate:.2g} rad/s at {speed:.3g} m/s, which no vehicle can, so check its units"
        if self._jump:
            return f"jumps from {self._jump[0]:.3g} to {self._jump[1]:.3g} m/s, which no vehicle can"
        return ""

    def _note_jumps(self, speed: float, tick: Tick, is_confirmed: bool) -> None:
        time, previous = self._latest or (tick.time, speed)
        self._latest = (tick.time, speed)
        before, after = self._jump or (previous, previous)
        if tick.is_new_recording or abs(speed - before) <= SPEED_NOISE:
            self._jump = None
        elif abs(speed - previous) > SPEED_NOISE + GRIP * max(tick.time - time, tick.interval):
            self._jump = (before, speed)
        elif is_confirmed or abs(speed - after) > 2 * SPEED_NOISE:
            self._jump = None


def _origin(name: str, start: float, end: float, stamp: Stamp, seconds: float) -> float:
    """A table for a bag may count from its first frame, as its stamps do, or as its recorder does."""
    origins = [0.0, *(ns / 1e9 - seconds for ns in (stamp.header_ns, stamp.recorded_ns) if ns is not None)]
    waits = {origin: max(start - origin - seconds, 0) for origin in origins if end > origin + seconds}
    if min(waits.values(), default=math.inf) <= OTHER_CLOCK:
        return min(waits, key=lambda origin: round(waits[origin]))
    if min(max(origins), start) < CALENDAR:
        warn(name, f"shares no clock with {stamp.source}, so it is taken to begin with the first frame")
        return start
    cause = f"runs from {start:.1f} to {end:.1f} s, which does not cover {stamp.source}"
    raise PeddetError(name, cause, "name this drive's log, or count its time in seconds from the first frame")


def find_log(source: Source, named: str | None, is_wanted: bool) -> MotionLog | None:
    """From the table or the bag's topic that is `named`. With none, a bag's only topic of motion if it `is_wanted`."""
    log = None
    if named is not None and is_table(named, source):
        from peddet.sources.motion_tables import read_table  # detecting without a log must not wait for pandas

        log = read_table(Path(named).expanduser())
    elif source.is_bag and (named is not None or is_wanted):
        from peddet.sources import bags

        assert isinstance(source, bags.Bag)
        log = bags.only_log(source) if named is None else bags.named_log(source, named)
    if log and not log.flaw:
        say(f"{log.name}: reading {log.contents}")
    return log


def is_table(named: str, source: Source) -> bool:
    # A topic's name has no dot.
    return not source.is_bag or "." in named or os.path.isfile(named)  # noqa: PTH113 - it never raises
