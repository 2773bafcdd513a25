"""What is computed from pixels, and the version of that code that each stored model was trained with."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from peddet.detection.features import contours, tone

Normalise = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Features:
    normalise: Normalise  # from a frame to the image that every later stage sees
    describe: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from that image and (n, 4) boxes to (n, size) values
    size: int


# A change that alters these values for ordinary frames is a new entry, and the old entries keep their old code.
FEATURE_VERSIONS = {1: Features(tone.normalise, contours.describe, contours.SIZE)}


def latest_version() -> int:
    """The version that a model gets when it is trained from nothing."""
    return max(FEATURE_VERSIONS)
