"""A frame as training sees it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from peddet import boxes
from peddet.evaluation.labelled import LabelledFrame

POSITIVE_IOU = 0.5
NEGATIVE_IOU = 0.3


@dataclass(frozen=True, eq=False)
class View:
    image: np.ndarray  # tone-normalised
    people: np.ndarray
    ignored: np.ndarray

    @classmethod
    def of(cls, frame: LabelledFrame, image: np.ndarray) -> "View":
        return cls(image, frame.people, frame.ignored)

    def shaped(self, aspect: float | None) -> "View":
        """With people as a segmenter of this aspect boxes them."""
        if aspect is None:
            return self
        return View(self.image, boxes.with_aspect(self.people, aspect), self.ignored)

    def transposed(self) -> "View":
        """Whoever stood now lies."""
        return View(self.image.T.copy(), boxes.transposed(self.people), boxes.transposed(self.ignored))

    def upside_down(self) -> "View":
        """A new background, in which whoever was there is ignored."""
        everyone, rows = np.vstack([self.people, self.ignored]), len(self.image)
        return View(self.image[::-1], self.people[:0], everyone[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, rows, 0, rows))

    def on_its_side(self) -> "View":
        """Another such background."""
        return View(self.image.T, self.people[:0], boxes.transposed(np.vstack([self.people, self.ignored])))

    def overlaps(self, candidates: np.ndarray) -> np.ndarray:
        return boxes.iou(boxes.filled_out(candidates), boxes.filled_out(self.people))

    def label(self, candidates: np.ndarray) -> np.ndarray:
        """+1 on a person, -1 clear of everybody and of ignore regions, 0 where it is unclear."""
        overlap = self.overlaps(candidates).max(axis=1, initial=0)
        clear = (overlap < NEGATIVE_IOU) & (boxes.share_inside(candidates, self.ignored) < 0.5)
        # A box around a small ignored person is mostly outside the region, yet no background.
        clear &= boxes.iou(candidates, self.ignored).max(axis=1, initial=0) < NEGATIVE_IOU
        return np.select([overlap >= POSITIVE_IOU, clear], [1, -1], 0)

    def nearest_people(self, candidates: np.ndarray) -> np.ndarray:
        """For each box on a person, the person whom it overlaps most."""
        if not len(candidates):
            return self.people[:0]
        return self.people[self.overlaps(candidates).argmax(axis=1)]


Draw = Callable[[np.random.Generator], View]  # gives a new training picture at each call
