"""Overlap suppression, of repeated candidates and of the final boxes.

A portable graph has a fixed number of places for boxes. Those that are empty have the score ABSENT.
"""

import numpy as np

from peddet import boxes
from peddet.boxes import Suppression
from peddet.deploy.operators import highest
from peddet.deploy.tracing import Tensor, op, portable, settled
from peddet.detection.segmentation.segmenter import CANDIDATE_RANGE, SAME_CANDIDATE_IOU, Candidates

ABSENT = -10_000.0
_LIKELY = -0.5  # the score from which a candidate keeps its place for being near
_USUAL_CHAIN = 10  # of boxes that each overlap the next better one
_AREA_UNIT = 32  # px, so that areas fit in float16


def only(flags: Tensor, scores: Tensor) -> Tensor:
    return np.where(flags, scores, ABSENT)


def present(scores: Tensor) -> Tensor:
    return scores > ABSENT


def distinct(
    found: Tensor, scores: Tensor, limit: int, floor: float = ABSENT, same_iou: float = SAME_CANDIDATE_IOU
) -> Candidates:
    """The best `limit` boxes that score above the floor and do not repeat a better one."""
    if not portable():
        return _survivors(found, scores, limit, same_iou, floor)
    kept = apply(Suppression(same_iou, of_smaller=False), found, only(scores > floor, scores))
    return _nearest(kept, limit)


def _nearest(candidates: Candidates, count: int) -> Candidates:
    """In order of their scores. Where places run short, the largest of the likely people get them first."""
    urgency = np.where(candidates.scores > _LIKELY, boxes.lengths(candidates.boxes), candidates.scores)
    _, chosen = highest(urgency, count)
    return best(Candidates(candidates.boxes[chosen], candidates.scores[chosen]), count)


def best(candidates: Candidates, count: int) -> Candidates:
    """In order of their scores. Of equals, the earlier comes first."""
    if candidates.scores.shape[0] is None:
        # No two boxes have an IoU above 1, so this only ranks them.
        return _survivors(candidates.boxes, candidates.scores, count, 1.0, ABSENT)
    scores, order = highest(candidates.scores, count)
    return Candidates(candidates.boxes[order], scores)


def leading(candidates: Candidates, count: Tensor) -> Candidates:
    """The first of some ranked candidates, where the frame decides how many.

    The count has the shape (1,), since OpenCV 5.0 fails to sum a row to a scalar.
    """
    if portable():
        return Candidates(candidates.boxes, only(np.arange(len(candidates.scores)) < count, candidates.scores))
    end = count.astype(np.int64)
    return Candidates(*(op("Slice", part, [0], end, [0]) for part in (candidates.boxes, candidates.scores)))


def never_empty(candidates: Candidates) -> Candidates:
    """With one empty place more, since older onnxruntimes cannot multiply a matrix by a stack of none."""
    if portable():
        return candidates
    found = np.concatenate([candidates.boxes, np.array([[0.0, 0, 1, 1]])])
    return Candidates(found, np.concatenate([candidates.scores, np.array([ABSENT])]))


def apply(suppression: Suppression, found: Tensor, scores: Tensor) -> Candidates:
    """The boxes, best first, with ABSENT as the score of those that are suppressed."""
    ranked = best(Candidates(found, scores), CANDIDATE_RANGE[1])
    scaled = ranked.boxes * (1 / _AREA_UNIT)
    areas = boxes.areas(scaled)
    shared = _shared_with_better(scaled)
    wholes = np.minimum(areas[:, None], areas) if suppression.of_smaller else areas[:, None] + areas - shared
    under_better = (shared > suppression.overlap * wholes).astype(np.float32)

    # Each step settles at least the next best box, and most boxes settle at once.
    entrants = (present(ranked.scores) & (areas > 0)).astype(np.float32)[:, None]
    kept = settled(lambda kept: entrants * _none(under_better, kept), entrants, _USUAL_CHAIN, CANDIDATE_RANGE[1])
    if suppression.nesting < 1:
        kept = kept * _none((shared > suppression.nesting * areas[:, None]).astype(np.float32), kept)
    return Candidates(ranked.boxes, only(kept.ravel() > 0, ranked.scores))


def _shared_with_better(ranked: Tensor) -> Tensor:
    """`boxes.intersections` below the diagonal, and zeros elsewhere."""
    x1, y1, x2, y2 = (ranked[:, side] for side in range(4))
    across, down = (np.minimum(b[:, None], b) - np.maximum(a[:, None], a) for a, b in ((x1, x2), (y1, y2)))
    shared = across.clip(min=0) * down.clip(min=0)
    return shared * np.tri(len(ranked), k=-1) if portable() else op("Trilu", shared, -1, upper=0)


def _none(related: Tensor, kept: Tensor) -> Tensor:
    """A column that is 1 for each box that is related to no kept box, and otherwise 0."""
    return (1 - related @ kept).clip(min=0)


def _survivors(found: Tensor, scores: Tensor, limit: int, iou: float, floor: float) -> Candidates:
    kept = op("NonMaxSuppression", found[None], scores[None, None], limit, iou, floor)[:, 2]
    return Candidates(found[kept], scores[kept])
