"""Whether a recording's picture has stopped: as a whole, in a part, or by running in a loop."""

import math
import zlib
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

DRIVING = 1.0  # metres a second, from which the picture must move
ROWS, COLUMNS = 8, 16  # of tiles
AHEAD = np.s_[2:, 3:-3]  # the tiles that may show the road ahead
WINDOW = (3, 4)  # tiles: the smallest part whose failure is a fault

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
_LOOK_SECONDS = 0.24  # between looks at the picture's range and at its parts
_WIDEST_SPAN = 5.0  # times the range of the middle four fifths of the values
_FLICKERING = 5.0  # flips a second of one pixel, which is more than a walker's legs give
_OVERDUE = FROZEN_SECONDS - 1e-6  # sums of steps are not exact


class Stillness:
    """Takes float32 samples of a recording's frames."""

    def __init__(self, pixels: np.ndarray, is_whole_numbers: bool, time: float) -> None:
        self._span, self._span_time = _span(pixels), time
        self._whole = _WholePicture(pixels, time)
        self._parts = _Parts(pixels, is_whole_numbers, time)
        self._loop = _Loop(pixels, time)

    @property
    def has_doubts(self) -> bool:
        return self._parts.has_doubts or self._whole.has_doubts

    def see(self, pixels: np.ndarray, time: float, speed: float) -> tuple[bool, bool]:
        """Whether the frame is a repeat, and whether the picture is frozen."""
        if time - self._span_time >= _LOOK_SECONDS:
            self._span, self._span_time = _span(pixels), time
        is_driving = speed >= DRIVING
        is_repeat, has_stopped = self._whole.see(pixels, self._span, time, is_driving)
        if min(pixels.shape) < 2 * COLUMNS:
            return is_repeat, has_stopped
        is_partly_frozen = self._parts.see(pixels, self._span, time, speed if is_driving else 0)
        is_looping = self._loop.see(pixels, self._span, time, is_driving)
        return is_repeat, has_stopped or is_partly_frozen or is_looping


def _span(pixels: np.ndarray) -> float:
    """The range of the scene's values, without a hot or cold object that dwarfs it."""
    ordered = np.sort(pixels[::2], axis=None)
    whole = float(ordered[-1 - len(ordered) // 1000] - ordered[len(ordered) // 200])
    bulk = float(ordered[-1 - len(ordered) // 10] - ordered[len(ordered) // 10])
    return min(whole, _WIDEST_SPAN * bulk) or whole or 1.0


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


class _WholePicture:
    """Whether the whole picture has stopped.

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
        self._flicker = np.zeros_like(pixels)  # how often each pixel flipped in about the last second

    @property
    def has_doubts(self) -> bool:
        """Whether it has shown nothing but earlier pictures for a while."""
        return self._unchanged > QUIET_SECONDS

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
        for find_text in (self._running_text, self._ticking_text):
            if text := find_text(cells, span, time):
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

    def _running_text(self, cells: np.ndarray, span: float, time: float) -> tuple[slice, slice] | None:
        """The place of a timecode, whose last digits flip the same few pixels on frame after frame."""
        flips = cv2.threshold(cv2.absdiff(cells, self._cells), MOVED * span, 1, cv2.THRESH_BINARY)[1]
        self._flicker = cv2.scaleAdd(self._flicker, math.exp(self._recent[-1].time - time), flips)
        line = len(cells) // 7
        _, highest, _, (column, row) = cv2.minMaxLoc(self._flicker)
        if highest < _FLICKERING:
            return None
        around = np.s_[max(row - 2 * line, 0) : row + 2 * line, max(column - line, 0) : column + line]
        if cv2.boundingRect((self._flicker[around] > highest / 3).view(np.uint8))[3] >= line:  # so tall is no text
            return None
        return np.s_[max(row - 2 * line, 0) : row + 2 * line, max(column - 3 * line, 0) : column + 3 * line]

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


# A part of the picture that has stopped

LEAST_WAY = 3.9  # metres of driving in which even a distant part of the picture must move
SHIFTED = 0.3  # of a tile's steepest edge, by which it changes when it moves
LEAST_CHANGE, LEAST_LEVELS = 0.03, 3.0  # as a share of the picture's range, and in pictures of whole numbers
LIVELY, MOST = 0.25, 0.7  # shares of tiles

_LOOKS = 16
_UNCHANGED = 0.03  # of a tile's pixels
_ALL_OVER = 0.9  # of the tiles


def tiled(values: np.ndarray) -> np.ndarray:
    """Each tile's mean."""
    return cv2.resize(values, (COLUMNS, ROWS), interpolation=cv2.INTER_AREA)


def tile_peaks(values: np.ndarray) -> np.ndarray:
    height, width = values.shape
    rows = np.maximum.reduceat(values, np.arange(ROWS) * height // ROWS)
    return np.maximum.reduceat(rows, np.arange(COLUMNS) * width // COLUMNS, axis=1)


def window_means(tiles: np.ndarray, window: tuple[int, int] = WINDOW) -> np.ndarray:
    """For each place of a window, the share of its tiles that are true."""
    sums = cv2.integral(tiles.astype(np.uint8))
    down, across = window
    return (sums[down:, across:] - sums[:-down, across:] - sums[down:, :-across] + sums[:-down, :-across]) / (
        down * across
    )


class _Look(NamedTuple):
    time: float
    way: float  # metres driven
    cells: np.ndarray
    slopes: np.ndarray  # from side to side. A horizon has none, and does not move when the vehicle does
    renewed: np.ndarray  # the share of each tile's pixels that differ from the frame before


class _Parts:
    """Whether a window over the road ahead stands still when it should not.

    Behind a codec, a fixed camera's background stands still too, and so does a bonnet. So the vehicle must be moving
    and the window must hold something that came there. Or else its noise must have ended, and gone on elsewhere.
    """

    def __init__(self, pixels: np.ndarray, is_whole_numbers: bool, time: float) -> None:
        self._least_change = LEAST_LEVELS if is_whole_numbers else 0
        self._pixels, self._time, self._way = pixels, time, 0.0
        self._looks = deque([self._look(pixels, np.ones((ROWS, COLUMNS)))], _LOOKS)
        self._stop: _Look | None = None  # of a fault
        self._frozen = np.empty(0, bool)  # its windows
        self._is_raw = False  # whether noise has renewed the whole picture, which a codec would not let it
        self.has_doubts = False

    def see(self, pixels: np.ndarray, span: float, time: float, speed: float) -> bool:
        self._way += speed * (time - self._time)
        previous, self._pixels, self._time = self._pixels, pixels, time
        if self._stop is None and time - self._looks[-1].time < _LOOK_SECONDS:
            return False
        differs = pixels != previous
        if not differs.any():  # some cameras send each frame several times
            return self._stop is not None
        look = self._look(pixels, tiled(differs.astype(np.float32)))
        least = max(LEAST_CHANGE * span, self._least_change)
        if self._stop is not None:
            self._frozen &= _windows_without(_moved_tiles(self._stop, look, least) | self._noisy_tiles(look, 3))
            if not self._frozen.any():
                self._stop = None
        if time - self._looks[-1].time >= _LOOK_SECONDS:
            self._looks.append(look)
            self.has_doubts = self._is_doubtful(look, least)
            if self._stop is None:
                self._frozen = self._still_while_driving(least) | self._without_its_noise(least)
                self._stop = look if self._frozen.any() else None
        return self._stop is not None

    def _is_doubtful(self, look: _Look, least: float) -> bool:
        """Whether a window did not change at all, beside others that all did. A codec may leave a plain one so."""
        self._is_raw |= len(self._looks) > 2 and bool(self._noisy_tiles(look, 2).mean() > _ALL_OVER)
        is_suspect = _windows_without(look.renewed > _UNCHANGED)
        if not self._is_raw:
            is_suspect &= ~_windows_without(tile_peaks(look.slopes) > 2 * least)
        return bool(is_suspect.any() and (look.renewed > NOISY_PIXELS).mean() >= LIVELY)

    def _look(self, pixels: np.ndarray, renewed: np.ndarray) -> _Look:
        slopes = cv2.morphologyEx(cv2.medianBlur(pixels, 3), cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))
        return _Look(self._time, self._way, _cells(pixels), slopes, renewed)

    def _noisy_tiles(self, look: _Look, earlier: int) -> np.ndarray:
        return np.min([one.renewed for one in (*list(self._looks)[-earlier:], look)], axis=0) > NOISY_PIXELS

    def _split(self, seconds: float, way: float) -> tuple[list[_Look], list[_Look]]:
        """The looks before a stretch that ends now and is just so long, and those of the stretch."""
        looks, now = list(self._looks), self._looks[-1]
        count = sum(now.time - look.time >= seconds - _SLACK and now.way - look.way >= way for look in looks)
        return (looks[: count - 1], looks[count - 1 :]) if count else ([], [])

    def _still_while_driving(self, least: float) -> np.ndarray:
        before, stretch = self._split(FROZEN_SECONDS_DRIVING, LEAST_WAY)
        if not stretch:
            return _NO_WINDOWS
        now = stretch[-1]
        is_alive = self._noisy_tiles(now, len(stretch)) | _moved_tiles(stretch[0], now, least)
        if not _windows_without(is_alive).any():
            return _NO_WINDOWS
        is_alive |= _moved_tiles(stretch[len(stretch) // 2], now, least)
        has_detail = tile_peaks(now.slopes) > 2 * least
        is_stuck = _is_stuck_beside_motion(has_detail, is_alive, _moved_tiles(stretch[0], now, least))
        if before:
            # A bonnet or an overlay has always been there, and a vehicle that comes to a halt slows down first.
            has_arrived = tile_peaks(now.slopes - 2.5 * before[-2:][0].slopes) > 2 * least
            was_moving = has_detail & _moved_tiles(before[-2:][0], now, least)
            arrived, moving, detailed = (window_means(tiles[AHEAD]) for tiles in (has_arrived, was_moving, has_detail))
            is_stuck = is_stuck | ((arrived > 0.1) & (moving >= MOST * detailed))
        return _windows_without(is_alive) & ~_windows_without(has_detail) & is_stuck

    def _without_its_noise(self, least: float) -> np.ndarray:
        before, stretch = self._split(FROZEN_SECONDS, 0)
        if len(before) < 2 or self._noisy_tiles(stretch[-1], len(stretch)).mean() < LIVELY:
            return _NO_WINDOWS
        was_noisy = np.min([look.renewed for look in before[-3:]], axis=0) > NOISY_PIXELS
        is_renewed = np.sum([look.renewed > _UNCHANGED for look in stretch], axis=0) > 1  # once may be a key frame
        is_alive = is_renewed | _moved_tiles(stretch[0], stretch[-1], least)
        return _windows_without(is_alive | ~was_noisy)


_SLACK = 0.04  # seconds
_NO_WINDOWS = window_means(np.zeros((ROWS, COLUMNS))[AHEAD]) > 0


def _windows_without(tiles: np.ndarray) -> np.ndarray:
    return window_means(tiles[AHEAD]) == 0


def _is_stuck_beside_motion(has_detail: np.ndarray, is_alive: np.ndarray, has_moved: np.ndarray) -> np.ndarray:
    """For each strip ahead, whether it stands still from top to bottom while the scenery passes in another."""
    detailed, alive, moving = (
        window_means(tiles, (ROWS, WINDOW[1]))[0] for tiles in (has_detail, is_alive, has_detail & has_moved)
    )
    is_passing = ((detailed > 0.1) & (moving >= MOST * detailed)).any()
    return (is_passing & (detailed > 0.1) & (alive == 0))[AHEAD[1]]


def _moved_tiles(before: _Look, now: _Look, least: float) -> np.ndarray:
    return tile_peaks(cv2.absdiff(before.cells, now.cells)) > np.maximum(SHIFTED * tile_peaks(now.slopes), least)


# A loop

ECHO = 0.5  # a frame is so much nearer to an old frame than to a recent one
SEAM, CUT = 1.8, 0.35  # a loop's jump back, in its usual steps, or else as a share of the picture's range

_LOOP_FRAMES = 600  # at most
_ECHO_FRAMES = 8  # the age of that recent frame
_SKETCH = (24, 14)


class _Loop:
    """Whether the picture has jumped back, and shows the same frames again in their order, though a codec alters them.

    A camera that shakes, or something that swings, also comes back to what it was, but without a jump.
    """

    def __init__(self, pixels: np.ndarray, time: float) -> None:
        self._level = float(pixels.mean())  # without which raw counts would overtax float32
        self._sketches = np.zeros((_LOOP_FRAMES, math.prod(_SKETCH)), np.float32)  # a ring
        self._squares = np.full(_LOOP_FRAMES, np.inf, np.float32)
        self._count = 0
        self._keep(self._sketch(pixels))
        self._time = time
        self._steps: deque[float] = deque(maxlen=8)
        self._period = 0  # frames, while the picture may be in a loop
        self._jumped_at = 0  # the count of frames then
        self._tolerance = 0.0  # by which the codec alters a frame
        self._seconds = 0.0  # of the loop. Driving counts for more.

    def see(self, pixels: np.ndarray, span: float, time: float, is_driving: bool) -> bool:
        sketch = self._sketch(pixels)
        if step := cv2.norm(sketch, self._ago(1)):
            if self._period:
                self._follow(sketch, span, time - self._time, is_driving)
            if not self._seconds and self._is_jump(step, _peak(sketch, self._ago(1)) / span, is_driving):
                age, distance = self._nearest(sketch, 2)
                if distance < ECHO * step:
                    self._period, self._tolerance, self._jumped_at = age, distance, self._count
            self._time = time
            self._steps.append(step)
            self._keep(sketch)
        return self._seconds >= _OVERDUE

    def _is_jump(self, step: float, peak: float, is_driving: bool) -> bool:
        """A vehicle never comes back to where it was, so any move may be one."""
        if is_driving:
            return peak > LEAST_PACE
        usual = sorted(self._steps)[len(self._steps) // 2] if self._steps else math.inf
        return peak > CUT or (peak > MOVED and step > SEAM * usual)

    def _follow(self, sketch: np.ndarray, span: float, seconds: float, is_driving: bool) -> None:
        half = max(self._period // 2, 1)
        _, distance = self._nearest(sketch, half + 1)
        earlier = self._ago(min(half, _ECHO_FRAMES, self._count - self._jumped_at))
        if distance < ECHO * cv2.norm(sketch, earlier) and _peak(sketch, earlier) > LEAST_PACE * span:
            self._seconds += seconds * (FROZEN_SECONDS / FROZEN_SECONDS_DRIVING if is_driving else 1)
            self._tolerance += (distance - self._tolerance) / 4
        elif distance > 2 * self._tolerance or self._seconds < _OVERDUE:  # a loop may have a calm part
            self._seconds = min(self._seconds, 1.2 * FROZEN_SECONDS) - 2 * seconds
            if self._seconds <= 0:
                self._period, self._seconds = 0, 0.0

    def _ago(self, frames: int) -> np.ndarray:
        return self._sketches[(self._count - frames) % _LOOP_FRAMES]

    def _nearest(self, sketch: np.ndarray, least_age: int) -> tuple[int, float]:
        """The age in frames of the most similar frame, and its distance."""
        ages = (self._count - 1 - np.arange(_LOOP_FRAMES)) % _LOOP_FRAMES + 1
        distances = np.where(ages >= least_age, self._squares - 2 * (self._sketches @ sketch), np.inf)
        place = int(distances.argmin())
        if distances[place] == np.inf:
            return 0, math.inf
        return int(ages[place]), cv2.norm(sketch, self._sketches[place])

    def _sketch(self, pixels: np.ndarray) -> np.ndarray:
        return cv2.resize(cv2.blur(pixels, (4, 4)), _SKETCH).ravel() - self._level

    def _keep(self, sketch: np.ndarray) -> None:
        place = self._count % _LOOP_FRAMES
        self._sketches[place], self._squares[place] = sketch, sketch @ sketch
        self._count += 1
