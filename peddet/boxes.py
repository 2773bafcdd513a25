"""Geometry of (n, 4) arrays of x1, y1, x2, y2 in pixels, and the suppression of boxes that overlap."""

from dataclasses import dataclass

import numpy as np

from peddet.compute.jit import compiled

PERSON_ASPECT = 0.41  # width / height, as on the Caltech benchmark


def heights(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 3] - boxes[:, 1]


def widths(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2] - boxes[:, 0]


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(n, 2) widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def lengths(boxes: np.ndarray) -> np.ndarray:
    """The longer sides, which measure people alike whether they stand or lie."""
    return np.maximum(widths(boxes), heights(boxes))


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * heights(boxes)


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def upright(centre: np.ndarray, height: np.ndarray, aspect: float = PERSON_ASPECT) -> np.ndarray:
    """Boxes of one shape, from (n, 2) centres and (n,) heights."""
    half = height[:, None] * (aspect / 2, 0.5)
    return np.concatenate([centre - half, centre + half], axis=1)


def with_aspect(boxes: np.ndarray, aspect: float = PERSON_ASPECT) -> np.ndarray:
    return upright(centres(boxes), heights(boxes), aspect)


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """From (n, 2) centres and (n, 2) widths and heights."""
    return np.concatenate([centre - size / 2, centre + size / 2], axis=1)


def filled_out(boxes: np.ndarray) -> np.ndarray:
    """No thinner than the usual person, since a pixel decides much of a thin box's overlap."""
    least = PERSON_ASPECT * lengths(boxes)[:, None]
    margin = (least - sizes(boxes)).clip(min=0) / 2
    return np.concatenate([boxes[:, :2] - margin, boxes[:, 2:] + margin], axis=1)


def transposed(boxes: np.ndarray) -> np.ndarray:
    """The boxes in an image whose rows and columns are exchanged."""
    return boxes[:, [1, 0, 3, 2]]


def offsets(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The (n, 3) moves from boxes to targets: right and down in box heights, and log of the height ratio."""
    shift = (centres(targets) - centres(boxes)) / heights(boxes)[:, None]
    return np.column_stack([shift, np.log(heights(targets) / heights(boxes))])


def moved(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Apply `offsets`. Each box keeps its shape."""
    centre = centres(boxes) + moves[:, :2] * heights(boxes)[:, None]
    return around(centre, sizes(boxes) * np.exp(moves[:, 2:]))


def mirrored(boxes: np.ndarray, width: float) -> np.ndarray:
    """The boxes in an image of this width, after it is flipped left to right."""
    x1, y1, x2, y2 = boxes.T
    return np.column_stack([width - x2, y1, width - x1, y2])


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return sides.clip(min=0).prod(axis=2)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of every pair, (len(a), len(b))."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-12)


def share_inside(boxes: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """For each box, the largest share of its area that lies inside one region."""
    return intersections(boxes, regions).max(axis=1, initial=0) / np.maximum(areas(boxes), 1e-12)


def suppress(
    boxes: np.ndarray, scores: np.ndarray, *, overlap: float, of_smaller: bool, limit: int | None = None
) -> np.ndarray:
    """Indices of the boxes that no better kept box overlaps, best first.

    Overlap is the intersection over the smaller box, or else over the union.
    """
    order = np.argsort(-scores, kind="stable")
    ranked = np.ascontiguousarray(boxes[order], np.float64)
    return order[_survivors(ranked, overlap, of_smaller, len(boxes) if limit is None else limit)]


@compiled
def _survivors(ranked: np.ndarray, overlap: float, of_smaller: bool, limit: int) -> np.ndarray:
    kept = np.empty(min(limit, len(ranked)), np.int64)
    count = 0
    for index in range(len(ranked)):
        if count == len(kept):
            break
        x1, y1, x2, y2 = ranked[index]
        area = (x2 - x1) * (y2 - y1)
        for other in kept[:count]:
            width = min(x2, ranked[other, 2]) - max(x1, ranked[other, 0])
            if width <= 0:
                continue
            shared = width * (min(y2, ranked[other, 3]) - max(y1, ranked[other, 1]))
            other_area = (ranked[other, 2] - ranked[other, 0]) * (ranked[other, 3] - ranked[other, 1])
            if shared > overlap * (min(area, other_area) if of_smaller else area + other_area - shared):
                break
        else:
            kept[count] = index
            count += 1
    return kept[:count]


@dataclass(frozen=True)
class Suppression:
    """The defaults suit stages that sometimes take a limb for a person."""

    overlap: float = 0.6  # a box that overlaps a better one by more is dropped
    of_smaller: bool = True  # overlap is a share of the smaller box, or else of the union
    nesting: float = 1.0  # the largest share of a box that may lie inside a better one

    def apply(self, found: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boxes that remain and their scores, best first."""
        kept = self.kept(found, scores)
        return found[kept], scores[kept]

    def kept(self, found: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """The rows that remain, best first."""
        visible = np.flatnonzero(areas(found) > 0)
        order = suppress(found[visible], scores[visible], overlap=self.overlap, of_smaller=self.of_smaller)
        kept = visible[order]
        if self.nesting < 1:
            ranked, places = found[kept], np.arange(len(kept))
            inside_better = intersections(ranked, ranked).max(axis=1, initial=0, where=places[:, None] > places)
            kept = kept[inside_better <= self.nesting * areas(ranked)]
        return kept
