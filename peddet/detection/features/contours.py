"""The papers' descriptor: Canny contour points, counted on a 4x8 grid in 8 angles."""

import numpy as np

from peddet import boxes
from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.detection.features import canny, resampling

GRID_ROWS, GRID_COLUMNS, ANGLES = 8, 4, 8
SIZE = GRID_ROWS * GRID_COLUMNS * ANGLES

CELL = 6  # px of the resampled patch
MARGIN = 1.15  # the grid's height over the candidate's, so that the outline falls inside it

APRON = 3  # px around the grid: one each for the blur, the gradient and the thinning
_IN_GRID = (1 << GRID_COLUMNS * CELL) - 1 << APRON
# The nearest of eight directions, turning from +x towards +y: by [horizontal, vertical][downward][rightward].
ANGLE = np.array([[[5, 7], [3, 1]], [[4, 0], [4, 0]], [[6, 6], [2, 2]]])


def describe(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(n, 256) values in [-1, 1] for (n, 4) boxes in a tone-normalised image, by row, column and angle."""
    return described(patches(image, candidates))


def patches(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    steps = boxes.heights(candidates) * (MARGIN / (GRID_ROWS * CELL))
    return resampling.patches(image, candidates, steps, GRID_ROWS * CELL + 2 * APRON, GRID_COLUMNS * CELL + 2 * APRON)


def described(patches: np.ndarray) -> np.ndarray:
    values = np.zeros((len(patches), SIZE), np.float32)
    _fill_values(patches, values)
    return values


@compiled
def _fill_values(patches: np.ndarray, values: np.ndarray) -> None:
    for n in range(len(patches)):
        largest = _count_angles(canny.contours(patches[n]), values[n])
        for k in range(0, SIZE, simd.LANES):
            simd.store(values, (n, k), 2 * np.sqrt(simd.load(values, (n, k)) / largest) - 1)


@inlined
def _count_angles(sets: np.ndarray, counts: np.ndarray) -> float:
    """Returns the largest count, or 1."""
    largest = 1.0
    for row in range(GRID_ROWS * CELL):
        y = row + APRON
        points = sets[y, canny.POINTS] & _IN_GRID
        while points:
            x = simd.lowest_bit(points)
            points &= points - 1
            axis = (sets[y, canny.HORIZONTAL] >> x & 1) + 2 * (sets[y, canny.VERTICAL] >> x & 1)
            angle = ANGLE[axis, sets[y, canny.DOWNWARD] >> x & 1, sets[y, canny.RIGHTWARD] >> x & 1]
            k = (row // CELL * GRID_COLUMNS + (x - APRON) // CELL) * ANGLES + angle
            counts[k] += 1
            largest = max(largest, counts[k])
    return largest
