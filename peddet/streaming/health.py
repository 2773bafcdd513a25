"""The health step: whether a camera's picture moves and shows anything, and whether its clock works."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from peddet.detection.detections import Health, View, is_flat
from peddet.errors import warn
from peddet.streaming.clock import Tick
from peddet.streaming.motion import Vehicle
from peddet.streaming.stillness import AHEAD, ROWS, WINDOW, Stillness, tile_peaks, tiled, window_means

_EDGE = 6  # the top and bottom sixth of a picture are not judged, since cameras write the time there
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_NO_ALL_CLEAR = "so there are no distances and no all-clear"
_WARNINGS = {
    "frozen": f"the picture has not changed for too long, as a whole or in a part, or runs in a loop, {_NO_ALL_CLEAR} "
    "until it moves on; check whether the camera is stuck",
    "blind": f"the picture has no detail, as a whole or in a part, {_NO_ALL_CLEAR} until it has; "
    "check for a cover, fog or a lens out of focus",
    "clock": f"the frames' times stand still, run backward or are too coarse, {_NO_ALL_CLEAR}; "
    "give each frame its own time in float64 seconds, or a rate with --fps (fps in Python)",
}


class Verdict(NamedTuple):
    health: Health
    is_repeat: bool  # the frame shows nothing new, as while a shutter is closed
    is_doubted: bool  # a part may have failed, though that is not sure enough to be a fault


class HealthCheck:
    """Unless people are tracked, nothing rests on the frames' times, and no warning is lost in a fault.

    Frames that are no video are unrelated stills, and each is judged alone.
    """

    def __init__(self, *, tracks: bool, is_video: bool = True) -> None:
        self._is_video = is_video
        self._tracks = tracks
        self._picture = _Picture()
        self._health: Health = "ok"

    def see(self, view: View, tick: Tick, vehicle: Vehicle, source: str) -> Verdict:
        """Without a thumbnail, the picture's health stays what it was."""
        if tick.is_new_recording:
            self._picture = _Picture()
        is_repeat = False
        if self._is_video:
            is_repeat = self._picture.see(view, tick.interval, abs(vehicle.speed or 0))
            health = self._picture.health
        else:
            health = "blind" if view.thumbnail is not None and is_flat(view.thumbnail) else "ok"
        if self._tracks:
            if health == "ok" and tick.fault:
                health = "clock"
            is_new_fault = health not in ("ok", self._health)
            already_reported = health == "clock" and tick.fault == "leaps"  # by the clock, as too slow to track
            if is_new_fault and not already_reported:
                warn(source, _WARNINGS[health])
        self._health = health
        return Verdict(health, is_repeat, self._picture.has_doubts)


class _Picture:
    """The checks on the pictures of one recording."""

    def __init__(self) -> None:
        self.health: Health = "ok"
        self._time = 0.0
        self._shape: tuple[int, ...] = ()
        self._blindness = Blindness()
        self._stillness: Stillness | None = None

    @property
    def has_doubts(self) -> bool:
        return self._blindness.has_doubts or (self._stillness is not None and self._stillness.has_doubts)

    def see(self, view: View, interval: float, speed: float) -> bool:
        """Returns whether the picture shows nothing new."""
        self._time += interval
        if view.thumbnail is None:
            return False
        edge = len(view.thumbnail) // _EDGE
        is_whole_numbers = view.thumbnail.dtype.kind != "f"
        pixels = _without_dead_pixels(view.thumbnail[edge : len(view.thumbnail) - edge].astype(np.float32, order="C"))
        is_repeat = is_frozen = False
        if self._stillness is None or pixels.shape != self._shape:
            self._stillness, self._shape = Stillness(pixels, is_whole_numbers, self._time), pixels.shape
        else:
            is_repeat, is_frozen = self._stillness.see(pixels, self._time, speed)
        is_shut = min(pixels.shape) >= _SMALLEST and is_flat(view.thumbnail)
        is_blind = self._blindness.see(pixels, is_whole_numbers, self._time, view)
        # A shutter leaves the sensor's noise, and may soon open. A frame of one value is no picture at all.
        if is_blind or (is_shut and pixels.min() == pixels.max()):
            self.health = "blind"
        else:
            self.health = "frozen" if is_frozen else "ok"
        return is_repeat or (is_shut and not is_blind)


def _without_dead_pixels(pixels: np.ndarray) -> np.ndarray:
    """Each pixel is held within the range of its neighbours. A threshold would turn a codec's noise into jumps."""
    if min(pixels.shape) < _SMALLEST:
        return pixels
    return cv2.min(cv2.max(pixels, cv2.erode(pixels, _NEIGHBOURS)), cv2.dilate(pixels, _NEIGHBOURS))


BLIND_SECONDS = 0.5  # a shutter that closes for less is no fault
CHECK_SECONDS = 0.28  # between looks at a healthy picture
MEMORY_SECONDS = 30.0  # of what is usual

LEAST_LEVELS, FEW_LEVELS = 2.2, 6.0  # of the strongest edges, in pictures of whole numbers
LEAST_PROMINENCE = 5.3  # the strongest edges over the median one. Noise of any grain gives 4.6.
LEAST_SHARPNESS, SOFT = 0.48, 0.65  # fine edges over coarse ones. Sharp pictures give about 1.
DROWNED, NOISY = 1.3, 5.0  # the strongest edges over the noise
SOFTER, FAINTER, QUIETER = 0.62, 0.28, 0.45  # shares of the usual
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
        self._sees_no_horizon = False
        self._cover = Cover()

    @property
    def has_doubts(self) -> bool:
        return self._doubt > 0 or self._sees_no_horizon

    def see(self, pixels: np.ndarray, is_whole_numbers: bool, time: float, view: View) -> bool:
        seconds = time - self._checked_at
        if min(pixels.shape) < _SMALLEST or (seconds < CHECK_SECONDS and not self._doubt):
            return self._is_blind
        is_first = self._checked_at == -math.inf
        self._checked_at = time
        detail = measure(pixels, is_whole_numbers)
        tiles = measure_tiles(pixels, is_whole_numbers)
        first_row = _first_row_of_road(view)
        is_plain = tiles.contrast <= _OF_NOISE[1] * tiles.faintest
        self._sees_no_horizon = bool(is_plain[first_row + 1 :, AHEAD[1]].mean() > NEARLY_ALL)
        is_covered = self._cover.hides_the_road(tiles, first_row, did_so=self._is_blind)
        if is_covered or self._lacks(detail, is_whole_numbers):
            # The first look only starts the count, unless the camera has never seen anything.
            since = seconds if self._doubt or is_first else 1e-3
            self._doubt = min(self._doubt + since, BLIND_SECONDS)
        else:
            self._doubt = max(self._doubt - min(3 * seconds, BLIND_SECONDS / 2), 0)  # one look ends no fault
            if not self._doubt:
                self._learn(detail, min(seconds, CHECK_SECONDS))
                self._cover.learn(tiles, min(seconds, CHECK_SECONDS))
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
        # A camera that raises its gain in fog keeps the contrast, and its noise grows instead. One that only lowers
        # its gain loses its noise too.
        has_faded = max(share.edges, share.contrast) < FAINTER * max(share.noise, QUIETER)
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


# A part of the picture that is covered

BLANK_LEVELS, BLANK_NOISE = 0.35, 0.8  # a tile's edges are under one of these, in grey levels or times its noise
LOST = 0.3  # of the least that a tile used to have
BLOTCH = 3.5  # times the first of those
UNCOVERED = 1.4  # times as strong an edge ends a fault
LEAST_GAIN = 0.05  # of what it was. A picture that fades further has lost its detail
MOSTLY, NEARLY_ALL = 0.6, 0.8  # shares of tiles
FALL_SECONDS, RISE_SECONDS = 3.0, 300.0  # in which that least follows the picture

_OF_NOISE = np.array([0.8, 2.2])[:, None, None]  # the edges and contrast that noise gives, over the faintest edge
_STRONG = 5  # times as much, in the tiles that tell the gain
_WIDE_WINDOW = (2, 8)
_ABOVE_THE_HORIZON = 0.08  # of the picture's height


class Tiles(NamedTuple):
    """Each is (ROWS, COLUMNS)."""

    edges: np.ndarray  # the strongest, without those of thin lines
    contrast: np.ndarray  # which includes the slope of a plain road
    faintest: np.ndarray  # the edge that could be told from noise
    blotch: float  # the edge that a codec may leave on a blank part


def measure_tiles(pixels: np.ndarray, is_whole_numbers: bool) -> Tiles:
    scene = cv2.medianBlur(pixels, 5)  # which has no crosshair and no lettering
    fine, medium = (
        cv2.GaussianBlur(scene, (size, size), sigma, borderType=cv2.BORDER_REPLICATE)
        for size, sigma in ((5, 1), (11, 2.5))
    )
    edges = tile_peaks(cv2.absdiff(fine, medium))
    contrast = tile_peaks(fine) + tile_peaks(-fine)
    noise = cv2.medianBlur(tiled(cv2.absdiff(pixels, scene)), 3)
    least = BLANK_LEVELS if is_whole_numbers else 1e-3 * edges.max()
    return Tiles(edges, contrast, np.maximum(BLANK_NOISE * noise, least), BLOTCH * least)


def _first_row_of_road(view: View) -> int:
    """The row of tiles just above the horizon. Without a camera, the road may be anywhere."""
    if view.road is None:
        return 0
    horizon = float(view.road.pixels(np.zeros(1), np.zeros(1))[1][0])
    _, top, _, bottom = view.searched.tolist()
    share = (horizon - top) / (bottom - top) - _ABOVE_THE_HORIZON
    return int(np.clip((share - 1 / _EDGE) / (1 - 2 / _EDGE) * ROWS, 0, ROWS // 3))


class Cover:
    """Whether a part of the picture over the road ahead is blank.

    A sky, a bonnet and asphalt are blank too, but not from the horizon down. So a smaller part counts only if it has
    lost what it always had, by more than the camera's gain explains.
    """

    def __init__(self) -> None:
        self._least: np.ndarray | None = None  # each tile's edges and contrast, at the usual gain
        self._low_gain: float | None = None  # which may leave a plain road blank

    def hides_the_road(self, tiles: Tiles, first_row: int, did_so: bool) -> bool:
        is_blank = tiles.edges <= tiles.faintest * (UNCOVERED if did_so else 1)
        if self._least is None:
            return _is_blank_ahead(is_blank, first_row)
        now, floor = np.array([tiles.edges, tiles.contrast]), _OF_NOISE * tiles.faintest
        had_detail = self._least > _STRONG * floor
        gains = np.sort((now - floor / 2)[had_detail] / self._least[had_detail])
        typical, gain = (min(float(gains[int(q * len(gains))]), 1) if len(gains) else 1 for q in (0.5, 0.8))
        # A lower gain dims all tiles alike, and wipes out none. It does not explain a cover that was there before it.
        if typical < LEAST_GAIN or (did_so and not self._low_gain):
            gain = 1
        self._low_gain = gain if gain < 0.5 else None
        if not self._low_gain and _is_blank_ahead(is_blank, first_row):
            return True
        expected = self._least * gain
        is_lost = ((now < np.maximum(LOST * expected, floor)) & (expected > 2 * floor)).any(axis=0)
        is_blank |= tiles.edges <= tiles.blotch
        return is_lost.mean() > MOSTLY or any(
            ((window_means(is_blank[AHEAD], window) == 1) & (window_means(is_lost[AHEAD], window) > MOSTLY)).any()
            for window in (WINDOW, _WIDE_WINDOW)
        )

    def learn(self, tiles: Tiles, seconds: float) -> None:
        now = np.array([tiles.edges, tiles.contrast]) / (self._low_gain or 1) + 1e-30
        if self._least is None:
            self._least = now
        else:
            self._least += (now - self._least) * seconds / np.where(now < self._least, FALL_SECONDS, RISE_SECONDS)


def _is_blank_ahead(is_blank: np.ndarray, first_row: int) -> bool:
    """One column of a window may hold a cover's own edge, or the lettering on a blank screen."""
    columns = is_blank[first_row:].min(axis=0)
    if np.convolve(columns[len(columns) // 4 : -len(columns) // 4], np.ones(WINDOW[1]), "valid").max() >= WINDOW[1] - 1:
        return True
    return bool(columns.sum() >= WINDOW[1] and is_blank.mean() > NEARLY_ALL)
