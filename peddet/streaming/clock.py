"""The clock step: each frame's time, and whether the times can be believed."""

from collections import deque
from typing import Literal, NamedTuple

from peddet.errors import warn
from peddet.sources.source import Frame, StampedFrame

FPS_RANGE = (0.01, 1000)
DEFAULT_STEP = 1 / 30  # seconds between frames that have no time, or none that can be used
SHORTEST_STEP = 0.0005  # seconds, under which a clock stands still
JITTER = 0.3  # seconds by which time may run backward within one recording
SLOW_STEP, SLOW_STEPS = 0.6, 3  # seconds between frames, and how many such steps in a row draw a warning
LONGEST_GAP = 2.5  # seconds without a frame that tracks survive
STALLS, OF_STEPS = 3, 8  # a clock fails when it does not advance on so many of its last steps


class Stamp(NamedTuple):
    """All that the steps need of a Frame."""

    source: str  # which warnings name
    number: int  # the frame's index
    time: float | None
    header_ns: int | None = None  # of a ROS message: its header's time, and when it was recorded
    recorded_ns: int | None = None

    @classmethod
    def of(cls, frame: Frame) -> "Stamp":
        if isinstance(frame, StampedFrame):
            return cls(frame.source, frame.index, frame.time, frame.stamp, frame.recorded)
        return cls(frame.source, frame.index, frame.time)


class Tick(NamedTuple):
    time: float  # seconds
    interval: float  # since the previous frame. It is never negative, and is assumed while the clock fails
    is_new_recording: bool  # this is the first frame, or the time has jumped back, or the frame's size has changed
    # A clock stalls if it stands still or runs backward on many steps, and leaps if no track would outlast its steps.
    fault: Literal["stalls", "leaps"] | None = None


class Clock:
    """`fps` replaces the frames' own times. The flags say what the times are used for, and so what is warned of."""

    def __init__(self, fps: float | None = None, *, reports_seconds: bool = False, tracks: bool = False) -> None:
        self._fps = fps
        self._warns_of_no_time = reports_seconds
        self._warns_of_slowness = tracks
        self._latest: tuple[int, float] | None = None  # a frame's number and time
        self._shape: tuple[int, ...] | None = None
        self._intervals: deque[float] = deque(maxlen=OF_STEPS)
        self._stalls = False

    def see(self, stamp: Stamp, shape: tuple[int, ...] | None = None) -> Tick:
        """`shape` is the frame's, if that is known."""
        time = self._time_of(stamp)
        previous, self._latest = self._latest, (stamp.number, time)
        is_resized = None not in (shape, self._shape) and shape != self._shape
        self._shape = shape or self._shape
        if previous is None:
            return Tick(time, 0.0, is_new_recording=True)
        interval = time - previous[1]
        if fault := self._fault(interval, stamp.source):
            return Tick(time, DEFAULT_STEP, is_resized, fault)
        return Tick(time, max(interval, 0), is_resized or interval < -JITTER)

    def _time_of(self, stamp: Stamp) -> float:
        if self._fps:
            return stamp.number / self._fps
        if stamp.time is not None:
            return stamp.time
        number, time = self._latest or (0, 0.0)
        if stamp.header_ns is not None:  # both of the message's clocks stand still, which is a fault
            return time
        if self._warns_of_no_time:
            self._warns_of_no_time = False
            warn(
                stamp.source,
                f"has no time, so {1 / DEFAULT_STEP:g} frames a second are assumed, and all seconds and speeds rest "
                "on that; give the true rate with --fps (fps in Python)",
            )
        frames = max(stamp.number - number, 1) if self._latest else stamp.number
        return time + frames * DEFAULT_STEP

    def _fault(self, interval: float, source: str) -> Literal["stalls", "leaps"] | None:
        self._intervals.append(interval)
        stalled = sum(step < SHORTEST_STEP for step in self._intervals)
        self._stalls = stalled >= STALLS or (self._stalls and stalled > 1)
        shortest = min(list(self._intervals)[-SLOW_STEPS:]) if len(self._intervals) >= SLOW_STEPS else 0
        if shortest > SLOW_STEP and self._warns_of_slowness:
            self._warns_of_slowness = False
            warn(
                source,
                f"frames are {interval:.3g} s apart, which is too slow to track people; "
                "give two or more frames a second, with times in seconds and not in milliseconds",
            )
        if shortest > LONGEST_GAP:
            return "leaps"
        return "stalls" if self._stalls else None
