"""What the learned segmenter sees: channels of 4x4 px cells. Twelve are local contrast, and four are heat."""

import cv2
import numpy as np

from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES, Vector

CELL = 4  # px
DIRECTIONS = 8  # where brightness rises to: right, right-down, down, ... right-up
CONTRASTS = DIRECTIONS + 4  # then the cell's quarters' intensities, row by row
COUNT = CONTRASTS + 4  # then its heat, its excess over wide surroundings with and without sign, and its log contrast
GRADIENT_WINDOW, INTENSITY_WINDOW, HEAT_WINDOW = 5, 9, 25  # cells
HEAT_RANGE = (-0.5, 1.5)
LOG_CONTRAST_GAIN, LOG_CONTRAST_OFFSET = 0.5, 1.5  # bring it to about -1 to 1
# Added to the local contrast of a tone-normalised frame, so that noise alone stays faint.
GRADIENT_FLOOR, INTENSITY_FLOOR = 0.004, 0.01
INTENSITY_LIMIT = 4.0  # mean absolute deviations

# The channel that each becomes when left and right are swapped.
MIRRORED = (4, 3, 2, 1, 0, 7, 6, 5, 9, 8, 11, 10, *range(CONTRASTS, COUNT))

_Vectors = tuple[Vector, ...]


def channels(image: np.ndarray) -> np.ndarray:
    """(16, rows, columns) float32 of a tone-normalised image, whose edges are repeated to fill the last cells."""
    below, beside = (-side % CELL for side in image.shape)
    padded = cv2.copyMakeBorder(image, 1, 1 + below, 1, 1 + beside, cv2.BORDER_REPLICATE)
    planes, magnitude, brightness = _cell_means(padded)
    _normalise_gradients(planes, _local_mean(magnitude, GRADIENT_WINDOW))
    deviation = np.zeros_like(brightness)
    _centre_intensities(planes, _local_mean(brightness, INTENSITY_WINDOW), deviation)
    deviation = _local_mean(deviation, INTENSITY_WINDOW)
    _scale_intensities(planes, deviation)

    heat = brightness.clip(*HEAT_RANGE, out=planes[CONTRASTS])
    _compare_heat(planes, _local_mean(heat, HEAT_WINDOW), np.log(deviation + INTENSITY_FLOOR))
    return planes


def _local_mean(plane: np.ndarray, window: int) -> np.ndarray:
    return cv2.blur(plane, (window, window), borderType=cv2.BORDER_REPLICATE)


@compiled
def _normalise_gradients(planes: np.ndarray, magnitude: np.ndarray) -> None:
    for row in range(planes.shape[1]):
        for column in range(0, planes.shape[2], LANES):
            gain = 1 / (simd.load(magnitude, (row, column)) + GRADIENT_FLOOR)
            for plane in range(DIRECTIONS):
                simd.store(planes, (plane, row, column), np.sqrt(gain * simd.load(planes, (plane, row, column))))


@compiled
def _centre_intensities(planes: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> None:
    """Adds each cell's mean absolute deviation to `deviation`."""
    for plane in range(DIRECTIONS, CONTRASTS):
        for row in range(planes.shape[1]):
            for column in range(0, planes.shape[2], LANES):
                centred = simd.load(planes, (plane, row, column)) - simd.load(mean, (row, column))
                simd.store(planes, (plane, row, column), centred)
                simd.store(deviation, (row, column), simd.load(deviation, (row, column)) + 0.25 * abs(centred))


@compiled
def _scale_intensities(planes: np.ndarray, deviation: np.ndarray) -> None:
    for row in range(planes.shape[1]):
        for column in range(0, planes.shape[2], LANES):
            gain = 1 / (INTENSITY_LIMIT * (simd.load(deviation, (row, column)) + INTENSITY_FLOOR))
            for plane in range(DIRECTIONS, CONTRASTS):
                scaled = gain * simd.load(planes, (plane, row, column))
                simd.store(planes, (plane, row, column), min(max(scaled, -1), 1))


@compiled
def _compare_heat(planes: np.ndarray, mean: np.ndarray, log_deviation: np.ndarray) -> None:
    for row in range(planes.shape[1]):
        for column in range(0, planes.shape[2], LANES):
            excess = simd.load(planes, (CONTRASTS, row, column)) - simd.load(mean, (row, column))
            excess = min(max(excess, -1), 1)
            log_contrast = LOG_CONTRAST_GAIN * simd.load(log_deviation, (row, column)) + LOG_CONTRAST_OFFSET
            simd.store(planes, (CONTRASTS + 1, row, column), excess)
            simd.store(planes, (CONTRASTS + 2, row, column), abs(excess))
            simd.store(planes, (CONTRASTS + 3, row, column), min(log_contrast, 1))


@compiled
def _cell_means(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The channels before normalisation, and each cell's sum of gradients and mean intensity."""
    rows, columns = (padded.shape[0] - 2) // CELL, (padded.shape[1] - 2) // CELL
    planes = np.empty((COUNT, rows, columns), np.float32)
    magnitude, brightness = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    strip = np.empty((DIRECTIONS + 2, CELL * LANES), np.float32)  # for LANES cells, the sums down each pixel column
    for row in range(rows):
        for column in range(0, columns, LANES):
            for x in range(0, CELL * LANES, LANES):
                sums = _column_sums(padded, CELL * row + 1, CELL * column + x + 1)
                for line in range(len(sums)):
                    simd.store(strip, (line, x), sums[line])
            total = 0 * simd.load_unchecked(strip, (0, 0))
            for direction in range(DIRECTIONS):
                left, right = _halves_of_cells(strip, direction)
                mean = (left + right) * (1 / CELL**2)
                simd.store(planes, (direction, row, column), mean)
                total += mean
            simd.store(magnitude, (row, column), total)
            quarters = _halves_of_cells(strip, DIRECTIONS) + _halves_of_cells(strip, DIRECTIONS + 1)
            for quarter in range(4):
                simd.store(planes, (DIRECTIONS + quarter, row, column), 0.25 * quarters[quarter])
            simd.store(brightness, (row, column), (quarters[0] + quarters[1] + quarters[2] + quarters[3]) / CELL**2)
    return planes, magnitude, brightness


@inlined
def _column_sums(padded: np.ndarray, y: int, x: int) -> _Vectors:
    """Of four rows from y on: the eight directions, then the intensities of the upper and of the lower two."""
    upper = simd.added(_pixel_directions(padded, y, x), _pixel_directions(padded, y + 1, x))
    lower = simd.added(_pixel_directions(padded, y + 2, x), _pixel_directions(padded, y + 3, x))
    top = simd.load(padded, (y, x)) + simd.load(padded, (y + 1, x))
    bottom = simd.load(padded, (y + 2, x)) + simd.load(padded, (y + 3, x))
    return (*simd.added(upper, lower), top, bottom)


@inlined
def _halves_of_cells(strip: np.ndarray, line: int) -> _Vectors:
    """The sums of each cell's left two columns and of its right two. A lane is a cell."""
    return simd.deinterleave((_pair_sums(strip, line, 0), _pair_sums(strip, line, 2 * LANES)))


@inlined
def _pair_sums(strip: np.ndarray, line: int, x: int) -> Vector:
    even, odd = simd.deinterleave(
        (simd.load_unchecked(strip, (line, x)), simd.load_unchecked(strip, (line, x + LANES)))
    )
    return even + odd


@inlined
def _pixel_directions(padded: np.ndarray, y: int, x: int) -> _Vectors:
    """Each central difference is split between its nearest axis and its nearest diagonal."""
    gx = simd.load(padded, (y, x + 1)) - simd.load(padded, (y, x - 1))
    gy = simd.load(padded, (y + 1, x)) - simd.load(padded, (y - 1, x))
    right, down = max(gx, 0), max(gy, 0)
    left, up = right - gx, down - gy
    wide, tall = right + left, down + up
    east, south, west, north = max(right - tall, 0), max(down - wide, 0), max(left - tall, 0), max(up - wide, 0)
    return east, min(right, down), south, min(left, down), west, min(left, up), north, min(right, up)
