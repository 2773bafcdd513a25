"""Whether a camera's picture has stopped.

A codec erases a quiet scene's noise and adds its own to a stopped one, so no single threshold parts the two.
A picture counts as stopped when it repeats bit for bit, when its motion ends from one frame to the next, or when
nothing in it moves although the vehicle does. A sensor's noise, which changes every new frame all over, is life.
"""

import math
import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

FROZEN_SECONDS, FROZEN_SECONDS_DRIVING = 2.0, 0.5
QUIET_SECONDS = 0.4  # after which repeats that follow no motion are taken for a quiet scene's frames

# Changes are shares of the picture's range.
LEAST_PACE = 0.025  # from frame to frame, of motion whose end is noticed
MOVED, MOVED_AT_A_KEY_FRAME = 0.1, 0.25
NOISY_PIXELS = 0.3  # the share that a sensor's noise changes

_PACE_SECONDS, _PACE_FRAMES = 0.4, 4  # at least, over which the pace is taken
_TICK_SECONDS = 0.15  # a change that comes again sooner is someone far away, and no clock
_MOTION_SECONDS = 1.5  # within which slow motion adds up to a move
_CHECKSUMS = 64
_OVERDUE = FROZEN_SECONDS - 1e-6  # sums of steps are not exact


class Verdict(NamedTuple):
    is_repeat: bool  # the frame shows nothing new, as while a shutter is closed
    is_frozen: bool  # and has not for too long


class _Change(NamedTuple):
    time: float
    peak: float
    is_new: bool
    is_all_over: bool


@dataclass
class _Pause:
    """The time since the scene last moved."""

    cells: np.ndarray  # as it was then
    pace: float = 0  # of the motion that ended at once, if one did
    seconds: float = 0  # since then, or else of driving. Driving counts for more.
    changes: deque[_Change] = field(default_factory=deque)  # of the last second
    is_frozen: bool = False

    def add(self, change: _Change, seconds: float) -> None:
        self.seconds += seconds
        self.changes.append(change)
        while change.time - self.changes[0].time > 1:
            self.changes.popleft()

    def has_sensor_noise(self) -> bool:
        """Some cameras send each frame three times, and a codec's key frames also change everything."""
        new = sum(change.is_new for change in self.changes)
        all_over = sum(change.is_all_over for change in self.changes)
        return all_over > 0 and all_over >= max(0.85 * new, 0.25 * len(self.changes))

    def has_resumed(self) -> bool:
        """Whether faint motion goes on at its former pace."""
        peaks = [change.peak for change in self.changes if change.is_new][-6:]
        return self.pace > 0 and sum(peak >= max(0.6 * self.pace, LEAST_PACE) for peak in peaks) >= 4


class Stillness:
    """For float32 samples of one recording's frames."""

    def __init__(self, pixels: np.ndarray, time: float) -> None:
        self._pixels = pixels
        self._cells = _cells(self._pixels)
        self._checksums = deque([zlib.crc32(self._pixels.data)], _CHECKSUMS)
        self._recent = deque([_Change(time, 0, True, False)])
        self._earlier_pace = 0.0  # a running mean of the peaks before those
        self._pause = _Pause(self._cells)
        self._unchanged = 0.0  # seconds without a new picture. Driving counts for more.
        self._lively_at = time
        self._moved_at = -math.inf
        self._highest = deque([(time, 0.0)], 16)  # each frame's time and its greatest change, text included

    def see(self, pixels: np.ndarray, span: float, time: float, is_driving: bool) -> Verdict:
        """`span` is the range of the picture's values."""
        seconds = time - self._recent[-1].time
        if is_driving:
            seconds *= FROZEN_SECONDS / FROZEN_SECONDS_DRIVING
        previous_cells = self._cells
        change = self._take(pixels, span, time)
        was_unchanged = len(self._recent) > _PACE_FRAMES and not any(earlier.is_new for earlier in self._recent)
        if not (self._pause.pace or self._pause.is_frozen) and (pace := self._pace_ended_by(change)):
            self._pause = _Pause(previous_cells, pace)
        self._remember(change)

        pause = self._pause
        pause.add(change, seconds if pause.pace or is_driving else 0)
        has_moved, is_noisy = _has_moved(pause.cells, self._cells, span), pause.has_sensor_noise()
        is_key_frame = was_unchanged and not has_moved
        self._unchanged = 0 if change.is_new and not is_key_frame else self._unchanged + seconds
        is_unchanged = self._unchanged >= _OVERDUE
        if has_moved or pause.has_resumed() or (is_noisy and (pause.is_frozen or pause.seconds >= _OVERDUE)):
            pause = self._pause = _Pause(self._cells)
        elif is_unchanged or pause.seconds >= _OVERDUE:
            pause.is_frozen = True

        if has_moved:
            self._moved_at = time
        if has_moved or is_noisy:
            self._lively_at = time
        if pause.pace:
            is_repeat = not change.is_new or (change.peak < pause.pace / 2 and not is_noisy)
        else:
            is_repeat = not (change.is_new or has_moved) and time - self._lively_at < QUIET_SECONDS
        return Verdict(is_repeat, pause.is_frozen or is_unchanged)

    def _take(self, pixels: np.ndarray, span: float, time: float) -> _Change:
        cells, checksum = _cells(pixels), zlib.crc32(pixels.data)
        differs = pixels != self._pixels
        if text := self._ticking_text(cells, span, time):
            differs[text] = False
            self._cells[text] = self._pause.cells[text] = cells[text]
        changed = np.count_nonzero(differs)
        # A stuck driver may go round its buffers, and a codec round its qualities.
        is_new = bool(changed) and checksum not in self._checksums
        # Someone who leaves the frame also ends their motion at once, so the border does not count.
        down, across = len(cells) // 12, cells.shape[1] // 6
        inside = np.s_[down : len(cells) - down, across : cells.shape[1] - across]
        peak = _peak(cells[inside], self._cells[inside]) / span if is_new else 0
        self._pixels, self._cells = pixels, cells
        self._checksums.append(checksum)
        return _Change(time, peak, is_new, is_new and bool(changed > NOISY_PIXELS * differs.size))

    def _ticking_text(self, cells: np.ndarray, span: float, time: float) -> slice | None:
        """The rows of a line of text that changed in a calm picture."""
        highest = _peak(cells, self._cells)
        earlier = [peak for then, peak in self._highest if time - then < _TICK_SECONDS] or [self._highest[-1][1]]
        self._highest.append((time, highest))
        if highest < MOVED * span or max(earlier) > highest / 4:
            return None
        changed = np.flatnonzero(cv2.absdiff(cells, self._cells).max(axis=1) > highest / 2)
        line = len(cells) // 7
        if changed[-1] - changed[0] >= line:
            return None
        return slice(max(changed[0] - line, 0), changed[-1] + line)  # a codec smears it over its blocks

    def _pace_ended_by(self, change: _Change) -> float:
        """The pace of the last frames if this one ends it at once, and else 0."""
        peaks = [earlier.peak for earlier in self._recent]
        pace = sorted(peaks)[7 * (len(peaks) - 1) // 10]
        is_abrupt = len(peaks) >= _PACE_FRAMES and change.peak <= pace / 3 and max(peaks[-2:]) >= pace / 2
        # Someone who comes to a halt slows down first, and a codec then drops their last movements at once.
        was_slowing = pace < min(MOVED, 0.75 * self._earlier_pace)
        # A codec that sharpens a key frame also changes the picture for some frames, but moves nothing.
        was_motion = pace >= LEAST_PACE and change.time - self._moved_at < _MOTION_SECONDS
        return pace if was_motion and is_abrupt and not was_slowing else 0

    def _remember(self, change: _Change) -> None:
        self._recent.append(change)
        while len(self._recent) > _PACE_FRAMES and change.time - self._recent[0].time > _PACE_SECONDS:
            oldest = self._recent.popleft()
            weight = min((self._recent[0].time - oldest.time) / _PACE_SECONDS, 1)
            self._earlier_pace += weight * (oldest.peak - self._earlier_pace)


def _cells(pixels: np.ndarray) -> np.ndarray:
    return cv2.blur(pixels, (2, 2))


def _peak(one: np.ndarray, other: np.ndarray) -> float:
    return cv2.norm(one, other, cv2.NORM_INF)


def _has_moved(before: np.ndarray, now: np.ndarray, span: float) -> bool:
    peak = _peak(before, now)
    if not MOVED * span < peak <= MOVED_AT_A_KEY_FRAME * span:
        return peak > MOVED * span
    # A key frame changes the whole picture a little, and its sharpest edges up to about twenty times as much.
    return peak > 20 * cv2.norm(before, now, cv2.NORM_L1) / now.size
