"""The row on which a person stands, more exactly than their box gives it."""

import cv2
import numpy as np

# The patch around a box's lower edge, in hundredths of the box's height.
_HALF_WIDTH, _REACH = 24, 25
_STEP = np.array([-1] * 4 + [0] + [1] * 4)  # as a convolution: more above than below
_OFFSETS = np.arange(-_REACH, _REACH + 1)[len(_STEP) // 2 : -(len(_STEP) // 2)]
_PRIOR = np.exp(-0.5 * (_OFFSETS / 5) ** 2)  # how far boxes stray


def foot_rows(image: np.ndarray, found: np.ndarray) -> np.ndarray:
    """For each box, where the vertical edges of the legs end."""
    return np.array([_foot_row(image, *box) for box in found.tolist()])


def _foot_row(image: np.ndarray, x1: float, y1: float, x2: float, y2: float) -> float:
    unit = (y2 - y1) / 100
    to_image = np.array([[2 * unit, 0, (x1 + x2) / 2 - _HALF_WIDTH * unit - 0.5], [0, unit, y2 - _REACH * unit - 0.5]])
    size, flags = (_HALF_WIDTH + 1, 2 * _REACH + 1), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(image, to_image, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    fading = np.convolve(abs(np.diff(patch, axis=1)).sum(axis=1), _STEP, "valid").clip(0)
    weights = (fading**3 + 1e-12) * _PRIOR
    return y2 + unit * float(weights @ _OFFSETS / weights.sum())
