"""The steps that give each frame its time, and the vehicle's motion at that time."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from peddet.errors import Notify, PeddetError, UsageError
from peddet.sources import motion
from peddet.sources.motion import MotionLog, Signal
from peddet.sources.source import Frame, Source, StampedFrame
from peddet.streaming.step import FrameResult, Step
from peddet.tracking.feed import DEFAULT_STEP
from peddet.tracking.ground_filter import Vehicle

FPS_RANGE = (0.01, 1000)
GAPS_NAMED = 3
OTHER_CLOCK = 6 * 3600  # seconds after the first frame. A log that starts later is not of this footage.


class Timing(Step):
    """Gives frames the rate that the user named, and says when seconds rest on one that nobody did."""

    def __init__(self, fps: float | None, needs_seconds: bool, notify: Notify) -> None:
        self._fps = fps
        self._is_to_be_said = needs_seconds
        self._notify = notify
        self._latest = 0.0

    def see(self, result: FrameResult) -> FrameResult:
        frame = result.frame
        if self._fps:
            time = frame.index / self._fps
            return replace(result, frame=replace(frame, time=time), time=time)
        if frame.time is not None:
            self._latest = frame.time
        elif isinstance(frame, StampedFrame):  # both of its clocks stand still, which is a fault
            return replace(result, time=self._latest)
        elif self._is_to_be_said:
            self._is_to_be_said = False
            self._notify(
                f"has no time, so {1 / DEFAULT_STEP:g} frames a second are assumed, and all seconds and speeds rest "
                "on that; give the true rate with --fps (fps in Python)"
            )
        return result


def seconds_of(frame: Frame, time: float | None) -> float:
    """`time`, or for a frame without one what a tracker assumes."""
    return frame.index * DEFAULT_STEP if time is None else time


class Replay(Step):
    """Looks the vehicle's motion up in a log. Where that has none, the frames go without, and a line says so."""

    def __init__(self, log: MotionLog, notify: Notify) -> None:
        self._log = log
        self._notify = notify
        self._origin: float | None = None  # a table's time of the first frame
        self._gaps: set[tuple[float, float]] = set()
        self._frames = self._uncovered = 0

    def see(self, result: FrameResult) -> FrameResult:
        frame, seconds = result.frame, seconds_of(result.frame, result.time)
        if self._log.is_recorded and isinstance(frame, StampedFrame):
            time = frame.recorded / 1e9
        else:
            if self._origin is None:
                self._origin = self._origin_for(frame, seconds)
            time = self._origin + seconds
        speed = self._log.speed.at(time)
        yaw_rate = self._log.yaw_rate.at(time) if self._log.yaw_rate else None
        self._frames += 1
        if speed is None:
            self._note_gap("speed", self._log.speed, time, seconds)
        elif self._log.yaw_rate and yaw_rate is None:
            self._note_gap("yaw rate", self._log.yaw_rate, time, seconds)
        return replace(result, vehicle=Vehicle(speed, yaw_rate))

    def finish(self) -> None:
        if len(self._gaps) > GAPS_NAMED:
            self._notify(
                f"{self._log.name} has {len(self._gaps):,} gaps, in {self._uncovered:,} of {self._frames:,} frames"
            )

    def _origin_for(self, frame: Frame, seconds: float) -> float:
        """A table for a bag may count from its first frame, as its stamps do, or as its recorder does."""
        times = self._log.speed.times
        origins = [0.0]
        if isinstance(frame, StampedFrame):
            origins += [frame.stamp / 1e9 - seconds, frame.recorded / 1e9 - seconds]
        waits = {origin: max(times[0] - origin - seconds, 0) for origin in origins if times[-1] > origin + seconds}
        if min(waits.values(), default=math.inf) > OTHER_CLOCK:
            cause = f"runs from {times[0]:.1f} to {times[-1]:.1f} s, which does not cover {frame.source}"
            raise PeddetError(self._log.name, cause, "count its time in seconds from the first frame")
        return min(waits, key=lambda origin: round(waits[origin]))

    def _note_gap(self, name: str, signal: Signal, time: float, seconds: float) -> None:
        self._uncovered += 1
        gap = signal.samples_around(time)
        if gap in self._gaps:
            return
        self._gaps.add(gap)
        if len(self._gaps) <= GAPS_NAMED:
            end = "to the end" if gap[1] == math.inf else f"to {seconds + gap[1] - time:.1f} s"
            start = max(seconds + gap[0] - time, 0)
            self._notify(
                f"{self._log.name} does not cover it from {start:.1f} s {end}; that gap goes without a {name}, "
                "so its warnings may be late or false"
            )


def motion_log(source: Source, named: str | None, is_wanted: bool, notify: Notify) -> MotionLog | None:
    """From the table or the bag's topic that is `named`. With none, a bag's only topic of motion if it `is_wanted`."""
    if named is not None and _is_table(named, source):
        return motion.read_table(Path(named).expanduser())
    if not source.is_bag or (named is None and not is_wanted):
        return None
    from peddet.sources import bags

    assert isinstance(source, bags.Bag)
    return bags.only_log(source, notify) if named is None else bags.named_log(source, named)


def check_replay(sources: Sequence[Source], fps: float | None, named: str | None) -> None:
    if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise ValueError(f"fps must be between {FPS_RANGE[0]} and {FPS_RANGE[1]}, got {fps}")
    if named is not None and len(sources) > 1 and any(_is_table(named, source) for source in sources):
        raise UsageError(named, f"is the log of one recording, but there are {len(sources)}", "run them one by one")


def _is_table(named: str, source: Source) -> bool:
    # A topic's name has no dot.
    return not source.is_bag or "." in named or os.path.isfile(named)  # noqa: PTH113 - it never raises
