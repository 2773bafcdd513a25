"""Overlap suppression, which leaves one box on each person."""

from dataclasses import dataclass

import numpy as np

from peddet import boxes


@dataclass(frozen=True)
class Suppression:
    """The defaults suit stages that sometimes take a limb for a person."""

    overlap: float = 0.6  # a box that overlaps a better one by more is dropped
    of_smaller: bool = True  # overlap is a share of the smaller box, or else of the union
    nesting: float = 1.0  # the largest share of a box that may lie inside a better one

    def apply(self, found: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The boxes that remain and their scores, best first."""
        visible = np.flatnonzero(boxes.areas(found) > 0)
        order = boxes.suppress(found[visible], scores[visible], overlap=self.overlap, of_smaller=self.of_smaller)
        kept = visible[order]
        if self.nesting < 1:
            ranked, places = found[kept], np.arange(len(kept))
            inside_better = boxes.intersections(ranked, ranked).max(axis=1, initial=0, where=places[:, None] > places)
            kept = kept[inside_better <= self.nesting * boxes.areas(ranked)]
        return found[kept], scores[kept]
