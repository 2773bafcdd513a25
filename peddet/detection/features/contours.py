"""The papers' descriptor: Canny contour points, counted on a 4x8 grid in 8 angles.

The contours are bit for bit those of OpenCV, whose own code is slow on images so small.

Pixels are whole numbers in flat float32 arrays, where they stay exact. A set of a row's pixels is one integer's bits.
"""

import numpy as np

from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES, Vector
from peddet.detection.features import resampling

WEAK, STRONG = 60, 130  # thresholds on the length of the Sobel gradient
SIDE = 2  # columns on either side that have no gradient

# The bit sets that `contours` gives for each row: its points, and what their gradients are like.
POINTS, HORIZONTAL, VERTICAL, RIGHTWARD, DOWNWARD = range(5)
_RIDGES = 5

_TAN_22_5 = 0.41421356


@compiled
def canny(patch: np.ndarray) -> np.ndarray:
    """(rows, 5) bit sets for a patch of under 48 columns, which is first stretched to 0..255 and blurred."""
    height, width = patch.shape
    gx, gy, power = _gradients(_blurred(_stretched(patch), width), height, width)
    sets, inside = np.zeros((height, _RIDGES + 1), np.int64), (1 << width - SIDE) - (1 << SIDE)
    for y in range(height):
        for x in range(0, width, LANES):
            found = _thinned(gx, gy, power, y * width + x, width)
            for kind in range(len(found)):
                sets[y, kind] |= found[kind] << x & inside
    _follow(sets)
    return sets[:, :_RIDGES]


@inlined
def _blank(size: int) -> np.ndarray:
    return np.zeros(size + 2 * LANES, np.float32)[:size]  # with room to load past the end


@inlined
def _at(pixels: np.ndarray, k: int) -> Vector:
    return simd.load_unchecked(pixels, (k,))


@inlined
def _stretched(patch: np.ndarray) -> np.ndarray:
    """With two mirrored rows above and below."""
    height, width = patch.shape
    values, grey = patch.ravel(), _blank((height + 4) * width)
    low, high = _range(values)
    gain = 255 / max(high - low, 1e-3)
    for k in range(0, len(values), LANES):
        simd.store(grey, (2 * width + k,), np.floor((simd.load(values, (k,)) - low) * gain + 0.5))
    for row in range(2):
        for x in range(width):
            grey[row * width + x] = grey[(4 - row) * width + x]
            grey[(height + 2 + row) * width + x] = grey[(height - row) * width + x]
    return grey


@inlined
def _range(values: np.ndarray) -> tuple[float, float]:
    lows = highs = _at(values, len(values) - LANES)
    for k in range(0, len(values) - LANES, LANES):
        lows, highs = min(lows, _at(values, k)), max(highs, _at(values, k))
    return -simd.greatest(-lows), simd.greatest(highs)


@inlined
def _blurred(grey: np.ndarray, width: int) -> np.ndarray:
    """[1 2 1] both ways. The result starts one row and one column further in."""
    soft = _blank(len(grey) - 2 * width)
    for k in range(0, len(soft), LANES):
        total = _smooth(grey, k, 1) + 2 * _smooth(grey, k + width, 1) + _smooth(grey, k + 2 * width, 1)
        simd.store(soft, (k,), np.floor(total * 0.0625 + 0.5))
    return soft


@inlined
def _smooth(pixels: np.ndarray, k: int, step: int) -> Vector:
    return _at(pixels, k) + 2 * _at(pixels, k + step) + _at(pixels, k + 2 * step)


@inlined
def _gradients(soft: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sobel's, in the patch's own places, and their squared lengths, which start a row and a column earlier."""
    gx, gy, power = _blank(height * width), _blank(height * width), _blank((height + 3) * width)
    for k in range(0, height * width, LANES):
        across = _smooth(soft, k + 2, width) - _smooth(soft, k, width)
        down = _smooth(soft, k + 2 * width, 1) - _smooth(soft, k, 1)
        simd.store(gx, (k + SIDE,), across)
        simd.store(gy, (k + SIDE,), down)
        simd.store(power, (k + SIDE + width + 1,), across * across + down * down)
    for k in range((height + 1) * width, len(power)):
        power[k] = 0
    for k in range(width + 1, (height + 1) * width, width):
        power[k + SIDE - 1] = power[k + width - SIDE] = 0
    return gx, gy, power


@inlined
def _thinned(gx: np.ndarray, gy: np.ndarray, power: np.ndarray, k: int, width: int) -> tuple[int, ...]:
    """The bit sets of some pixels, with the strong ridges for their points, and then all ridges."""
    across, down, here = _at(gx, k), _at(gy, k), _at(power, k + width + 1)
    horizontal = simd.above(_TAN_22_5 * abs(across), abs(down))
    vertical = simd.above(_TAN_22_5 * abs(down), abs(across))
    rightward, downward = simd.above(across, 0), simd.above(down, 0)
    diagonal, same_sign = ~(horizontal | vertical), ~(rightward ^ downward)
    # Of two equal neighbours along an axis, the first is the ridge.
    ridges = simd.above(here, WEAK**2) & (
        horizontal & simd.above(here, max(_at(power, k + width), _at(power, k + width + 2) - 1))
        | vertical & simd.above(here, max(_at(power, k + 1), _at(power, k + 2 * width + 1) - 1))
        | diagonal & same_sign & simd.above(here, max(_at(power, k), _at(power, k + 2 * width + 2)))
        | diagonal & ~same_sign & simd.above(here, max(_at(power, k + 2), _at(power, k + 2 * width)))
    )
    return ridges & simd.above(here, STRONG**2), horizontal, vertical, rightward, downward, ridges


@inlined
def _follow(sets: np.ndarray) -> None:
    """Let the points spread along the ridges. A row that gains some sends the walk back to the row above."""
    y, last = 0, len(sets) - 1
    while y <= last:
        near = sets[max(y - 1, 0), POINTS] | sets[y, POINTS] | sets[min(y + 1, last), POINTS]
        gained = (near | near << 1 | near >> 1) & sets[y, _RIDGES] & ~sets[y, POINTS]
        sets[y, POINTS] |= gained
        y = max(y - 1, 0) if gained else y + 1


GRID_ROWS, GRID_COLUMNS, ANGLES = 8, 4, 8
SIZE = GRID_ROWS * GRID_COLUMNS * ANGLES

CELL = 6  # px of the resampled patch
MARGIN = 1.15  # the grid's height over the candidate's, so that the outline falls inside it

APRON = 3  # px around the grid: one each for the blur, the gradient and the thinning
STEP = MARGIN / (GRID_ROWS * CELL)  # between samples, as a share of the candidate's length
PATCH_SHAPE = (GRID_ROWS * CELL + 2 * APRON, GRID_COLUMNS * CELL + 2 * APRON)
_IN_GRID = (1 << GRID_COLUMNS * CELL) - 1 << APRON
# The nearest of eight directions, turning from +x towards +y: by [horizontal, vertical][downward][rightward].
ANGLE = np.array([[[5, 7], [3, 1]], [[4, 0], [4, 0]], [[6, 6], [2, 2]]])


def describe(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(n, 256) values in [-1, 1] for (n, 4) boxes in a tone-normalised image, by row, column and angle."""
    return described(patches(image, candidates))


def patches(image: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return resampling.patches(image, resampling.Framing.of(candidates), STEP, *PATCH_SHAPE)


def described(patches: np.ndarray) -> np.ndarray:
    values = np.zeros((len(patches), SIZE), np.float32)
    _fill_values(patches, values)
    return values


@compiled
def _fill_values(patches: np.ndarray, values: np.ndarray) -> None:
    for n in range(len(patches)):
        largest = _count_angles(canny(patches[n]), values[n])
        for k in range(0, SIZE, simd.LANES):
            simd.store(values, (n, k), 2 * np.sqrt(simd.load(values, (n, k)) / largest) - 1)


@inlined
def _count_angles(sets: np.ndarray, counts: np.ndarray) -> float:
    """Returns the largest count, or 1."""
    largest = 1.0
    for row in range(GRID_ROWS * CELL):
        y = row + APRON
        points = sets[y, POINTS] & _IN_GRID
        while points:
            x = simd.lowest_bit(points)
            points &= points - 1
            axis = (sets[y, HORIZONTAL] >> x & 1) + 2 * (sets[y, VERTICAL] >> x & 1)
            angle = ANGLE[axis, sets[y, DOWNWARD] >> x & 1, sets[y, RIGHTWARD] >> x & 1]
            k = (row // CELL * GRID_COLUMNS + (x - APRON) // CELL) * ANGLES + angle
            counts[k] += 1
            largest = max(largest, counts[k])
    return largest
