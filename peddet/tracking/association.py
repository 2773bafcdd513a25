"""Which box of a frame is whose, by where people are expected and by what they look like."""

import numpy as np

from peddet import boxes
from peddet.detection.detections import Hints
from peddet.tracking.box_filter import centres_and_heights
from peddet.tracking.track import Track

GATE = 12.0  # squared Mahalanobis distance
LARGEST_RESIZE = 1.5  # the ratio of a box's height to the expected one, or its inverse
LOOK_WEIGHT = 5.0  # of the cosine distance between two looks, beside the squared Mahalanobis distance
USUAL_LOOK_FRAMES = 100  # over which the stream's mean embedding is taken
_NO_MATCH = 1e6


class Looks:
    """The crop network's embeddings say mostly "a person". Less their mean, they tell one person from another."""

    def __init__(self) -> None:
        self._mean: np.ndarray | float = 0.0
        self._frames = 0

    def of(self, found: np.ndarray, hints: Hints | None, learn: bool = False) -> np.ndarray | None:
        """A unit vector for each box. None if the model has no crop network, or a box is not the detector's own."""
        known = (hints and hints.embeddings) or {}
        rows = [known.get(tuple(box)) for box in found.tolist()]
        if not rows or any(row is None for row in rows):
            return None
        embeddings = np.array(rows)
        if learn:
            self._frames = min(self._frames + 1, USUAL_LOOK_FRAMES)
            self._mean = self._mean + (embeddings.sum(axis=0) / len(rows) - self._mean) / self._frames
        looks = embeddings - self._mean
        return looks / np.sqrt((looks * looks).sum(axis=1, keepdims=True) + 1e-9)


def match(
    tracks: list[Track], found: np.ndarray, looks: np.ndarray | None, view: np.ndarray, least_overlap: float = 0
) -> list[tuple[Track, int, np.ndarray]]:
    """The pairs that suit best overall: a track, its row of `found`, and that box as if the view had not cut it."""
    if not tracks or not len(found):
        return []
    whole = np.array([track.image.completed(found, view) for track in tracks])
    expected = np.array([track.image.value for track in tracks])[:, None]
    spread = np.array([track.image.spread() for track in tracks])[:, None]
    measured = centres_and_heights(whole)
    distances = ((measured - expected) ** 2 / spread).sum(axis=2)
    height = expected[..., 2].clip(min=1)
    resize = measured[..., 2] / height
    possible = (distances <= GATE) & (resize < LARGEST_RESIZE) & (resize > 1 / LARGEST_RESIZE)
    # Without this term, a track that has long been unseen would be near to every box.
    costs = distances + np.log(spread.prod(axis=2) / height**6)
    for row, track in enumerate(tracks):
        if least_overlap and not track.warning:
            possible[row] &= boxes.iou(np.array([track.image.box]), whole[row])[0] >= least_overlap
        if looks is not None and track.look is not None:
            costs[row] += LOOK_WEIGHT * (1 - looks @ track.look)
    pairs = zip(*assign(np.where(possible, costs, _NO_MATCH)), strict=True)
    return [(tracks[row], int(column), whole[row, column]) for row, column in pairs if possible[row, column]]


def assign(costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # The import takes a fifth of a second, which those who never track should not pay. A new Tracker pays it.
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(costs)
