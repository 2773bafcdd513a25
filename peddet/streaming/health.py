"""The health step: whether a camera's picture moves and shows anything, and whether its clock works."""

import math
import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from peddet.detection.detections import Health
from peddet.errors import warn
from peddet.streaming.clock import Tick
from peddet.streaming.motion import Vehicle

DRIVING = 1.0  # metres a second, from which the picture must move

_EDGE = 6  # the top and bottom sixth of a picture are not judged, since cameras write the time there
_NO_ALL_CLEAR = "so there are no distances and no all-clear"
_WARNINGS = {
    "frozen": f"the picture has not changed for too long, {_NO_ALL_CLEAR} until it does; "
    "check whether the camera is stuck",
    "blind": f"the picture has no detail, {_NO_ALL_CLEAR} until it has; check for a cover, fog or a lens out of focus",
    "clock": f"the frames' times stand still, run backward or are too coarse, {_NO_ALL_CLEAR}; "
    "give each frame its own time in float64 seconds, or a rate with --fps (fps in Python)",
}


class Verdict(NamedTuple):
    health: Health
    is_repeat: bool  # the frame shows nothing new, as while a shutter is closed


class HealthCheck:
    """Unless people are tracked, nothing rests on the frames' times, and no warning is lost in a fault."""

    def __init__(self, *, tracks: bool) -> None:
        self._tracks = tracks
        self._picture = _Picture()
        self._health: Health = "ok"

    def see(self, thumbnail: np.ndarray | None, tick: Tick, vehicle: Vehicle, source: str) -> Verdict:
        """Without a thumbnail, the picture's health stays what it was."""
        if tick.is_new_recording:
            self._picture = _Picture()
        is_driving = vehicle.speed is not None and abs(vehicle.speed) >= DRIVING
        is_repeat = self._picture.see(thumbnail, tick.interval, is_driving)
        health = self._picture.health
        if self._tracks:
            if health == "ok" and tick.fault:
                health = "clock"
            is_new_fault = health not in ("ok", self._health)
            already_reported = health == "clock" and tick.fault == "leaps"  # by the clock, as too slow to track
            if is_new_fault and not already_reported:
                warn(source, _WARNINGS[health])
        self._health = health
        return Verdict(health, is_repeat)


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


# A blind picture

BLIND_SECONDS = 0.5  # a shutter that closes for less is no fault
CHECK_SECONDS = 0.28  # between looks at a healthy picture
MEMORY_SECONDS = 30.0  # of what is usual

LEAST_LEVELS, FEW_LEVELS = 2.2, 6.0  # of the strongest edges, in pictures of whole numbers
LEAST_PROMINENCE = 5.3  # the strongest edges over the median one. Noise of any grain gives 4.6.
LEAST_SHARPNESS, SOFT = 0.48, 0.65  # fine edges over coarse ones. Sharp pictures give about 1.
DROWNED, NOISY = 1.3, 5.0  # the strongest edges over the noise
SOFTER, FAINTER = 0.62, 0.28  # shares of the usual
RECOVERY = 1.2  # times as much detail ends a fault as begins one

_SMALLEST = 24  # pixels a side, under which nothing is judged
_STRONGEST = 0.998  # a quantile, so that a few bad pixels do not count
_GRAIN_OF_NOISE = 0.53  # standard deviations: the median of what the fine blur takes from white noise
_ROUNDING = 0.3  # the noise of whole numbers


class Detail(NamedTuple):
    """The first three are in the picture's own units."""

    edges: float  # the strongest fine ones
    contrast: float  # of large areas, which falls in fog and stays when a person leaves
    noise: float
    sharpness: float
    prominence: float


class Blindness:
    """Whether a recording's pictures hold enough detail to show a person.

    Edges are measured at a fine and a coarse scale. Some pictures are blind by any standard. Others are blind only
    beside what the same camera showed before, since a healthy camera's picture may be soft or plain.
    """

    def __init__(self) -> None:
        self._usual: np.ndarray | None = None  # the mean Detail of healthy pictures
        self._usual_seconds = 0.0
        self._checked_at = -math.inf
        self._doubt = 0.0  # seconds without detail, up to BLIND_SECONDS
        self._is_blind = False

    def see(self, pixels: np.ndarray, is_whole_numbers: bool, time: float) -> bool:
        seconds = time - self._checked_at
        if min(pixels.shape) < _SMALLEST or (seconds < CHECK_SECONDS and not self._doubt):
            return self._is_blind
        is_first = self._checked_at == -math.inf
        self._checked_at = time
        detail = measure(pixels, is_whole_numbers)
        if self._lacks(detail, is_whole_numbers):
            # The first look only starts the count, unless the camera has never seen anything.
            since = seconds if self._doubt or is_first else 1e-3
            self._doubt = min(self._doubt + since, BLIND_SECONDS)
        else:
            self._doubt = max(self._doubt - 3 * seconds, 0)
            if not self._doubt:
                self._learn(detail, min(seconds, CHECK_SECONDS))
        if self._doubt in (0, BLIND_SECONDS):
            self._is_blind = self._doubt > 0
        return self._is_blind

    def _lacks(self, detail: Detail, is_whole_numbers: bool) -> bool:
        levels = detail.edges if is_whole_numbers else math.inf
        is_noise = detail.prominence < LEAST_PROMINENCE or detail.edges < DROWNED * detail.noise
        if is_noise or levels < LEAST_LEVELS:
            return True
        if self._usual is None:
            return detail.sharpness < LEAST_SHARPNESS
        if self._is_blind:  # so that a picture near a limit does not flicker
            detail = detail._replace(edges=detail.edges / RECOVERY, sharpness=detail.sharpness / RECOVERY)
        share = Detail(*np.divide(detail, self._usual))
        is_soft = detail.sharpness < LEAST_SHARPNESS or (detail.sharpness < SOFT and share.sharpness < SOFTER)
        is_defocused = is_soft and share.edges < SOFTER  # a large, soft object that enters leaves the other edges
        is_faint = levels < FEW_LEVELS or detail.edges < NOISY * detail.noise
        # A camera that raises its gain in fog keeps the contrast, and its noise grows instead.
        has_faded = max(share.edges, share.contrast) < FAINTER * max(share.noise, 1)
        return is_defocused or (is_faint and has_faded)

    def _learn(self, detail: Detail, seconds: float) -> None:
        self._usual_seconds = min(self._usual_seconds + seconds, MEMORY_SECONDS)
        if self._usual is None:
            self._usual = np.array(detail)
        elif seconds:
            self._usual += (detail - self._usual) * seconds / self._usual_seconds


def measure(pixels: np.ndarray, is_whole_numbers: bool) -> Detail:
    """`pixels` is a float32 sample of a frame, of about 130 columns."""
    fine, medium = (cv2.GaussianBlur(pixels, (size, size), sigma) for size, sigma in ((5, 0.8), (11, 2)))
    halved = medium[::2, ::2]
    coarse = cv2.GaussianBlur(halved, (15, 15), 2.3)
    # Blurring bends a slope at the picture's rim, which would pass for an edge.
    fine_edges, coarse_edges = (fine - medium)[4:-4, 4:-4], (halved - coarse)[2:-2, 2:-2]
    # A sensor's stripes and a border's edge run the whole height, and are no detail.
    median_edge, edges = _ranked(abs(fine_edges - fine_edges.mean(axis=0)), 0.5, _STRONGEST)
    (fine_peak,), (coarse_peak,) = _ranked(abs(fine_edges), _STRONGEST), _ranked(abs(coarse_edges), _STRONGEST)
    if not (edges > 0 and coarse_peak > 0):
        return Detail(0, 0, 0, 0, 0)
    least = _ROUNDING if is_whole_numbers else 1e-3 * edges
    (grain,) = _ranked(abs(pixels - fine)[::2, ::2], 0.5)
    low, high = _ranked(coarse[::2, ::2], 0.1, 0.9)
    noise = max(grain / _GRAIN_OF_NOISE, least)
    return Detail(edges, max(high - low, least), noise, fine_peak / coarse_peak, edges / max(median_edge, 1e-3 * edges))


def _ranked(values: np.ndarray, *shares: float) -> list[float]:
    ordered = np.sort(values, axis=None)
    return [float(ordered[round(share * (values.size - 1))]) for share in shares]


# A frozen picture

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
    """Whether a recording's picture has stopped, from float32 samples of its frames.

    A codec erases a quiet scene's noise and adds its own to a stopped one, so no single threshold parts the two. A
    picture counts as stopped when it repeats bit for bit, when its motion ends from one frame to the next, or when
    nothing in it moves although the vehicle does. A sensor's noise, which changes every new frame all over, is life.
    """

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

    def see(self, pixels: np.ndarray, span: float, time: float, is_driving: bool) -> tuple[bool, bool]:
        """Whether the frame is a repeat, and whether the picture is frozen. `span` is the range of its values."""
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
        return is_repeat, pause.is_frozen or is_unchanged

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
