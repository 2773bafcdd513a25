"""Gradient cells: what the template and the edge pairs see of one pyramid level."""

import numpy as np

from peddet.deploy.operators import block_sums, positive_part
from peddet.deploy.tracing import Tensor, op, portable
from peddet.detection.segmentation.cells import BORDER, CELL, DIAGONAL

# The gradient that is all of one direction, for each of the eight.
_UNIT_X, _UNIT_Y = np.array([[1, 1, 0, -1, -1, -1, 0, 1], [0, 1, 1, 1, 0, -1, -1, -1]])
# From the directions to the planes of magnitude, rising edges and falling edges.
_TO_TOTALS = np.array([[1, DIAGONAL] * 4, _UNIT_X.clip(min=0), -_UNIT_X.clip(max=0)])


def gradient_planes(level: Tensor) -> Tensor:
    """(12, rows, columns) sums over cells: eight directions, intensity, magnitude, rising and falling edges."""
    rows, columns = ((side - 2) // CELL for side in level.shape)
    level = level[: CELL * rows + 2, : CELL * columns + 2]
    directions = direction_sums(level, CELL)
    planes = np.concatenate([directions, _totals(by_cell(level[1:-1, 1:-1], CELL)), _TO_TOTALS @ directions])
    return np.pad(planes.reshape(-1, rows, columns), ((0, 0), (BORDER, BORDER), (BORDER, BORDER)), mode="edge")


def direction_sums(padded: Tensor, cell: int) -> Tensor:
    """(8, cells) for whole cells within a border of one pixel. A gradient is split between two directions."""
    if portable():
        gx, gy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
        sums = block_sums(_measures(gx, gy), cell)
    else:
        sums = _sums_by_convolution(padded, cell)
    return positive_part(np.linalg.inv(_measures(_UNIT_X, _UNIT_Y)) @ sums)


def _sums_by_convolution(padded: Tensor, cell: int) -> Tensor:
    """(8, cells) sums of the `_measures`, in the way that is quickest in onnxruntime."""
    # A kernel for each of a cell's pixels takes its central difference, and sorts the results as `by_cell` would.
    pixels = np.pad(np.eye(cell * cell).reshape(-1, 1, cell, cell), ((0, 0), (0, 0), (1, 1), (1, 1)))
    across = (np.roll(pixels, 1, axis=3) - np.roll(pixels, -1, axis=3))[:, :, :-1]
    down = (np.roll(pixels, 1, axis=2) - np.roll(pixels, -1, axis=2))[:, :, :, :-1]
    gx, gy = (op("Conv", padded[None, None], kernels, strides=[cell, cell]) for kernels in (across, down))
    measures = _measures(gx.reshape(cell * cell, -1), gy.reshape(cell * cell, -1))
    return np.concatenate([_totals(measure) for measure in measures])


def _measures(gx: Tensor, gy: Tensor) -> list[Tensor]:
    """Eight values of a gradient that are linear between any two neighbouring directions.

    The directions' shares are therefore linear in these, which take fewer passes over the pixels to compute.
    """
    wide, tall = abs(gx), abs(gy)
    return [gx, gy, wide, tall, np.minimum(gx, gy), np.minimum(wide, gy), np.minimum(gx, tall), np.minimum(wide, tall)]


def by_cell(image: Tensor, cell: int) -> Tensor:
    """(cell * cell, cells): each cell's pixels in a column."""
    return op("SpaceToDepth", image[None, None], blocksize=cell).reshape(cell * cell, -1)


def _totals(pixels: Tensor) -> Tensor:
    return np.ones((1, len(pixels))) @ pixels
