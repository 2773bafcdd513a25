"""The papers' descriptor: Canny contour points, counted on a 4x8 grid in 8 angles."""

import cv2
import numpy as np

from peddet import boxes
from peddet.detection import resampling
from peddet.jit import compiled

GRID_ROWS, GRID_COLUMNS, ANGLES = 8, 4, 8
SIZE = GRID_ROWS * GRID_COLUMNS * ANGLES

CELL = 6  # px of the resampled patch
MARGIN = 1.15  # the grid's height over the candidate's, so that the outline falls inside it
CANNY_THRESHOLDS = (60, 130)  # on the Sobel gradient of a patch stretched to 0..255

_APRON = 3  # px around the grid: one each for the blur, the gradient and the thinning
_PATCH_HEIGHT, _PATCH_WIDTH = GRID_ROWS * CELL + 2 * _APRON, GRID_COLUMNS * CELL + 2 * _APRON
_TAN_22_5 = 0.41421356


def describe(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(n, 256) values in [-1, 1] for (n, 4) boxes in a tone-normalised image, by row, column and angle."""
    if not len(candidates):
        return np.empty((0, SIZE), np.float32)
    # All patches lie side by side in one strip, so each OpenCV call runs once a frame.
    strip = patches(image, candidates)
    gx, gy = cv2.spatialGradient(cv2.GaussianBlur(strip.reshape(_PATCH_HEIGHT, -1), (3, 3), 0))
    for gradient in (gx, gy):  # no contour may run on into the next patch
        seams = gradient.reshape(strip.shape)
        seams[..., 0] = seams[..., 1] = seams[..., -2] = seams[..., -1] = 0
    contours = cv2.Canny(gx, gy, *CANNY_THRESHOLDS, L2gradient=True)
    counts = _count_angles(contours.reshape(strip.shape), gx.reshape(strip.shape), gy.reshape(strip.shape))
    counts = counts.reshape(-1, SIZE)
    return 2 * np.sqrt(counts / np.maximum(counts.max(axis=1, keepdims=True), 1)) - 1


def patches(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(height, n, width) uint8: each candidate resampled to one size and stretched to full contrast."""
    steps = boxes.heights(candidates) * (MARGIN / (GRID_ROWS * CELL))
    strip = np.empty((_PATCH_HEIGHT, len(candidates), _PATCH_WIDTH), np.uint8)
    for group in resampling.by_octave(image, candidates, steps):
        _resample(*group, strip)
    return strip


@compiled
def _resample(
    image: np.ndarray, centres: np.ndarray, steps: np.ndarray, members: np.ndarray, strip: np.ndarray
) -> None:
    patch = np.empty((_PATCH_HEIGHT, _PATCH_WIDTH), np.float32)
    for n in members:
        resampling.fill(patch, image, centres[n], steps[n])
        darkest, brightest = _range(patch.ravel())
        gain = np.float32(255 / max(brightest - darkest, 1e-3))
        for y in range(_PATCH_HEIGHT):
            for x in range(_PATCH_WIDTH):
                strip[y, n, x] = np.uint8((patch[y, x] - darkest) * gain + np.float32(0.5))


@compiled
def _range(values: np.ndarray) -> tuple[float, float]:
    low = high = values[0]
    for k in range(len(values)):
        low = values[k] if values[k] < low else low
        high = values[k] if values[k] > high else high
    return low, high


@compiled
def _count_angles(contours: np.ndarray, gx: np.ndarray, gy: np.ndarray) -> np.ndarray:
    counts = np.zeros((contours.shape[1], GRID_ROWS, GRID_COLUMNS, ANGLES), np.float32)
    for row in range(GRID_ROWS * CELL):
        y = row + _APRON
        for n in range(len(counts)):
            for column in range(GRID_COLUMNS * CELL):
                x = column + _APRON
                if contours[y, n, x]:
                    counts[n, row // CELL, column // CELL, _angle(gx[y, n, x], gy[y, n, x])] += 1
    return counts


@compiled
def _angle(gx: int, gy: int) -> int:
    """The nearest of eight directions, turning from +x towards +y."""
    if abs(gy) <= _TAN_22_5 * abs(gx):
        return 0 if gx > 0 else 4
    if abs(gx) <= _TAN_22_5 * abs(gy):
        return 2 if gy > 0 else 6
    if gy > 0:
        return 1 if gx > 0 else 3
    return 7 if gx > 0 else 5
