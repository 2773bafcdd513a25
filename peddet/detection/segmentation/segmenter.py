"""What every segmenter offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from peddet import boxes

SAME_CANDIDATE_IOU = 0.6
CANDIDATE_RANGE = (1, 10_000)  # of a frame

SEGMENTERS: dict[str, type["Segmenter"]] = {}  # by kind


@dataclass(frozen=True, eq=False)
class Candidates:
    """Regions that may hold a person, best first."""

    boxes: np.ndarray
    scores: np.ndarray

    @classmethod
    def distinct(
        cls, found: np.ndarray, scores: np.ndarray, limit: int, same_iou: float = SAME_CANDIDATE_IOU
    ) -> "Candidates":
        """The best `limit` boxes that do not repeat a better one."""
        kept = boxes.suppress(found, scores, overlap=same_iou, of_smaller=False, limit=limit)
        return cls(found[kept], scores[kept])


class Segmenter(ABC):
    """Proposes the regions of a frame that the SVM will judge.

    `class Mine(Segmenter, kind="mine")` is all that model files need to store and load a new one. The kind stands
    for its arithmetic, so a change that alters what a stored segmenter proposes needs a new kind.
    """

    kind: ClassVar[str]
    aspect: ClassVar[float | None] = boxes.PERSON_ASPECT  # of every box, or None if each has its person's own width
    # The settings of `pack` that `peddet tune` may vary, each from its fastest value to its most thorough one.
    tunable: ClassVar[Mapping[str, tuple[float, float]]] = {}

    def __init_subclass__(cls, kind: str) -> None:
        cls.kind = kind
        SEGMENTERS[kind] = cls

    @abstractmethod
    def propose(self, image: np.ndarray, min_height: float, limit: int) -> Candidates:
        """At most `limit` candidates for people of `min_height` px or more, in a tone-normalised image."""

    @abstractmethod
    def pack(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Its settings, which must suit JSON, and its arrays."""

    @classmethod
    @abstractmethod
    def unpack(cls, settings: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> "Segmenter":
        """The reverse of `pack`. Raises KeyError, TypeError or ValueError for a damaged file."""
