"""The papers' descriptor, for use outside a detector."""

import numpy as np
from numpy.typing import ArrayLike

from peddet.boxes import with_aspect
from peddet.detection.features import FEATURE_VERSIONS
from peddet.sources.heat.reader import heat_of
from peddet.sources.source import checked_array

MAX_COORDINATE = 1e6  # px

_FEATURES = FEATURE_VERSIONS[1]  # users' own models depend on these values, so they never follow a later version


def describe(image: np.ndarray, boxes: ArrayLike) -> np.ndarray:
    """The 256 Canny contour values of each box, as model `paper` computes them.

    A grid of 8 rows and 4 columns of square cells is laid on the box's centre, 1.15 times as tall as the box. The
    box's width plays no part. In each cell, contour points are counted by the 8 directions of their gradient.

    Args:
        image: a frame, as a Detector takes it.
        boxes: (n, 4) x1, y1, x2, y2 in its pixels.

    Returns:
        (n, 256) float32 values from -1 to 1, in the order row, column, direction. A value is
        2 * sqrt(count / the box's largest count) - 1.

    Example:
        >>> import numpy as np, peddet
        >>> image = np.zeros((100, 100), np.uint8)
        >>> image[20:80, 40:60] = 200
        >>> values = peddet.describe(image, [[40, 20, 60, 80]]).reshape(8, 4, 8)
        >>> int(values[4, 0].argmax()), int(values[4, 3].argmax())  # warmer to the right, and to the left
        (0, 4)
    """
    heat = heat_of(checked_array(image), None, "the frame")
    corners = np.array(boxes, np.float64, order="C")
    if not corners.size:
        return np.empty((0, _FEATURES.size), np.float32)
    if corners.shape[1:] != (4,):
        raise ValueError(f"expected (n, 4) boxes, got shape {corners.shape}")
    usable = (abs(corners) <= MAX_COORDINATE).all(axis=1) & (corners[:, 2:] > corners[:, :2]).all(axis=1)
    if not usable.all():
        raise ValueError(f"expected x1, y1, x2, y2 with x1 < x2 and y1 < y2, got {corners[~usable][0].tolist()}")
    return _FEATURES.describe(_FEATURES.normalise(heat), with_aspect(corners))
