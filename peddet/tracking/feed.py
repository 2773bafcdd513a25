"""The health of a camera's feed: its clock, and whether its picture moves and shows anything."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from peddet.detection.detections import Health, Hints
from peddet.errors import Notify
from peddet.tracking.blindness import CHECK_SECONDS, Blindness
from peddet.tracking.stillness import Stillness

DEFAULT_STEP = 1 / 30  # seconds between frames that have no time, or none that can be used
SHORTEST_STEP = 0.0005  # seconds, under which a clock stands still
JITTER = 0.3  # seconds by which time may run backward within one recording
SLOW_STEP, SLOW_STEPS = 0.6, 3  # seconds between frames, and how many such steps in a row draw a warning
LONGEST_GAP = 2.5  # seconds without a frame that tracks survive
STALLS, OF_STEPS = 3, 8  # a clock fails when it does not advance on so many of its last steps
DRIVING = 1.0  # metres a second, from which the picture must move

_EDGE = 6  # the top and bottom sixth of a picture are not judged, since cameras write the time there
_NO_ALL_CLEAR = "so there are no distances and no all-clear"
_NOTICES = {
    "frozen": f"the picture has not changed for too long, {_NO_ALL_CLEAR} until it does; "
    "check whether the camera is stuck",
    "blind": f"the picture has no detail, {_NO_ALL_CLEAR} until it has; check for a cover, fog or a lens out of focus",
    "clock": f"the frames' times stand still, run backward or are too coarse, {_NO_ALL_CLEAR}; "
    "give each frame its own time in float64 seconds, or a rate with --fps (fps in Python)",
}


@dataclass(frozen=True)
class Step:
    """How one frame follows the last that was no repeat."""

    seconds: float  # since that frame
    interval: float  # since the previous frame, whether it was a repeat or not
    new_recording: bool
    is_repeat: bool  # as while the camera's shutter is closed
    health: Health


class Feed:
    def __init__(self, notify: Notify) -> None:
        self.notify = notify
        self._clock = _Clock()
        self._picture = _Picture()
        self._shape: tuple[int, ...] | None = None
        self._repeated = 0.0  # seconds since the last frame that was no repeat
        self._health: Health = "ok"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_clock" in state:
            vars(self).update(state)
        else:  # as an earlier release pickled it
            Feed.__init__(self, state["notify"])
            self._clock.time = state["_time"]

    def step(self, hints: Hints | None, time: float | None, speed: float | None = None) -> Step:
        """Without a thumbnail in `hints`, the picture's health stays what it was."""
        is_first = self._clock.time is None
        interval = self._clock.tick(time, self.notify)
        shape = (hints and hints.shape) or self._shape
        is_other_recording = is_first or self._shape not in (None, shape) or interval < -JITTER
        self._shape = shape
        if is_other_recording:
            self._picture = _Picture()
        interval = max(interval, 0)
        is_driving = speed is not None and abs(speed) >= DRIVING
        is_repeat = self._picture.see(hints.thumbnail if hints else None, interval, is_driving)
        seconds = self._repeated + interval
        self._repeated = seconds if is_repeat else 0

        health = self._picture.health
        if health == "ok" and (self._clock.stalls or self._clock.leaps):
            health = "clock"
        if health not in ("ok", self._health) and not (health == "clock" and self._clock.leaps):  # that was said
            self.notify(_NOTICES[health])
        self._health = health
        new_recording = is_other_recording or (interval > LONGEST_GAP and not is_repeat)
        return Step(seconds, interval, new_recording, is_repeat, health)


class _Clock:
    def __init__(self) -> None:
        self.time: float | None = None
        self.stalls = False  # it stands still or runs backward, at least on many steps
        self.leaps = False  # no track would outlast its steps, as with times in milliseconds
        self._intervals: deque[float] = deque(maxlen=OF_STEPS)
        self._said_slow = False

    def tick(self, time: float | None, notify: Notify) -> float:
        """The seconds since the previous frame. While the clock fails, they are assumed."""
        now = (self.time or 0) + DEFAULT_STEP if time is None else float(time)
        if not math.isfinite(now):
            raise ValueError(f"time must be a finite number of seconds, got {time}")
        previous, self.time = self.time, now
        if previous is None:
            return 0.0
        interval = now - previous
        self._intervals.append(interval)
        stalled = sum(step < SHORTEST_STEP for step in self._intervals)
        self.stalls = stalled >= STALLS or (self.stalls and stalled > 1)
        shortest = min(list(self._intervals)[-SLOW_STEPS:]) if len(self._intervals) >= SLOW_STEPS else 0
        self.leaps = shortest > LONGEST_GAP
        if shortest > SLOW_STEP and not self._said_slow:
            self._said_slow = True
            notify(
                f"frames are {interval:.3g} s apart, which is too slow to track people; "
                "give two or more frames a second, with times in seconds and not in milliseconds"
            )
        return DEFAULT_STEP if self.stalls or self.leaps else interval


class _Picture:
    """The checks on the pictures of one recording."""

    def __init__(self) -> None:
        self.health: Health = "ok"
        self._time = 0.0
        self._shape: tuple[int, ...] = ()
        self._blindness = Blindness()
        self._stillness: Stillness | None = None
        self._span, self._span_time = 1.0, -math.inf

    def see(self, thumbnail: np.ndarray | None, interval: float, is_driving: bool) -> bool:
        """Returns whether the picture is a repeat."""
        self._time += interval
        if thumbnail is None:
            return False
        edge = len(thumbnail) // _EDGE
        is_whole_numbers = thumbnail.dtype.kind != "f"
        pixels = thumbnail[edge : len(thumbnail) - edge].astype(np.float32, order="C")
        if self._time - self._span_time >= CHECK_SECONDS:
            self._span, self._span_time = _span(pixels), self._time
        is_repeat = is_frozen = False
        if self._stillness is None or pixels.shape != self._shape:
            self._stillness, self._shape = Stillness(pixels, self._time), pixels.shape
        else:
            is_repeat, is_frozen = self._stillness.see(pixels, self._span, self._time, is_driving)
        if self._blindness.see(pixels, is_whole_numbers, self._time):
            self.health = "blind"
        else:
            self.health = "frozen" if is_frozen else "ok"
        return is_repeat


def _span(pixels: np.ndarray) -> float:
    """The range of the values, without a few bad pixels."""
    ordered = np.sort(pixels[::2], axis=None)
    return float(ordered[-1 - len(ordered) // 1000] - ordered[len(ordered) // 200]) or 1.0
