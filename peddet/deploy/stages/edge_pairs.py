"""The papers' segmentation: a rising edge that faces a falling one."""

import numpy as np

from peddet.deploy.stages import suppression
from peddet.deploy.stages.windows import Windows, best_peaks, window_sums
from peddet.deploy.tracing import Tensor
from peddet.detection.segmentation.cells import FALLING, RISING
from peddet.detection.segmentation.edge_pairs import CLUTTER_WEIGHT, NOISE_FLOOR, EdgePairs
from peddet.detection.segmentation.segmenter import Candidates
from peddet.detection.segmentation.windows import BODY_COLUMNS, BODY_ROWS, COLUMNS, PEAKS_PER_CANDIDATE, ROWS


def propose(segmenter: EdgePairs, image: Tensor, min_height: float, limit: int) -> Candidates:
    windows = Windows(image, min_height)
    places, scores = best_peaks([pair_strength(planes) for planes in windows.planes], PEAKS_PER_CANDIDATE * limit)
    return suppression.distinct(windows.boxes(places), scores, limit, floor=0.0)


def pair_strength(planes: Tensor) -> Tensor:
    half_down, half_across = BODY_ROWS // 2, BODY_COLUMNS // 2
    rising, falling = (window_sums(planes[kind, 1:-1, 1:-1], half_down, half_across) for kind in (RISING, FALLING))
    half_bodies = np.minimum(rising[:, :-half_across], falling[:, half_across:])
    upper, lower = half_bodies[:-half_down], half_bodies[half_down:]

    edges = planes[RISING] + planes[FALLING]
    inside = window_sums(edges[1:-1, 1:-1], BODY_ROWS, BODY_COLUMNS)
    ring = window_sums(edges, ROWS, COLUMNS) - inside
    return np.sqrt(upper * lower) / (ring + CLUTTER_WEIGHT * inside + NOISE_FLOOR)
