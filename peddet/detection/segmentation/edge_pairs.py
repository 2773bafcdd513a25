"""The papers' segmentation: vertical structures, from the horizontal gradient alone and with nothing learned."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from peddet.compute import simd
from peddet.compute.jit import compiled, inlined
from peddet.compute.simd import LANES, Vector
from peddet.detection.segmentation import cells
from peddet.detection.segmentation.segmenter import Candidates, Segmenter
from peddet.detection.segmentation.windows import (
    BODY_COLUMNS,
    BODY_ROWS,
    COLUMNS,
    PEAKS_PER_CANDIDATE,
    ROWS,
    Windows,
    best_peaks,
)

NOISE_FLOOR = 10.0
CLUTTER_WEIGHT = 0.1


@dataclass(frozen=True)
class EdgePairs(Segmenter, kind="edge pairs"):
    def propose(self, image: np.ndarray, min_height: float, limit: int) -> Candidates:
        windows = Windows(image, min_height)
        places, scores = best_peaks(map(pair_strength, windows.planes()), PEAKS_PER_CANDIDATE * limit, floor=0.0)
        return Candidates.distinct(windows.boxes(places), scores, limit)

    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        return {}, {}

    @classmethod
    def unpack(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "EdgePairs":
        return cls()


@compiled
def pair_strength(planes: np.ndarray) -> np.ndarray:
    """For each window, how clearly a rising edge on the left faces a falling one on the right.

    Both must run down the upper and the lower body, and should stop at the ring around it.
    """
    half_down, half_across = BODY_ROWS // 2, BODY_COLUMNS // 2
    rising = cells.window_sums(planes, cells.RISING, half_down, half_across)
    falling = cells.window_sums(planes, cells.FALLING, half_down, half_across)
    all_rising = cells.window_sums(planes, cells.RISING, ROWS, COLUMNS)
    all_falling = cells.window_sums(planes, cells.FALLING, ROWS, COLUMNS)
    scores = np.empty((planes.shape[1] - ROWS + 1, planes.shape[2] - COLUMNS + 1), np.float32)
    for row in range(len(scores)):
        for x in range(0, scores.shape[1], LANES):
            upper, upper_edges = _half_body(rising, falling, row + 1, x + 1)
            lower, lower_edges = _half_body(rising, falling, row + 1 + half_down, x + 1)
            inside = upper_edges + lower_edges
            ring = simd.load_unchecked(all_rising, (row, x)) + simd.load_unchecked(all_falling, (row, x)) - inside
            simd.store(scores, (row, x), np.sqrt(upper * lower) / (ring + CLUTTER_WEIGHT * inside + NOISE_FLOOR))
    return scores


@inlined
def _half_body(rising: np.ndarray, falling: np.ndarray, row: int, x: int) -> tuple[Vector, Vector]:
    """The weaker of its two facing edges, and all its edges."""
    left, right = (row, x), (row, x + BODY_COLUMNS // 2)
    opening, closing = simd.load_unchecked(rising, left), simd.load_unchecked(falling, right)
    return min(opening, closing), opening + closing + simd.load_unchecked(rising, right) + simd.load_unchecked(
        falling, left
    )
