"""Overlap suppression, of repeated candidates and of the final boxes."""

import numpy as np

from peddet import boxes
from peddet.deploy.tracing import Tensor, op, repeat
from peddet.detection.pipeline import CANDIDATE_RANGE
from peddet.detection.segmentation.segmenter import SAME_CANDIDATE_IOU, Candidates
from peddet.detection.suppression import Suppression


def distinct(found: Tensor, scores: Tensor, limit: int | Tensor, floor: float | None = None) -> Candidates:
    """The best `limit` boxes that score above the floor and do not repeat a better one."""
    kept = _survivors(found, scores, limit, SAME_CANDIDATE_IOU, floor)
    return Candidates(found[kept], scores[kept])


def apply(suppression: Suppression, found: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The boxes that remain and their scores, best first."""
    visible = boxes.areas(found) > 0
    found, scores = found[visible], scores[visible]
    # No two boxes have an IoU above 1, so this only ranks them.
    order = _survivors(found, scores, CANDIDATE_RANGE[1], iou=1.0)
    found, scores = found[order], scores[order]

    areas = boxes.areas(found)
    shared = op("Trilu", boxes.intersections(found, found), -1, upper=0)  # of each box with the better ones
    wholes = np.minimum(areas[:, None], areas) if suppression.of_smaller else areas[:, None] + areas - shared
    kept = _greedily_kept(shared > suppression.overlap * wholes, areas > 0)
    if suppression.nesting < 1:
        kept = kept & ~((shared > suppression.nesting * areas[:, None]) & kept).any(axis=1)
    return found[kept], scores[kept]


def _survivors(found: Tensor, scores: Tensor, limit: int | Tensor, iou: float, floor: float | None = None) -> Tensor:
    return op("NonMaxSuppression", found[None], scores[None, None], limit, iou, floor)[:, 2]


def _greedily_kept(under_better: Tensor, everyone: Tensor) -> Tensor:
    """Which boxes no kept box suppresses. Each round settles at least the next best, and most settle at once."""

    def revise(kept: Tensor) -> tuple[Tensor, Tensor]:
        revised = ~(under_better & kept).any(axis=1)
        return (revised ^ kept).any(), revised

    return repeat(revise, everyone, at_most=CANDIDATE_RANGE[1])[0]
