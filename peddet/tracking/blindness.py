"""Whether a camera's picture holds enough detail to show a person.

Edges are measured at a fine and a coarse scale. Some pictures are blind by any standard. Others are blind only
beside what the same camera showed before, since a sound camera's picture may be soft or plain.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

BLIND_SECONDS = 0.5  # a shutter that closes for less is no fault
CHECK_SECONDS = 0.28  # between looks at a sound picture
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
    """For the pictures of one recording."""

    def __init__(self) -> None:
        self._usual: np.ndarray | None = None  # the mean Detail of sound pictures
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
