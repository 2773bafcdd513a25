"""The papers' segmentation: vertical structures, from the horizontal gradient alone and with nothing learned."""

from dataclasses import dataclass

import numpy as np

from peddet.detection import cells
from peddet.detection.footing import Footing
from peddet.detection.windows import (
    BODY_COLUMNS,
    BODY_ROWS,
    PEAKS_PER_CANDIDATE,
    UNSCORED,
    Candidates,
    Windows,
    best_peaks,
)

NOISE_FLOOR = 10.0
CLUTTER_WEIGHT = 0.1


@dataclass(frozen=True)
class EdgePairs:
    def propose(self, image: np.ndarray, min_height: float, limit: int, footing: Footing | None = None) -> Candidates:
        windows = Windows(image, min_height, footing)
        places, scores = best_peaks(map(pair_strength, windows.planes()), PEAKS_PER_CANDIDATE * limit)
        return Candidates.distinct(windows.boxes(places), scores, limit, footing)


def pair_strength(planes: np.ndarray) -> np.ndarray:
    """For each window, how clearly a rising edge on the left faces a falling one on the right.

    Both must run down the upper and the lower body, and should stop at the ring around it.
    """
    rising, falling = cells.horizontal_edges(planes)
    down, across = BODY_ROWS // 2, BODY_COLUMNS // 2
    left, right = cells.window_sums(rising, down, across), cells.window_sums(falling, down, across)
    pairs = np.minimum(left[:, :-across], right[:, across:])
    body = np.sqrt(pairs[:-down] * pairs[down:])[1:-1, 1:-1]

    either = rising + falling
    inside = cells.window_sums(either, BODY_ROWS, BODY_COLUMNS)[1:-1, 1:-1]
    ring = cells.window_sums(either, BODY_ROWS + 2, BODY_COLUMNS + 2) - inside
    return np.where(body > 0, body / (ring + CLUTTER_WEIGHT * inside + NOISE_FLOOR), UNSCORED)
